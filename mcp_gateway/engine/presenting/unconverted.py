"""Checks the files that go on as they are, and gives masked text for one that holds a secret.

The guard searches only a file's bytes, and most formats compress their text. Every call of an
unknown agent asks `may_hold_files`, so the converters are imported only when there is one.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from mcp_gateway.core import shapes
from mcp_gateway.core.messages import (
    Json,
    as_contents,
    blob_block,
    field,
    map_strings,
    objects,
    replaced,
    strings,
    text_block,
)
from mcp_gateway.core.processed import Processed
from mcp_gateway.engine import notes
from mcp_gateway.engine.cleaning.cleaner import MASKED_NOTE
from mcp_gateway.engine.documents.file import File, file_in
from mcp_gateway.engine.files import blobs
from mcp_gateway.engine.presenting.base64_files import encoded_again, files_in, may_hold_file

if TYPE_CHECKING:
    from mcp_gateway.engine.documents.conversion import Conversion
    from mcp_gateway.engine.services import Services
    from mcp_gateway.engine.state import EngineState

# For all the files of one result. There is no tool with which to ask for more.
_MAX_TEXT_BYTES = 400_000
_MAX_IMAGES = 4
_MIN_TEXT_BYTES = 2000
_PLAIN_KEYS = {"content", "isError", "resultType"}


def may_hold_files(message: Json, answers: str | None) -> bool:
    """Tell quickly whether a server's message could hold a file for the model."""
    path = shapes.payload_path(message, answers)
    if path is None:
        return False
    payload = field(message, *path)
    content = payload.get("content")
    if isinstance(content, list) and payload.keys() <= _PLAIN_KEYS and len(content) == 1:
        block = content[0]  # Most results are one text, and need no walk.
        if isinstance(block, dict) and len(block) == 2 and block.get("type") == "text":
            return not isinstance(text := block.get("text"), str) or may_hold_file(text)
    return any(map(_encoded_file, _blocks(payload))) or any(map(may_hold_file, strings(payload)))


def check_files(state: EngineState, processed: Processed, services: Services) -> Json:
    """Return a masked message with masked text in place of each file that holds a secret."""
    message = processed.message
    path = shapes.payload_path(message, None if "method" in message else processed.origin.method)
    if path is None:
        return message
    payload = field(message, *path)
    check = _FileCheck(state, processed, services)
    if not check.convert_those_with_secrets(payload):
        return message
    payload = check.replace_files(payload)
    has_note = MASKED_NOTE in processed.notes
    return replaced(message, path, payload if has_note else shapes.with_note(payload, MASKED_NOTE))


