"""Writes what all formats share in one way: styles, links, lists, tables and pictures."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from mcp_gateway.engine.documents.jobs import Block, View
from mcp_gateway.engine.documents.subscripts import to_subscript

_MAX_COLUMN_SPAN = 64


def styled(text: str, position: str | None, *, is_struck: bool = False) -> str:
    """Write only the formatting that changes the meaning: 10^6 is not 106."""
    if position == "superscript":
        text = f"^{text}"
    elif position == "subscript":
        text = to_subscript(text)
    return f"~~{text}~~" if is_struck else text


def join_runs(runs: Iterable[str]) -> str:
    """Join styled runs. An exponent that is in several keeps only the first caret."""
    pairs = pairwise(["", *filter(None, runs)])
    return "".join(run.removeprefix("^") if last.startswith("^") else run for last, run in pairs)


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


def margins(kind: str, texts: Iterable[str]) -> list[Block]:
    """Make a block of each different text that pages have as their header or footer."""
    return [Block(text, f"Page {kind}: ") for text in dict.fromkeys(texts) if text]


def join_surrogates(text: str) -> str:
    """Make one character of each surrogate pair in a text that was read by UTF-16 units."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def slide_heading(number: int, title: str, *, is_hidden: bool) -> Block:
    label = f"## Slide {number} (hidden)" if is_hidden else f"## Slide {number}"
    return Block(title, f"{label}: " if title else label)


def paragraph(text: str, heading_level: int = 0, number: str = "", depth: int = 0) -> Block:
    """Make the block for a heading, a list's item or a plain paragraph."""
    if heading_level:
        return Block(text.strip(), f"{'#' * min(heading_level, 6)} {number}".rstrip(" -") + " ")
    if number:
        return Block(text.strip(), f"{'    ' * depth}{number} ", is_list_item=True)
    return Block(text)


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
