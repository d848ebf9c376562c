"""Words the remarks on documents and their tables."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

_MAX_EXAMPLES = 3
_MAX_EXAMPLE_LENGTH = 40


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[object]) -> str:
    """List the first few items."""
    first = list(map(str, islice(items, _MAX_EXAMPLES + 1)))
    return ", ".join(first[:_MAX_EXAMPLES] + ["…"] * (len(first) > _MAX_EXAMPLES))


def rows(numbers: Sequence[int]) -> str:
    """Name rows, as in "row 7" or "12 rows (3, 4, 9, …)"."""
    if len(numbers) == 1:
        return f"row {numbers[0]}"
    return f"{counted(len(numbers), 'row')} ({some(numbers)})"


def shortened(text: str, length: int = _MAX_EXAMPLE_LENGTH) -> str:
    """Put a text on one line, and cut it if it is long, but not inside a mask."""
    line = " ".join(text.split())
    return line if len(line) <= length else re.sub(r"\[[^\] ]*$", "", line[:length]) + "…"


def example(cell: str) -> str:
    """Quote a cell."""
    return f"'{shortened(cell)}'"