class _FileCheck:
    """Checks the files of one payload: those in blocks, and those that lie in text as base64."""

    def __init__(self, state: EngineState, processed: Processed, services: Services) -> None:
        self._state = state
        self._redactor = state.rules_for(processed.origin.server).for_results
        self._counts = processed.counts
        self._services = services
        # Each file by its base64, as the payload spells it.
        self._files: dict[str, File] = {}
        # The blocks that stand for each file that holds a secret, by its bytes.
        self._shown: dict[bytes, list[Json]] = {}
        self._placed: set[bytes] = set()

    def convert_those_with_secrets(self, payload: Json) -> bool:
        """Read every new file once, side by side, and tell whether any holds a secret."""
        self._collect(payload)
        if not self._files:
            return False
        from mcp_gateway.engine.documents.conversion import Conversion

        limits, services = self._state.options.files, self._services
        conversion = Conversion(self._redactor, limits, services.check_cancelled)
        passed, conditions = self._state.memory.files.passed, self._conditions()
        # Of two copies, the first has the better name: blocks are collected before texts.
        files = {_key_of(x): x for x in reversed(self._files.values()) if conversion.has_text(x)}
        new = {key: file for key, file in files.items() if passed.get(key) != conditions}
        jobs = [partial(self._read, conversion, file, len(files)) for file in new.values()]
        for key, blocks in zip(new, services.run_jobs(jobs) if jobs else (), strict=True):
            if blocks:
                self._shown[new[key].data] = blocks
                self._counts.files_converted += 1
                self._counts.redactions["document"] += 1
            elif blocks is not None:
                passed.put(key, conditions)
        return bool(self._shown)

    def replace_files(self, payload: Json) -> Json:
        """Put each file's text where its block was, or else at the end, and mask every copy."""
        if "content" in payload or not ("messages" in payload or "contents" in payload):
            key, items = "content", objects(payload.get("content"))
        else:
            key = "messages" if "messages" in payload else "contents"
            items = objects(payload[key])
        new: list[Json] = []
        for item in items:
            file = self._files.get(_encoded_file(_block_in(key, item)))
            if file is None or file.data not in self._shown:
                new.append(item)
            elif file.data in self._placed:
                note = f"{notes.NOTE_START}left out another copy of a file that is shown above.]"
                new.append(_as_item(key, item, text_block(note)))
            else:
                new += (_as_item(key, item, block) for block in self._shown[file.data])
                self._placed.add(file.data)
        origin = {"role": "user", "uri": items[0].get("uri") if items else ""}
        for data, blocks in self._shown.items():
            if data not in self._placed:
                new += (_as_item(key, origin, block) for block in blocks)
        return dict(map_strings({**payload, key: new}, self._mask_copies))

    def _collect(self, payload: Json) -> None:
        for block in _blocks(payload):
            encoded = _encoded_file(block)
            is_new = encoded and encoded not in self._files
            with suppress(ValueError):  # What is not base64 has been masked as text.
                if is_new and (file := file_in(block, self._redactor)):
                    inner = encoded_again(file.data)
                    self._files[encoded] = self._named(inner, file.name, "") if inner else file
        for text in strings(payload):
            for found in () if text in self._files else files_in(text):
                if found.data is not None:
                    file = self._named(found.data, found.name, found.media_type)
                    self._files.setdefault(text[found.start : found.end], file)

    def _named(self, data: bytes, name: str, media_type: str) -> File:
        uri = f"file:///{quote(name, errors='replace')}"
        file = file_in(
            blob_block(uri, media_type, blobs.encode(data)), self._redactor.tagging(None)
        )
        assert file is not None
        return file

    def _conditions(self) -> object:
        """Gather all that a verdict depends on, besides the file."""
        redactor = self._redactor
        found = redactor.found_count and (self._state.memory.found, redactor.found_count)
        return self._state.options, redactor.values, redactor.finds, found

    def _read(self, conversion: Conversion, file: File, among: int) -> list[Json] | None:
        """Return the blocks that stand for a file: none if it passes, None if only for now."""
        from mcp_gateway.engine.documents.parts import Size
        from mcp_gateway.engine.presenting.whole_files import WholeFile

        text_bytes = max(_MAX_TEXT_BYTES // among, _MIN_TEXT_BYTES)
        room = Size(text_bytes, sys.maxsize, max(_MAX_IMAGES // among, 1))
        whole = WholeFile(conversion, file, room)
        if not whole.document.holds_secret:
            return None if whole.document.unchecked and not whole.document.is_rejected else []
        note = f"{notes.NOTE_START}gives this file as masked text. {whole.document.withheld}]"
        blocks = [x | {"text": notes.quote(x["text"])} if "text" in x else x for x in whole.show()]
        return [text_block(note), *blocks]

    def _mask_copies(self, text: str) -> str:
        """Mask a file's base64. Nothing restores that, so the text cannot be written back."""
        for encoded, file in self._files.items():
            if file.data in self._shown and encoded in text:
                text = text.replace(encoded, self._redactor.mask_for(encoded))
        return text


def _key_of(file: File) -> tuple[str, bytes]:
    return file.media_type, hashlib.sha256(file.data).digest()


def _blocks(payload: Json) -> Iterator[Json]:
    """Yield the blocks of a tool's result, a prompt, or a resource's contents."""
    for key in ("content", "messages", "contents"):
        if key in payload:
            yield from (_block_in(key, item) for item in objects(payload[key]))


def _block_in(key: str, item: Json) -> Json:
    if key == "contents":
        return {"type": "resource", "resource": item}
    return field(item, "content") if key == "messages" else item


def _as_item(key: str, original: Json, block: Json) -> Json:
    """Give a block the form of the list that it goes into."""
    if key == "messages":
        return {"role": original.get("role"), "content": block}
    if key == "content":
        return block | {name: original[name] for name in original.keys() & {"annotations"}}
    return as_contents(block, original.get("uri"))


def _encoded_file(block: Json) -> str:
    """Return a block's base64, if it has any."""
    if block.get("type") not in ("resource", "image", "audio"):
        return ""
    encoded = field(block, "resource").get("blob") or block.get("data")
    return encoded if isinstance(encoded, str) else ""
