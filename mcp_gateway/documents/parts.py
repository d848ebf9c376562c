"""Cutting a document into parts that an agent passes on whole. Every character is in one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mcp_gateway.core.codec import encode
from mcp_gateway.documents.markdown import Passage


@dataclass(frozen=True, slots=True)
class Size:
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
    # Text, and the numbers of the pages to draw.
    items: list[str | int] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)
    size: Size = Size()


def cut(passages: Iterable[Passage], room: Size) -> list[Part]:
    parts = [Part()]
    texts: list[str] = []

    def flush() -> None:
        parts[-1].items += filter(None, ["".join(texts)])
        texts.clear()

    # Quarters fill a part well, and leave room for a table's header.
    quarter = Size(room.bytes // 4, room.lines // 4)
    for passage in passages:
        for at, text in enumerate(_pieces(passage.text, quarter)):
            is_drawn = passage.is_drawn and at == 0
            size = Size.of(text, is_drawn)
            if not (parts[-1].size + size).fits(room):
                flush()
                header = passage.header if at == 0 and Size.of(passage.header).fits(quarter) else ""
                parts.append(Part(size=Size.of(header)))
                texts.append(header)
            part = parts[-1]
            texts.append(text)
            part.size += size
            if passage.page and passage.page not in part.pages[-1:]:
                part.pages.append(passage.page)
            if is_drawn:
                flush()
                part.items.append(passage.page)
    flush()
    return parts


def _pieces(text: str, room: Size) -> Iterator[str]:
    """Pieces that fit, ending at a line's end or else a word's where there is one."""
    start = 0
    while True:
        length = room.bytes
        while length > 1 and not Size.of(text[start : start + length]).fits(room):
            length = length * 3 // 4
        end = start + length
        if end >= len(text):
            yield text[start:]
            return
        half = start + length // 2
        end = text.rfind("\n", half, end) + 1 or text.rfind(" ", half, end) + 1 or end
        yield text[start:end]
        start = end
