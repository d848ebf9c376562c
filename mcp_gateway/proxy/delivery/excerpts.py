"""What the model can be shown of a kept file: a part, a page, a picture or some matches."""

import anyio

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine import notes
from mcp_gateway.engine.documents.conversion import image_block
from mcp_gateway.engine.documents.document import Document
from mcp_gateway.engine.documents.jobs import View
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.documents.search import Match, Search, page_text
from mcp_gateway.engine.file_store import StoredFile
from mcp_gateway.engine.files import blobs
from mcp_gateway.engine.secrets.masks import OPENING
from mcp_gateway.proxy.delivery import tool
from mcp_gateway.proxy.delivery.mending import without_nul
from mcp_gateway.proxy.delivery.recipient import Recipient

_NO_IMAGES = f"{notes.NOTE_START}left out an image: this agent does not give images to its model.]"
# What a match takes at most, unless it is a very long row.
_MATCH_BYTES = 1300


class Excerpts:
    """Each method gives blocks, or raises InvalidParamsError with a reason for the model."""

    def __init__(self, recipient: Recipient) -> None:
        self._recipient = recipient
        self.has_shown_masks = False

    def usage(self, stored: StoredFile, **arguments: object) -> str:
        return tool.usage(self._recipient.tool_name, stored.id, **arguments)

    async def part(self, stored: StoredFile, number: int, *, leads_on: bool = True) -> list[Json]:
        document, conversion = stored.document, self._recipient.conversion(stored.server)
        if document.is_fit:
            file = document.file
            return self._shown(stored, [image_block(file.media_type, blobs.encode(file.data))])
        if not document.parts:
            return []
        part, total = document.parts[number - 1], len(document.parts)
        if part.size.images:
            blocks = await self._recipient.work(lambda: conversion.show(document, part))
        else:
            blocks = conversion.show(document, part)
        blocks = self._shown(stored, blocks)
        if number < total and leads_on:
            usage = self.usage(stored, part=number + 1)
            blocks.append(text_block(f"[End of part {number} of {total}. For the next, {usage}.]"))
        elif number == total > 1:
            blocks.append(text_block(f"[End of part {number} of {total}, and of the file.]"))
        return blocks

    async def page(self, stored: StoredFile, number: int, *, text_only: bool) -> list[Json]:
        document = stored.document
        last = next((part.pages[-1] for part in reversed(document.parts) if part.pages), 0)
        check_number(document, "page", number, max(document.pages, last))
        blocks = [_caption(document, f"page {number} of {max(document.pages, last)}")]
        used = Size()
        for part, text in page_text(document, number):
            used += Size.of(text)
            if not used.fits(self._recipient.part_room):
                usage = self.usage(stored, part=part)
                blocks.append(text_block(f"[The page goes on. For the rest, {usage}.]"))
                break
            blocks += self._shown(stored, [text_block(text)] if text else [])
        is_wanted = not text_only and self._recipient.agent.image_bytes > 0
        if number <= document.pages and (is_wanted or number in document.scans):
            blocks += await self._drawn(stored, View(number))
        return blocks

    async def picture(self, stored: StoredFile, number: int) -> list[Json]:
        document = stored.document
        check_number(document, "picture", number, len(document.pictures))
        caption = _caption(document, f"picture {number} of {len(document.pictures)}")
        return [caption, *await self._drawn(stored, document.pictures[number - 1])]

    async def matches(self, stored: StoredFile, query: str, batch: int) -> list[Json]:
        """The best matches come in the first batch, the next best in the second, and so on."""
        document, room = stored.document, self._recipient.part_room
        count = min(max(room.bytes // _MATCH_BYTES, 1), 20)
        skipped = count * (batch - 1)

        def find() -> tuple[int, list[Match]]:
            if not document.parts:
                return 0, []
            search = Search(document, anyio.from_thread.check_cancelled)
            spans = search.find(query)
            return len(spans), list(map(search.match, spans[skipped : skipped + count]))

        total, found = await anyio.to_thread.run_sync(find)
        if not found:
            return [text_block(_nothing_found(document, total))]
        caption = _caption(document, f"matches {skipped + 1} to {skipped + len(found)} of {total}")
        listed = _listed(found, room.bytes // len(found))
        blocks = [caption, *self._shown(stored, [text_block(listed)])]
        if skipped + count < total:
            usage = self.usage(stored, search=query, part=batch + 1)
            blocks.append(text_block(f"[The best come first. Add words, or for more, {usage}.]"))
        return blocks

    async def _drawn(self, stored: StoredFile, view: View) -> list[Json]:
        conversion = self._recipient.conversion(stored.server)
        blocks = await self._recipient.work(lambda: list(conversion.draw(stored.document, [view])))
        return self._shown(stored, blocks)

    def _shown(self, stored: StoredFile, blocks: list[Json]) -> list[Json]:
        """Everything that comes out of a file passes here."""
        shown = []
        for block in blocks:
            if block["type"] == "text":
                self.note_masks(stored, block["text"])
                shown.append(text_block(self._quoted(stored, block["text"])))
            elif self._recipient.agent.image_bytes:
                shown.append(block)
            else:
                shown.append(text_block(_NO_IMAGES))
        return shown

    def _quoted(self, stored: StoredFile, text: str) -> str:
        """A file cannot know its own id, so the marks of its members are the gateway's."""
        if stored.is_text:
            return text
        client, own = self._recipient.context.client, f"[FILE:{stored.id}."
        client.nuls.record(text, ())
        return own.join(map(client.quotations.quote, without_nul(text).split(own)))

    def note_masks(self, stored: StoredFile, text: str) -> None:
        if (stored.document.holds_secret or stored.is_masked) and OPENING in text:
            self.has_shown_masks = True


def check_number(document: Document, what: str, number: int, total: int) -> None:
    if not 1 <= number <= total:
        have = f"Its {what}s are 1 to {total}." if total else f"It has no {what}s to show."
        raise InvalidParamsError(
            f"{notes.quote(document.file.name)} has no {what} {number}. {have}"
        )


def position(document: Document, number: int) -> str:
    if len(document.parts) < 2:
        return ""
    pages = document.parts[number - 1].pages
    span = f": pages {pages[0]} to {pages[-1]}" if pages else ""
    return f"Part {number} of {len(document.parts)}{span}."


def _caption(document: Document, what: str) -> Json:
    return text_block(f"{notes.quote(document.file.name)}, {what}:")


def _listed(matches: list[Match], share: int) -> str:
    """A header is given once for the rows that follow it. A long row is cut to its share."""
    entries, header = [], ""
    for match in matches:
        new_header = match.header if match.header != header else ""
        header = match.header
        text = match.text.encode()[:share].decode(errors="ignore")
        if text != match.text:
            text += " …"
        entries.append("\n".join(filter(None, [f"[{match.where}]", new_header, text])))
    return "\n\n".join(entries)


def _nothing_found(document: Document, total: int) -> str:
    name = notes.quote(document.file.name)
    if total:
        return f"{name} has only {total} matches."
    scans = " Scanned pages and pictures are not searched." if document.scans else ""
    return f"Nothing in the text of {name} matches. Try fewer words, or others.{scans}"
