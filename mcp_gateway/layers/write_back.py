"""The part of the write-back check that needs the store and the server's list of tools."""

from collections.abc import Awaitable, Callable

from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError, Refused
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field, objects, replaced
from mcp_gateway.rules.secrets.spellings import base64_digits
from mcp_gateway.rules.secrets.write_back.memory import OVERFLOW
from mcp_gateway.state.client import Client

# For as long as an agent's conversation is likely to be resumed.
_KEPT_SECONDS = 14 * 24 * 3600
_WORD = b"REDACTED"
# Without the outer NUL, both byte orders of UTF-16 are the same.
_WIDE_WORD = _WORD.decode().encode("utf-16-le")[:-1]
_IN_BASE64 = [digits.encode() for word in (_WORD, _WIDE_WORD) for digits in base64_digits(word)]
_REFUSAL = (
    "The gateway did not send this call. Its arguments hold a mask that stands for a credential, "
    "so it could overwrite the real value or move it. A mask is turned back only under the name, "
    "in the quotes and at the place where this server showed it. Read that one file or record "
    "again with this server, and write it with each mask as shown; or change only the lines that "
    "hold no mask; or ask the user to make this change."
)


def may_hold_mask(request: Json) -> bool:
    if request["method"] != "tools/call":
        return False
    data = encode(request.get("params"))
    if _WORD in data:
        return True
    unwrapped = data.replace(b"\\r", b"").replace(b"\\n", b"")
    return any(map(unwrapped.__contains__, _IN_BASE64))


async def put_back(
    request: Json, client: Client, server: str, list_tools: Callable[[], Awaitable[Json]]
) -> Json:
    """The call with the real values in place of its masks. Raises Refused if one could do harm."""
    from mcp_gateway.rules.secrets.write_back.decision import Decision

    arguments = field(request, "params", "arguments")
    if not arguments:
        return request
    decision = Decision(client.masks, server, arguments)
    is_harmful = decision.is_harmful or await _has_shown(client, decision.marks)
    if is_harmful and not await _is_read_only(request["params"].get("name"), list_tools):
        raise Refused(_REFUSAL)
    return replaced(request, ("params", "arguments"), decision.arguments)


async def save_marks(client: Client) -> None:
    """Move the marks of masks that are about to be shown into the store."""
    marks = client.masks.unsaved()
    if not marks:
        return
    try:
        entries = {_key(client, mark): b"" for mark in marks}
        if not await client.store.put(entries, _KEPT_SECONDS):
            await client.store.put({_key(client, OVERFLOW): b""}, _KEPT_SECONDS + 1)
    except GatewayError as error:
        log.warning("%s Until then, only this gateway refuses the masks that it shows.", error)
        client.masks.has_unsaved = False  # They stay in memory, and are tried again with the next.
    else:
        client.masks.saved(marks)


async def _has_shown(client: Client, marks: set[str]) -> bool:
    if not marks.isdisjoint(client.masks.unsaved()):
        return True
    return bool(marks and await client.store.get([_key(client, mark) for mark in marks]))


async def _is_read_only(name: object, list_tools: Callable[[], Awaitable[Json]]) -> bool:
    try:
        tools = objects((await list_tools()).get("tools"))
    except GatewayError:
        return False
    hints = [field(each, "annotations") for each in tools if each.get("name") == name]
    return bool(hints) and all(each.get("readOnlyHint") is True for each in hints)


def _key(client: Client, mark: str) -> str:
    return f"mask\n{client.caller.name}\n{mark}"
