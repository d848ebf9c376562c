"""Tables whose cells span several rows or columns."""

from typing import NamedTuple

_MOST_COLUMNS = 64


class Cell(NamedTuple):
    """A cell's text, and how many columns and rows it covers."""

    text: str
    across: int = 1
    down: int = 1


def grid(rows: list[list[Cell]]) -> list[list[str]]:
    """Each text in its own column, and again in each row that it covers. Spacers are dropped."""
    places: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in places[top]:
                left += 1
            columns = range(left, left + min(max(cell.across, 1), _MOST_COLUMNS))
            for covered in places[top : top + max(cell.down, 1)]:
                covered |= dict.fromkeys(columns, "") | {left: cell.text}
    used = sorted({column for row in places for column, text in row.items() if text})
    return [[row.get(column, "") for column in used] for row in places if any(row.values())]
