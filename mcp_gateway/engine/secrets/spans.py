"""Finds, merges and maps spans of a text."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from mcp_gateway.engine.secrets import effort

Span = tuple[int, int]

_STRETCH_LENGTH = 1 << 16


def find_by_lines(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Find each match, some lines at a time, since `re` holds the GIL until it has found one.

    In a text of over 64K characters, the pattern must not span lines.
    """
    start = 0
    while start < len(text):
        end = text.find("\n", start + _STRETCH_LENGTH) + 1 or len(text)
        yield from effort.checked(pattern.finditer(text, start, end))
        start = end


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans, and merge those that overlap."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            earlier_start, earlier_end = result.pop()
            result.append((earlier_start, max(end, earlier_end)))
        else:
            result.append((start, end))
    return result


class Rewritten:
    """A text with each match of a pattern replaced, which knows where its parts came from."""

    def __init__(
        self, original: str, pattern: re.Pattern[str], replace: Callable[[str], str] | None = None
    ) -> None:
        """Replace each match with what `replace` returns for it, or else remove it."""
        # From each of these places in `text` on, the place in the original is further by its shift.
        self._places, self._shifts = [0], [0]
        pieces, done = [], 0
        for match in find_by_lines(pattern, original):
            new = replace(match[0]) if replace else ""
            pieces += [original[done : match.start()], new]
            done = match.end()
            self._shifts.append(self._shifts[-1] + len(match[0]) - len(new))
            self._places.append(done - self._shifts[-1])
        self.text = "".join([*pieces, original[done:]])
        self._replaces = replace is not None

    def origin(self, start: int, end: int) -> Span:
        """Return where a span of `text` stood, without what was removed on either side of it."""
        last = end if self._replaces else end - 1
        return start + self._shift(start), end + self._shift(last)

    def _shift(self, place: int) -> int:
        return self._shifts[bisect_right(self._places, place) - 1]
