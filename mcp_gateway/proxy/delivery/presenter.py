"""What the model is shown of the files in one result, and how it is told to get the rest."""

from dataclasses import replace

import anyio

from mcp_gateway.core.messages import Json, field, replaced, text_block
from mcp_gateway.engine import notes
from mcp_gateway.engine.documents.conversion import image_block
from mcp_gateway.engine.documents.document import Document
from mcp_gateway.engine.documents.outline import outline
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.file_store import StoredFile
from mcp_gateway.engine.files import blobs
from mcp_gateway.proxy.delivery.excerpts import Excerpts, position
from mcp_gateway.proxy.delivery.lifting import Group
from mcp_gateway.proxy.delivery.recipient import DRAWN_IMAGE_BYTES, Recipient
from mcp_gateway.proxy.delivery.shelf import Arrival, Shelf

_HEADING_BYTES = 600
_HEADING_LINES = 8
_LONGEST_URI = 400
# With more in a request, Anthropic takes only small ones.
_MOST_IMAGES = 20


class Presenter:
    """Shows files while there is room in the result, and names those that come after."""

    def __init__(self, recipient: Recipient, *, with_images: bool = True) -> None:
        self._recipient = recipient
        self._shelf = Shelf(recipient)
        self.excerpts = Excerpts(recipient)
        self._used = Size()
        self._room = replace(recipient.room, images=_MOST_IMAGES * with_images)
        self._image_bytes = 0
        self._pdf_pages = 0

    async def present(self, groups: list[Group]) -> list[list[Json]]:
        arrivals = [each for group in groups for each in group if isinstance(each, Arrival)]
        converted: dict[int, StoredFile] = {}
        # Small files can unpack to a great deal of text, and all of it is held at once.
        spare = 2 * self._recipient.settings.extracted_bytes

        async def convert(arrival: Arrival) -> None:
            nonlocal spare
            stored = converted[id(arrival)] = await self._shelf.convert(arrival)
            if stored.document.kind != "text":
                spare -= stored.document.keep_within(spare)

        if arrivals:
            async with anyio.create_task_group() as tasks:
                for arrival in arrivals:
                    tasks.start_soon(convert, arrival)
            self._used = sum((self._size_in_any_case(each) for g in groups for each in g), Size())
        shown: list[list[Json]] = [[] for _ in groups]
        for group, blocks in zip(groups, shown, strict=True):
            for each in group:
                if isinstance(each, Arrival):
                    new = await self._file(each, converted[id(each)])
                    blocks += (_annotated(block, each.block) for block in new)
                else:
                    blocks.append(each)
        return shown

    async def opening(
        self, stored: StoredFile, *, has_room: bool = True, lead: str = ""
    ) -> list[Json]:
        """A file's heading, and its first part if there is room. `lead` is the second line."""
        document, usage = stored.document, self.excerpts.usage
        is_kept = self._shelf.keep(stored)
        has_room = has_room or not is_kept
        title = document.heading
        if has_room:
            title += f" {position(document, 1)}"
        title = title.rstrip()
        original = await self._shelf.original(stored, is_kept=is_kept)
        lines = [notes.quote(title), lead, notes.quote(original)]
        if not is_kept:
            lines.append(
                "It is too large for the gateway to keep, so no more of it can be asked for "
                f"(files.store_bytes = {self._recipient.settings.store_bytes})."
            )
        else:
            lines += [_mark_line(stored), *self._ways_to_more(stored)]
            if has_room and len(document.parts) > 1:
                room = self._recipient.outline_bytes
                contents = await anyio.to_thread.run_sync(outline, document, room)
                self.excerpts.note_masks(stored, contents)
                lines.append(notes.quote(contents))
            if not has_room:
                lines.append(f"It is not shown here. To read it, {usage(stored, part=1)}.")
        heading = text_block("\n".join(filter(None, lines)))
        if not has_room:
            return [heading]
        return [heading, *await self.excerpts.part(stored, 1, leads_on=is_kept)]

    async def heading_with_mark(self, stored: StoredFile) -> Json:
        """For a file that goes to the agent as it is."""
        title = f"{notes.quote(stored.document.file.title)}:"
        if not self._shelf.keep(stored):
            return text_block(title)
        await self._shelf.original(stored, is_kept=True)  # So that other gateways find it.
        return text_block(f"{title}\n{_mark_line(stored)}")

    async def _file(self, arrival: Arrival, stored: StoredFile) -> list[Json]:
        document = stored.document
        has_room = self._takes_room(document)
        if document.is_fit and has_room and self._recipient.agent.image_bytes:
            return await self._as_it_is(arrival, stored, _image(arrival))
        if self._goes_natively(arrival, document):
            self._pdf_pages += document.pages
            return await self._as_it_is(arrival, stored, _resource(arrival, stored))
        report = self._recipient.call.report
        report.files_converted += 1
        if document.holds_secret:
            report.redactions["document"] += 1
        return await self.opening(stored, has_room=has_room, lead=_lead(arrival))

    async def _as_it_is(self, arrival: Arrival, stored: StoredFile, block: Json) -> list[Json]:
        # A lone server's screenshots are seldom passed on, so the model asks for their marks.
        if arrival.block.get("type") == "image" and len(self._recipient.context.servers) == 1:
            if self._shelf.keep(stored):
                self._recipient.context.client.files.unmarked_images.append(stored.id)
            return [block]
        return [await self.heading_with_mark(stored), block]

    def _goes_natively(self, arrival: Arrival, document: Document) -> bool:
        """A provider's limit on pages is for a whole request, so a result's PDFs share it."""
        pages = self._pdf_pages + document.pages
        is_sound = arrival.file.may_go_natively and not (document.problem or document.withheld)
        return is_sound and self._recipient.agent.takes_natively(arrival.file.essence, pages)

    def _size_in_any_case(self, item: Json | Arrival) -> Size:
        if isinstance(item, Arrival):
            return Size(min(_HEADING_BYTES, self._room.bytes // 4), _HEADING_LINES)
        return Size.of(str((field(item, "resource") or item).get("text", "")))

    def _takes_room(self, document: Document) -> bool:
        """Whether its first part fits. If so, that room is now taken."""
        if document.is_fit:
            size, image_bytes = Size(images=1), document.file.base64_length
        elif document.parts:
            size = document.parts[0].size
            image_bytes = size.images * DRAWN_IMAGE_BYTES
        else:
            return True
        if len(document.parts) > 1:
            size += Size(self._recipient.outline_bytes)
        most = self._recipient.agent.image_bytes
        if most and self._image_bytes + image_bytes > most:
            return False
        needed = self._used + size
        if needed.images > self._room.images or (size.bytes and not needed.fits(self._room)):
            return False
        self._used, self._image_bytes = needed, self._image_bytes + image_bytes
        return True

    def _ways_to_more(self, stored: StoredFile) -> list[str]:
        document, usage = stored.document, self.excerpts.usage
        is_image = document.file.essence.startswith("image/")
        lines = []
        if len(document.parts) > 1 and not is_image:
            lines.append(f"To find something in it, {usage(stored, search='some words')}.")
        if document.pages and not is_image:
            lines.append(f"To see a page, as text and as an image, {usage(stored, page=1)}.")
        if document.pictures:
            lines.append(f"To see a picture, {usage(stored, picture=1)}.")
        return lines


def _lead(arrival: Arrival) -> str:
    if arrival.is_overflow:
        return (
            f"{notes.NOTE_START}has cut this result's text into parts, because it is too long for "
            "one message. What follows is not the whole of it.]"
        )
    uri = field(arrival.block, "resource").get("uri")
    if isinstance(uri, str) and 0 < len(uri) <= _LONGEST_URI:
        return f"From: {notes.quote(uri)}"
    return ""


def _mark_line(stored: StoredFile) -> str:
    mark = notes.file_mark(stored.id)
    if stored.document.withheld or stored.is_masked:
        return f"It is {mark}, but cannot be passed to a tool."
    return f"In a tool's argument, {mark} stands for its bytes in Base64."


def _image(arrival: Arrival) -> Json:
    if arrival.block.get("type") == "image":
        return arrival.block
    return image_block(arrival.file.media_type, arrival.file.source)


def _resource(arrival: Arrival, stored: StoredFile) -> Json:
    block = arrival.block or {"type": "resource", "resource": contents_of(stored)}
    name = notes.quote(arrival.file.name)  # The agent gives it to the model.
    if name == arrival.file.name:
        return block
    return replaced(block, ("resource", "_meta", "filename"), name)


def contents_of(stored: StoredFile) -> Json:
    """The original as a resource."""
    file = stored.document.file
    blob = blobs.encode(file.data)
    named = {"filename": file.name}
    return {"uri": stored.uri, "mimeType": file.media_type, "blob": blob, "_meta": named}


def _annotated(block: Json, original: Json) -> Json:
    if "annotations" in original:
        return {**block, "annotations": original["annotations"]}
    return block
