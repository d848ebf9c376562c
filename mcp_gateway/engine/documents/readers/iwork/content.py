"""Walks the objects of an iWork file, from its slides, its sheets or its body."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise

from mcp_gateway.engine.documents.jobs import Block, Extract
from mcp_gateway.engine.documents.readers.iwork import cells
from mcp_gateway.engine.documents.readers.iwork.objects import Message, Objects
from mcp_gateway.engine.documents.readers.new_office import sheets
from mcp_gateway.engine.documents.readers.shared.formatting import Pictures, flatten, slide_heading
from mcp_gateway.engine.documents.readers.shared.revisions import Revision, Revisions
from mcp_gateway.engine.documents.wording import counted


class _Kind(IntEnum):
    """The types of objects."""

    SHOW_OR_SHEET = 2
    SLIDE_NODE = 4
    TEXT = 2001
    COMMENT_FRAME = 2014
    IMAGE = 3005
    COMMENT = 3056
    TABLE_FRAME = 6000
    TABLE = 6001
    PAGES_DOCUMENT = 10000
    FILE_LIST = 11006


# The types that only hold others: placeholders, attachments, notes, shapes, groups and sections.
_HOLDERS = {7, 12, 2003, 2008, 2011, 2013, 3008, 6007, 10010, 10011, 10143}
_MARKS = {3007: "[video left out]", 3009: "[drawing left out: a line that joins two shapes]"}
_MARKS |= {5021: "[chart left out]"}
# The fields of a text that attach objects to its characters, and those that track changes.
_ATTACHMENTS, _FOOTNOTES, _SECTIONS, _COMMENTS = 9, 16, 17, 23
_CHANGES = {21: Revision("inserted"), 22: Revision("deleted")}
_BREAKS = dict.fromkeys([0x04, 0x05, 0x0C, 0x2028, 0x2029], "\n") | {0x0E: "", 0xFFFC: ""}


class IworkContent:
    """The content of one file."""

    def __init__(self, objects: Objects, pictures: Pictures, parts: dict[str, str]) -> None:
        self._objects = objects
        self._pictures = pictures
        listed = (e for each in objects.of_kind(_Kind.FILE_LIST) for e in each.messages(4))
        self._files = {each.number(1): parts.get(each.text(4).lower()) for each in listed}
        self._revisions = Revisions()
        self._seen: set[Message] = set()

    def read(self) -> Extract:
        objects = self._objects
        root, extract = objects.by_id[1], Extract()
        if root.kind == _Kind.PAGES_DOCUMENT:
            extract.blocks += self._all([objects.at(root, 4), *self._held_by(root)])
        elif objects.of_kind(_Kind.SLIDE_NODE):
            tree = objects.at(root, 2).message(3)
            nodes = list(self._nodes(objects.all_at(tree, 2) or objects.all_at(tree, 1)))
            for number, node in enumerate(nodes, 1):
                extract.blocks += self._slide(node, number)
            extract.remarks.append(counted(len(nodes), "slide"))
        else:
            for sheet in objects.all_at(root, 1):
                named = sheet if sheet.kind == _Kind.SHOW_OR_SHEET else sheet.message(1)
                extract.blocks.append(sheets.heading(named.text(1), is_hidden=False))
                extract.blocks += self._all(objects.all_at(sheet, 2))
        return self._revisions.settle(extract)

    def _nodes(self, nodes: list[Message]) -> Iterator[Message]:
        for node in nodes:
            if node not in self._seen:
                self._seen.add(node)
                yield from [node] if node.values(2) else []
                yield from self._nodes(self._objects.all_at(node, 1))

    def _slide(self, node: Message, number: int) -> Iterator[Block]:
        objects = self._objects
        slide = objects.at(node, 2)
        title = flatten(self._blocks(objects.at(slide, 5)))
        yield slide_heading(number, title, is_hidden=bool(node.number(4)))
        yield from self._all([objects.at(slide, 6), *objects.all_at(slide, 7)])
        if notes := flatten(self._all(self._held_by(objects.at(slide, 27)))):
            yield Block(notes, "Speaker notes: ")

    def _held_by(self, holder: Message) -> list[Message]:
        return [self._objects.by_id[e] for e in holder.references if e in self._objects.by_id]

    def _all(self, objects: list[Message]) -> Iterator[Block]:
        for each in objects:
            yield from self._blocks(each)

    def _blocks(self, holder: Message) -> Iterator[Block]:
        if holder in self._seen:
            return
        self._seen.add(holder)
        if holder.kind == _Kind.TEXT:
            yield from self._text(holder)
        elif holder.kind == _Kind.TABLE:
            yield from cells.read_table(
                self._objects, holder, lambda e: e.text(3).translate(_BREAKS)
            )
        elif holder.kind in (_Kind.TABLE_FRAME, _Kind.COMMENT_FRAME):
            yield from self._blocks(self._objects.at(holder, 2))
        elif holder.kind == _Kind.IMAGE:
            place = self._files.get(holder.message(11).number(1))
            yield Block(self._pictures.placeholder(place) if place else "[linked picture left out]")
        elif holder.kind == _Kind.COMMENT:
            yield Block(holder.text(1), "Comment: ")
        elif holder.kind in _MARKS:
            yield Block(label=_MARKS[holder.kind])
        elif holder.kind in _HOLDERS:
            yield from self._all(self._held_by(holder))

    def _text(self, storage: Message) -> Iterator[Block]:
        """Read a text by paragraphs, each followed by what is attached in it."""
        wide = storage.text(3).encode("utf-16-le")  # Its positions count in these units.
        # What stands before the character at each position.
        inserts: list[tuple[int, str | Message]] = []
        for field in (_ATTACHMENTS, _FOOTNOTES, _COMMENTS):
            inserts += (
                (e.number(1), self._objects.at(e, 2)) for e in storage.message(field).messages(1)
            )
        inserts += self._changes(storage, len(wide) // 2)
        inserts.sort(key=lambda each: each[0])
        line, attached, done = "", list[Message](), 0
        for position, insert in [*inserts, (len(wide) // 2, "")]:
            piece, done = wide[2 * done : 2 * position].decode("utf-16-le", "replace"), position
            *ended, line = (line + piece.translate(_BREAKS)).split("\n")
            for text in ended:
                yield from (Block(text), *self._all(attached))
                attached = []
            if isinstance(insert, str):
                line += insert
            else:
                attached.append(insert)
        sections = (self._objects.at(each, 2) for each in storage.message(_SECTIONS).messages(1))
        yield from (Block(line), *self._all([*attached, *sections]))

    def _changes(self, storage: Message, length: int) -> Iterator[tuple[int, str]]:
        """Yield the codes of a text's tracked changes. Each lasts until its table's next entry."""
        for field, kind in _CHANGES.items():
            entries = storage.message(field).messages(1)
            for entry, (start, end) in zip(
                entries, pairwise([*(e.number(1) for e in entries), length]), strict=True
            ):
                if entry.values(2):
                    author = self._objects.at(self._objects.at(self._objects.at(entry, 2), 2), 2)
                    revision = kind._replace(author=author.text(1))
                    yield start, self._revisions.start(revision)
                    yield end, self._revisions.end(revision)
