"""What the model is shown of the files in one result, and how it is told to get the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import anyio

from mcp_gateway.core.errors import InvalidParams
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field, text_block
from mcp_gateway.documents.conversion import Conversion, Document, image_block
from mcp_gateway.documents.file import File, file_in, is_file
from mcp_gateway.documents.jobs import View
from mcp_gateway.documents.parts import Part, Size
from mcp_gateway.layers.context import Context
from mcp_gateway.layers.delivery import tool
from mcp_gateway.layers.delivery.agents import Agent
from mcp_gateway.rules.files import blobs
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER
from mcp_gateway.state.files import Stored
from mcp_gateway.system import cache

T = TypeVar("T")

# opencode cuts a result at 2,000 lines.
_LINES = 1800
# Together well under the 10 MiB at which TypeScript clients disconnect.
_IMAGES = 4
# Kept free in a part for its heading, its last line and the gateway's notes.
_FRAME = Size(2500, 100)
_HEADING = Size(600, 6)
_LONGEST_URI = 400


@dataclass(frozen=True, slots=True)
class _Converted:
    stored: Stored
    is_kept: bool
    # Where the original is, as a sentence.
    original: str


class Presenter:
    def __init__(self, context: Context, tool_name: str) -> None:
        self._context = context
        self._files = files = context.settings.files
        self._tool_name = tool_name
        self._conversion = Conversion(context.redactor, files, anyio.from_thread.check_cancelled)
        text_bytes = max(files.part_bytes - _FRAME.bytes, files.part_bytes // 2, 100)
        self._part_room = Size(text_bytes, _LINES - _FRAME.lines, _IMAGES)
        self._room = self._part_room + _FRAME
        self.has_shown_masks = False

    async def present(
        self, blocks: list[Json], agent: Agent, *, with_images: bool = True
    ) -> list[list[Json]]:
        """What stands for each block. The files share the room of one part."""
        converted: dict[int, _Converted] = {}
        used = sum((Size.of(b["text"]) for b in blocks if isinstance(b.get("text"), str)), Size())

        async def convert(at: int) -> None:
            if done := await self._convert(blocks[at], agent, with_images):
                converted[at] = done

        async with anyio.create_task_group() as tasks:
            for at, block in enumerate(blocks):
                if not is_file(block) or _is_for_an_app(block):
                    continue
                text = field(block, "resource").get("text")
                may_stay = isinstance(text, str) and agent.takes_text_resources
                if may_stay and (with_it := used + Size.of(str(text))).fits(self._part_room):
                    used = with_it
                else:
                    tasks.start_soon(convert, at)

        used = sum([_HEADING] * len(converted), used)
        room = replace(self._room, images=_IMAGES * with_images)
        shown = [[block] for block in blocks]
        for at, each in sorted(converted.items()):
            document = each.stored.document
            if document.is_fit:
                shown[at] = _as_image(blocks[at], document.file)
                continue
            first = document.parts[0].size if document.parts else Size()
            has_room = (used + first).fits(room) or not each.is_kept
            used += first if has_room else Size()
            new = await self._opening(each, field(blocks[at], "resource").get("uri"), has_room)
            shown[at] = [_annotated(block, blocks[at]) for block in new]
        return shown

    async def more(self, file_id: str, choice: str, number: int) -> list[Json]:
        """The added tool's answer. Raises InvalidParams."""
        stored = await self._find(file_id)
        document = stored.document
        if (choice, number) == ("part", 1) and not document.parts:
            if document.is_fit:
                encoded = blobs.encode(document.file.data)
                return [
                    text_block(document.heading),
                    image_block(document.file.media_type, encoded),
                ]
            return [text_block(f"{document.heading}\n{document.withheld or ''}".strip())]
        counts = {"part": len(document.parts), "page": document.pages}
        total = counts.get(choice, len(document.pictures))
        if not 1 <= number <= total:
            have = f"Its {choice}s are 1 to {total}." if total else f"It has no {choice}s to show."
            raise InvalidParams(f"{document.file.name} has no {choice} {number}. {have}")
        if choice == "part":
            heading = f"{document.heading} {_position(document, number)}".rstrip()
            return [text_block(heading), *await self._part(stored, number)]
        view = View(number) if choice == "page" else document.pictures[number - 1]
        images = await self._work(lambda: list(self._conversion.draw(document, [view])))
        return [text_block(f"{document.file.name}, {choice} {number} of {total}:"), *images]

    async def _find(self, file_id: str) -> Stored:
        store = self._context.client.files
        try:
            return store.get(file_id)
        except InvalidParams:
            parent_id, _, key = file_id.rpartition(".")
            if not parent_id or len(file_id) > 100:
                raise
        parent = (await self._find(parent_id)).document
        room = self._part_room
        member = await self._work(lambda: self._conversion.member(parent, key, room, file_id))
        store.put(stored := Stored(file_id, member), self._files.store_bytes)
        return stored

    async def _convert(self, block: Json, agent: Agent, with_images: bool) -> _Converted | None:
        def read() -> tuple[Stored, str | None] | None:
            file = file_in(block, self._context.redactor)
            if file is None or (file.essence in agent.native and file.may_go_natively):
                return None
            file_id = self._context.client.files.id_of(file)
            as_text = "blob" not in field(block, "resource") and block["type"] == "resource"
            file = replace(file, source="")
            document = self._conversion.read(file, self._part_room, file_id, as_text=as_text)
            if document.is_fit and not with_images:
                drawn = Part([1], size=Size(images=1))
                document = Document(document.file, [drawn], pages=1)
            is_saved = self._context.client.caller.is_local and not (
                document.is_fit or document.withheld
            )
            stored = Stored(file_id, document)
            return stored, self._save(file) if is_saved else None

        if (outcome := await self._work(read)) is None:
            return None
        stored, path = outcome
        store, capacity = self._context.client.files, self._files.store_bytes
        is_kept = not stored.document.is_fit and store.put(stored, capacity)
        if stored.document.withheld:
            original = stored.document.withheld
        elif path:
            original = f"The original is saved at: {path}"
        else:
            original = f"The original is the resource {stored.uri}" if is_kept else ""
        return _Converted(stored, is_kept, original)

    def _save(self, file: File) -> str | None:
        try:
            path = cache.save(file.name, file.data, self._files.cache_bytes)
        except OSError as error:
            log.warning("a file could not be saved in the cache folder: %s", error.strerror)
            return None
        return None if path is None else self._context.redactor.text(str(path))

    async def _opening(self, converted: _Converted, uri: object, has_room: bool) -> list[Json]:
        stored = converted.stored
        document = stored.document
        lines = [f"{document.heading} {_position(document, 1) if has_room else ''}".rstrip()]
        if isinstance(uri, str) and 0 < len(uri) <= _LONGEST_URI:
            lines.append(f"From: {uri}")
        lines += filter(None, [converted.original])
        if not converted.is_kept:
            lines.append(
                "It is too large for the gateway to keep, so no more of it can be asked for "
                f"(files.store_bytes = {self._files.store_bytes})."
            )
        else:
            if document.pages and not document.file.essence.startswith("image/"):
                lines.append(f"To see a page as an image, {self._usage(stored, 'page', 1)}.")
            if document.pictures:
                lines.append(f"To see a picture, {self._usage(stored, 'picture', 1)}.")
            if document.parts and not has_room:
                lines.append(f"It is not shown here. To read it, {self._usage(stored, 'part', 1)}.")
        heading = text_block("\n".join(lines))
        if not (document.parts and has_room):
            return [heading]
        return [heading, *await self._part(stored, 1, leads_on=converted.is_kept)]

    async def _part(self, stored: Stored, number: int, *, leads_on: bool = True) -> list[Json]:
        document = stored.document
        part, total = document.parts[number - 1], len(document.parts)
        if part.size.images:
            blocks = await self._work(lambda: self._conversion.show(document, part))
        else:
            blocks = self._conversion.show(document, part)
        for text in (each.get("text", "") for each in blocks):
            if document.holds_secret and PLACEHOLDER in text:
                self.has_shown_masks = True
                if self._context.settings.redact.write_back_check:
                    self._context.client.masks.remember(text)
        if number < total and leads_on:
            usage = self._usage(stored, "part", number + 1)
            blocks.append(text_block(f"[End of part {number} of {total}. For the next, {usage}.]"))
        elif number == total > 1:
            blocks.append(text_block(f"[End of part {number} of {total}, and of the file.]"))
        return blocks

    def _usage(self, stored: Stored, choice: str, number: int) -> str:
        return tool.usage(self._tool_name, stored.id, choice, number)

    async def _work(self, job: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(job, limiter=self._context.gateway.workers)


def _position(document: Document, number: int) -> str:
    if len(document.parts) < 2:
        return ""
    pages = document.parts[number - 1].pages
    span = f": pages {pages[0]} to {pages[-1]}" if pages else ""
    return f"Part {number} of {len(document.parts)}{span}."


def _is_for_an_app(block: Json) -> bool:
    """The agent shows such a resource to the user as a page, and needs it exactly."""
    return str(field(block, "resource").get("uri")).startswith("ui://")


def _as_image(block: Json, file: File) -> list[Json]:
    if block["type"] == "image":
        return [block]
    encoded = field(block, "resource").get("blob") or blobs.encode(file.data)
    new = text_block(f"{file.title}:"), image_block(file.media_type, encoded)
    return [_annotated(each, block) for each in new]


def _annotated(block: Json, original: Json) -> Json:
    return {**block, "annotations": original["annotations"]} if "annotations" in original else block
