"""Finds the lines of a private key, working outwards from its BEGIN or END boundary.

Keys arrive cut off, in diffs and logs, inside JSON or source code, and flattened to one line. So a
key is taken to be long runs of base64 close to each other, whatever stands between them. Only the
runs are reported, and boundaries and prefixes stay readable.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.spans import Span

PEM_BOUNDARY = r"(?:BEGIN|END)(?:[ +A-Z0-9]|%20){1,24}PRIVATE(?:[ +]|%20)KEY(?: BLOCK)?-----"

_PEM_BOUNDARY = lazy.regex(PEM_BOUNDARY.encode())
# Line breaks and colours whose spelling holds base64 characters.
_ESCAPES = lazy.regex(rb"\\[nrt]|%0[AaDd]|&#1[03];|<br ?/?>|(?:\x1b|\\u001b)\[[0-9;]{0,12}[mK]")
_RUN = lazy.regex(rb"(?:[A-Za-z0-9+/]|\\/|%2[BFbf])++(?:=|%3[Dd]){0,2}")
_WORDS = lazy.regex(rb"[0-9a-f]+|[A-Z]+|(?:[/+]*+[A-Z]?[a-z]++\d{0,2}+){1,20}+")
_NO_WORDS = lazy.regex(rb"[\W\d]*")

_MAX_KEY_BYTES = 32 * 1024
# Room for a log's prefix between two lines, and for an encrypted key's headers before the first.
_MAX_GAP = 400
_MIN_FULL_LINE = 40
# Directly beside a boundary, even this much is a key.
_MIN_PART_LINE = 16


def key_line_spans(data: bytes) -> Iterator[Span]:
    """Yield the span of each line of each key."""
    for before, after in pairwise([None, *_PEM_BOUNDARY.finditer(data), None]):
        effort.check()
        opens = before is not None and before[0].startswith(b"BEGIN")
        closes = after is not None and after[0].startswith(b"END")
        start, end = before.end() if before else 0, after.start() if after else len(data)
        if end - start < _MIN_PART_LINE:
            continue
        if opens:
            yield from _lines_of_key(
                data, start, min(end, start + _MAX_KEY_BYTES), is_forwards=True
            )
        if closes:
            yield from _lines_of_key(data, max(start, end - _MAX_KEY_BYTES), end, is_forwards=False)


def _lines_of_key(data: bytes, start: int, end: int, *, is_forwards: bool) -> Iterator[Span]:
    """Find the lines that lead away from the boundary at one end of a span."""
    text = _ESCAPES.sub(lambda escape: b"\n" * len(escape[0]), data[start:end])
    runs = [_without_diff_sign(run) for run in _RUN.finditer(text)]
    lines: list[Span] = []
    edge = 0 if is_forwards else len(text)
    for first, last in effort.checked(runs if is_forwards else reversed(runs)):
        gap = text[edge:first] if is_forwards else text[last:edge]
        if len(gap) > _MAX_GAP or (lines and b"-----" in gap):
            break
        shortest = _MIN_PART_LINE if _NO_WORDS.fullmatch(gap) else _MIN_FULL_LINE
        # Inside a key a line may be all one letter, as OpenSSH's padding is.
        is_inside = bool(lines) and last - first >= _MIN_FULL_LINE and text[first:last].isupper()
        if last - first >= shortest and (is_inside or not _WORDS.fullmatch(text, first, last)):
            lines.append((first, last))
            edge = last if is_forwards else first
    if lines:
        lines.sort()
        is_cut_off = is_forwards and end == len(data)
        lines += _last_line(text, runs, lines, is_closed=not is_forwards, is_cut_off=is_cut_off)
    return ((start + first, start + last) for first, last in lines)


def _last_line(
    text: bytes, runs: list[Span], lines: list[Span], *, is_closed: bool, is_cut_off: bool
) -> list[Span]:
    """Find the short line that ends a key. What also precedes a full line is only a prefix."""
    prefix = text[lines[-2][1] if len(lines) > 1 else 0 : lines[-1][0]]
    for first, last in runs:
        run = text[first:last]
        if not 0 < first - lines[-1][1] < _MAX_GAP or run in prefix or run.isdigit():
            continue
        if run.endswith((b"=", b"%3D")) or (is_closed and len(run) % 4 == 0):
            return [(first, last)]
        if is_cut_off and last == len(text) and not _WORDS.fullmatch(run):
            return [(first, last)]
    return []


def _without_diff_sign(run: re.Match[bytes]) -> Span:
    return run.start() + (run[0].startswith(b"+") and len(run[0]) % 4 == 1), run.end()
