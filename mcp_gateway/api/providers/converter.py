"""The gateway's document converter, for use in your own program."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from mcp_gateway.api.library import redactor_for
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.messages import Json, strings, text_block
from mcp_gateway.engine.documents.conversion import Conversion, Document, image_block
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.files import blobs

# From a file's name, type and bytes to MCP text and image blocks.
Convert = Callable[[str, str, bytes], Sequence[Mapping[str, Any]]]

# A history is converted again on every turn.
_REMEMBERED_CHARACTERS = 64_000_000
_SMALLEST_TEXT_LIMIT = 100
_SMALLEST_ROOM = 1000
_MOST_MEMBERS = 20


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
        if max_text_bytes < _SMALLEST_TEXT_LIMIT or max_images < 1:
            raise ValueError(
                f"max_text_bytes must be at least {_SMALLEST_TEXT_LIMIT}, and max_images at least 1"
            )
        self._conversion = Conversion(redactor_for(secrets, patterns), ConversionLimits())
        self._room = Size(max_text_bytes, sys.maxsize, max_images)
        self._recent: BoundedTable[tuple[str, bytes], list[Json]] = BoundedTable(
            _REMEMBERED_CHARACTERS
        )

    def __call__(self, name: str, media_type: str, data: bytes) -> list[dict[str, Any]]:
        file = File(self._conversion.redactor.text(name), media_type, data)
        key = file.title, hashlib.sha256(data).digest()
        blocks = self._recent.get(key)
        if blocks is None:
            blocks = self._show(self._conversion.read(file, self._room), self._room, count(1))
            self._recent.put(key, blocks, sum(map(len, strings(blocks))))
        return [dict(block) for block in blocks]

    def _show(self, document: Document, room: Size, opened: Iterator[int]) -> list[Json]:
        """`opened` counts the members at every depth, since each may take many seconds."""
        file = document.file
        blocks = [text_block(document.heading)]
        if document.is_fit:
            return [*blocks, image_block(file.media_type, blobs.encode(file.data))]
        if document.parts:
            blocks += self._conversion.show(document, document.parts[0])
        if rest := document.parts[1:]:
            start = f", from page {rest[0].pages[0]}" if rest[0].pages else ""
            blocks.append(text_block(f"[The rest of {file.name} is left out{start}: too long.]"))
        # There is no tool here to open its attachments with, so they follow while there is room.
        for number in range(1, document.members + 1):
            left = _remaining(room, blocks)
            is_full = left.bytes < _SMALLEST_ROOM or left.images < 1
            if rest or is_full or next(opened) > _MOST_MEMBERS:
                note = f"[The files in {file.name} are left out from number {number}: too long.]"
                return [*blocks, text_block(note)]
            try:
                member = self._conversion.member(document, str(number), left)
                blocks += self._show(member, left, opened)
            except InvalidParamsError as error:
                blocks.append(text_block(f"[{error}]"))
        return blocks


def _remaining(room: Size, blocks: list[Json]) -> Size:
    used = sum((Size.of(each.get("text", ""), "data" in each) for each in blocks), Size())
    return Size(room.bytes - used.bytes, room.lines, room.images - used.images)
