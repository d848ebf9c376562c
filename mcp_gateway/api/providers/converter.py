"""Offers the engine's document converter, for use in your own program."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mcp_gateway.api.library import redactor_for
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.messages import Json, strings
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.state import Memory, Options

# From a file's name, type and bytes to MCP text and image blocks.
Convert = Callable[[str, str, bytes], Sequence[Mapping[str, Any]]]

# A history is converted again on every turn.
_REMEMBERED_CHARACTERS = 64_000_000
_MIN_TEXT_LIMIT = 100


class Converter:
    """Turns a file into MCP text and image blocks, in a worker process. Calls block.

    `secrets` and `patterns` say what to mask in the extracted text, as for `clean_result`.
    A file that needs more than `max_text_bytes` or `max_images` ends with a note that says so.
    """

    def __init__(
        self,
        *,
        secrets: Iterable[str] = (),
        patterns: bool = True,
        max_text_bytes: int = 400_000,
        max_images: int = 20,
    ) -> None:
        if max_text_bytes < _MIN_TEXT_LIMIT or max_images < 1:
            raise ValueError(
                f"max_text_bytes must be at least {_MIN_TEXT_LIMIT}, and max_images at least 1"
            )
        self._engine = Engine(redactor_for(secrets, patterns), Memory(), Options())
        self._room = Size(max_text_bytes, sys.maxsize, max_images)
        self._recent: BoundedTable[tuple[str, bytes], list[Json]] = BoundedTable(
            _REMEMBERED_CHARACTERS
        )

    def __call__(self, name: str, media_type: str, data: bytes) -> list[dict[str, Any]]:
        file = File(self._engine.redactor.redact(name), media_type, data)
        key = file.title, hashlib.sha256(data).digest()
        blocks = self._recent.get(key)
        if blocks is None:
            blocks = self._engine.read_whole(file, self._room)
            self._recent.put(key, blocks, sum(map(len, strings(blocks))))
        return [dict(block) for block in blocks]
