"""Where in a text the secrets stand."""

from collections.abc import Iterable

Span = tuple[int, int]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            earlier_start, earlier_end = result.pop()
            result.append((earlier_start, max(end, earlier_end)))
        else:
            result.append((start, end))
    return result
