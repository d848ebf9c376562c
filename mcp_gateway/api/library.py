"""Offers the engine's masking as one function, for use in your own program."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from mcp_gateway.core.processed import Origin
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.files.handles import Handles
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.settings import FileSettings
from mcp_gateway.engine.state import Memory, Options, ServerOptions

# One key for the process, so that the same URI gets the same handle in every call.
_handles = Handles()


@lru_cache(maxsize=16)
def _redactor(secrets: tuple[str, ...], patterns: bool) -> Redactor:
    return Redactor(secrets, patterns=patterns)


def redactor_for(secrets: Iterable[str], patterns: bool) -> Redactor:
    """Return the redactor for a caller's arguments. It is cached, since it is slow to build."""
    if isinstance(secrets, str):
        raise TypeError("secrets must be a list of strings, not one string")
    return _redactor(tuple(secrets), patterns)


def clean_result(
    result: Mapping[str, Any],
    *,
    secrets: Iterable[str] = (),
    patterns: bool = True,
    rewrite_uris: bool = True,
    found: bool = False,
) -> dict[str, Any]:
    """Return a copy of a result with its files typed and named and its secrets masked.

    `result` is the JSON of a `tools/call`, `resources/read` or `prompts/get` result. For an SDK
    object that is `result.model_dump(mode="json", by_alias=True, exclude_none=True)`.
    """
    if not isinstance(result, Mapping):
        raise TypeError("result must be a JSON object; call model_dump on an SDK object first")
    engine = Engine(
        redactor_for(secrets, patterns),
        Memory(handles=_handles),
        Options(FileSettings(rewrite_uris=rewrite_uris)),
        [ServerOptions(finds_credentials=found)],
    )
    method = "tools/call"
    if "content" not in result:
        method = "resources/read" if "contents" in result else "prompts/get"
    processed = engine.mask({"result": dict(result)}, Origin(request={"method": method}))
    return dict(processed.message["result"])
