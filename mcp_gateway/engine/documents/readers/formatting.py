"""Writes what all formats share in one way: styles, links, lists, tables and pictures."""

# ruff: noqa: RUF001

from collections.abc import Iterable
from typing import NamedTuple

from mcp_gateway.engine.documents.jobs import Block, View
from mcp_gateway.engine.documents.subscripts import to_subscript

_MAX_COLUMN_SPAN = 64
_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_GREEK = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ"
_LATIN = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# A file stores a symbol font's characters as unrelated letters. The first name that fits is used.
_SYMBOL_FONTS = {
    "wingdings2": dict(zip("OPQRST£\x97", "✗✓☒☑☒☒☐•", strict=True)),
    "wingdings3": {},
    "wingdings": dict(zip("üûþýx¨opqr§lnvØàè\x9f\x99", "✓✗☑☒☒☐☐☐☐☐▪●■❖➢→→•❍", strict=True)),
    "symbol": {each: each for each in " !#%&()+,./0123456789:;<=>?[]_{|}°±"}
    | dict(zip(_LATIN, _GREEK, strict=True))
    | dict(zip("-*£³´¸¹»¥®¬·×¢åÖ¶", "−∗≤≥×÷≠≈∞→←•⋅′∑√∂", strict=True)),
}
_PRIVATE_USE = range(0xF000, 0xF100)


def styled(text: str, position: str | None, *, is_struck: bool = False) -> str:
    """Write only the formatting that changes the meaning: 10^6 is not 106."""
    if position == "superscript":
        text = f"^{text}"
    elif position == "subscript":
        text = to_subscript(text)
    return f"~~{text}~~" if is_struck else text


def flatten(blocks: Iterable[Block]) -> str:
    """Write blocks as plain lines, for where Markdown allows no blocks."""
    lines: list[str] = []
    for block in blocks:
        lines += [block.label.lstrip("# ") + block.text, *map("; ".join, block.rows)]
    return "\n".join(filter(None, lines)).strip()


def linked(text: str, address: str | None) -> str:
    """Add a link's address to its text, unless they are the same."""
    if address and address not in (text, f"mailto:{text}"):
        return f"{text} <{address}>"
    return text


def symbol(font: str, code: int) -> str | None:
    """Return what a character of a symbol font looks like, if that is known."""
    name = font.rpartition("+")[2].lower().replace(" ", "").replace("-", "")
    table = next((each for start, each in _SYMBOL_FONTS.items() if name.startswith(start)), {})
    return table.get(chr(code & 0xFF if code in _PRIVATE_USE else code))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def slide_heading(number: int, title: str, *, is_hidden: bool) -> Block:
    label = f"## Slide {number} (hidden)" if is_hidden else f"## Slide {number}"
    return Block(title, f"{label}: " if title else label)


def numeral(count: int, form: str) -> str:
    """Write a list item's number in one of Word's formats, such as "upperRoman"."""
    if not (0 < count < 4000 and form.endswith(("Letter", "Roman"))):
        return f"{count:02}" if form == "decimalZero" else str(count)
    if form.endswith("Letter"):
        spelt = chr(ord("a") + (count - 1) % 26) * ((count - 1) // 26 + 1)
    else:
        spelt = ""
        for value, letters in _ROMAN.items():
            times, count = divmod(count, value)
            spelt += letters * times
    return spelt.upper() if form.startswith("upper") else spelt


class Cell(NamedTuple):
    """A cell's text, and how many columns and rows it covers."""

    text: str
    across: int = 1
    down: int = 1
    # Whether it is the lower part of the cell above, which is how Office merges rows.
    continues: bool = False


def grid(rows: list[list[Cell]], *, keeps_blanks: bool = False) -> list[list[str]]:
    """Lay out cells, each repeated in the rows that it covers. Blank rows and columns may go."""
    places: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in places[top]:
                left += 1
            text = places[top - 1].get(left, "") if cell.continues and top else cell.text
            columns = range(left, left + min(max(cell.across, 1), _MAX_COLUMN_SPAN))
            for covered in places[top : top + max(cell.down, 1)]:
                covered |= dict.fromkeys(columns, "") | {left: text}
    used = sorted({at for row in places for at, text in row.items() if text or keeps_blanks})
    return [[row.get(at, "") for at in used] for row in places if keeps_blanks or any(row.values())]


class Pictures:
    """Numbers a file's pictures from 1. One that appears again keeps its number."""

    def __init__(self) -> None:
        self._numbers: dict[View, int] = {}

    @property
    def views(self) -> list[View]:
        return list(self._numbers)

    def number(self, view: View) -> int:
        return self._numbers.setdefault(view, len(self._numbers) + 1)

    def placeholder(self, place: str, description: str = "") -> str:
        """Return the text that stands where a picture was left out."""
        description = f": {' '.join(description.split())}" if description.strip() else ""
        return f"[picture {self.number(View(place=place))} left out{description}]"
