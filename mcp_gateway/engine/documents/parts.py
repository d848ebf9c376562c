"""Cuts a document into parts that an agent passes on whole. Every character is in one."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mcp_gateway.core.codec import encode
from mcp_gateway.engine.documents.markdown import Passage, Place

# A few sentences: what a search gives for one match.
_MAX_STRETCH = 500


@dataclass(frozen=True, slots=True)
class Size:
    """What some content takes of an agent's room, or that room itself."""

    # As a JSON string, which is how some agents send text and count it.
    bytes: int = 0
    lines: int = 0
    images: int = 0

    @classmethod
    def of(cls, text: str, images: int = 0) -> "Size":
        return cls(len(encode(text)) - 2, text.count("\n"), images)

    def __add__(self, other: "Size") -> "Size":
        return Size(self.bytes + other.bytes, self.lines + other.lines, self.images + other.images)

    def fits(self, room: "Size") -> bool:
        return self.bytes <= room.bytes and self.lines <= room.lines and self.images <= room.images


@dataclass(slots=True)
class Part:
    """As much of a document as one result holds.

    Its text is divided into *stretches*: a row, a short paragraph or some lines of a long one.
    """

    # Text, and the numbers of the pages to draw.
    items: list[str | int] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)
    size: Size = Size()
    # For each stretch: its offset in `text`, its place, and its row's number or 0.
    starts: "array[int]" = field(default_factory=lambda: array("I"))
    places: list[Place] = field(default_factory=list)
    rows: "array[int]" = field(default_factory=lambda: array("I"))

    @property
    def text(self) -> str:
        return "".join(item for item in self.items if isinstance(item, str))

    def add_stretches(self, text: str, offset: int, place: Place, row: int) -> None:
        """Record where text that starts at `offset` lies in its file, for the search."""
        start = 0
        while start < len(text):
            self.starts.append(offset + start)
            self.places.append(place)
            self.rows.append(row)
            if row or len(text) - start <= _MAX_STRETCH:
                return
            start = _break_before(text, start, start + _MAX_STRETCH)


def cut(passages: Iterable[Passage], room: Size) -> list[Part]:
    """Fill one part after another, repeating a table's header where a part starts in its rows."""
    parts = [Part()]
    texts: list[str] = []
    place, offset = Place(), 0

    def flush() -> None:
        parts[-1].items += filter(None, ["".join(texts)])
        texts.clear()

    # Quarters fill a part well, and leave room for a table's header.
    quarter = Size(room.bytes // 4, room.lines // 4)
    for passage in passages:
        if passage.place != place:  # Stretches in one place share one object.
            place = passage.place
        for at, text in enumerate(_split(passage.text, quarter)):
            is_drawn = passage.is_drawn and at == 0
            size = Size.of(text, images=int(is_drawn))
            if not (parts[-1].size + size).fits(room):
                flush()
                header = place.header if at == 0 and Size.of(place.header).fits(quarter) else ""
                parts.append(Part(size=Size.of(header)))
                texts.append(header)
                offset = len(header)
            part = parts[-1]
            texts.append(text)
            part.size += size
            part.add_stretches(text, offset, place, passage.row)
            offset += len(text)
            if place.page and place.page not in part.pages[-1:]:
                part.pages.append(place.page)
            if is_drawn:
                flush()
                part.items.append(place.page)
    flush()
    return parts


def _split(text: str, room: Size) -> Iterator[str]:
    start = 0
    while True:
        length = room.bytes
        while length > 1 and not Size.of(text[start : start + length]).fits(room):
            length = length * 3 // 4
        end = start + length
        if end >= len(text):
            yield text[start:]
            return
        end = _break_before(text, start, end)
        yield text[start:end]
        start = end


def _break_before(text: str, start: int, end: int) -> int:
    """Find a place to cut: a line's end, or else a word's, if one is in the second half."""
    half = (start + end) // 2
    for separator in "\n ,":
        found = text.rfind(separator, half, end)
        if found != -1:
            return found + 1
    return end
