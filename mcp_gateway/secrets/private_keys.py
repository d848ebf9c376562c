"""Finding the lines of a private key, working outwards from either marker.

Keys arrive cut off, in diffs, with line numbers, inside JSON strings and flattened to one line.
Only the key's own characters are reported, so markers and prefixes stay readable.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

MARKER = r"(?:BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

Span = tuple[int, int]

_MARKER = re.compile(MARKER.encode())
_LINE_BREAK = re.compile(rb"\r?\n|(?:\\{1,4}r)?\\{1,4}n(?:[\"'`][ +,]{0,8}\r?\n)?")
_FLATTENED = re.compile(rb"(?<! ) ++(?=[A-Za-z0-9+/]{40})|(?<=[A-Za-z0-9+/]{40}) +")
_HEADER = re.compile(rb"\b(?:Proc-Type|DEK-Info|Version|Comment):")
_KEY_CHARACTERS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
# What source code and JSON put after a line, and the dashes of an END marker on the same line.
_AFTER_KEY = re.compile(rb"(?:[\"'`]\s*\+)?[\s\"'`,;\\)-]*\Z")
# Diff signs, quotes, line numbers, and grep's file name.
_BEFORE_KEY = re.compile(rb"(?>\S{1,200}?(?:[:-]\d+[:-]|\.\w{1,8}:))?[\W\d]*+")
_NOT_A_KEY = re.compile(rb"[0-9a-f]+|[A-Z]+|(?:[A-Z]?[a-z]++){1,8}+|[+/=]+")
_MAX_KEY_BYTES = 32 * 1024
_MAX_TRAILER = 16
_FULL_LINE = 16


def key_line_spans(data: bytes) -> Iterator[Span]:
    markers = list(_MARKER.finditer(data))
    for before, after in pairwise([None, *markers, None]):
        opens = before is not None and before[0].startswith(b"BEGIN")
        closes = after is not None and after[0].startswith(b"END")
        start, end = before.end() if before else 0, after.start() if after else len(data)
        found: set[Span] = set()
        if opens:
            lines = _lines(data, start, min(end, start + _MAX_KEY_BYTES))
            found.update(_leading_key_lines(data, lines))
        if closes:
            lines = _lines(data, max(start, end - _MAX_KEY_BYTES), end)
            found.update(_leading_key_lines(data, lines[::-1], backwards=True))
        yield from sorted(found)


def _lines(data: bytes, start: int, end: int) -> list[Span]:
    breaks = list(_LINE_BREAK.finditer(data, start, end))
    if len(breaks) < 2:
        breaks = sorted([*breaks, *_FLATTENED.finditer(data, start, end)], key=re.Match.start)
    edges = [start, *(edge for each in breaks for edge in each.span()), end]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _leading_key_lines(data: bytes, lines: list[Span], backwards: bool = False) -> list[Span]:
    """The key at the start of `lines`: full lines, and the short one that ends it."""
    found: list[Span] = []
    has_full_line = False
    for number, (start, end) in enumerate(lines):
        line = data[start:end]
        span = _key_in_line(line)
        key = line[span[0] : span[1]] if span else b""
        if not has_full_line and (
            _HEADER.search(line) or (_BEFORE_KEY.fullmatch(line) and len(key) < _FULL_LINE)
        ):
            continue
        if span is None:
            if number == 0:  # The rest of the marker's own line.
                continue
            break
        if len(key) >= _FULL_LINE and (has_full_line or not _NOT_A_KEY.fullmatch(key)):
            has_full_line = True
        elif has_full_line:
            is_cut_off = end == len(data) or start == 0
            if key.endswith(b"=") or (is_cut_off and not _NOT_A_KEY.fullmatch(key)):
                found.append((start + span[0], start + span[1]))
            break
        elif not backwards or len(found) == 2:  # PGP has a checksum after the short line.
            break
        found.append((start + span[0], start + span[1]))
    return found if has_full_line else []


def _key_in_line(line: bytes) -> Span | None:
    line = line.rstrip()
    trailer = _AFTER_KEY.search(line, max(len(line) - _MAX_TRAILER, 0))
    end = trailer.start() if trailer else len(line)
    start = len(line[:end].replace(b"\\/", b"//").rstrip(_KEY_CHARACTERS))
    if start == 0 and line.startswith(b"+") and end % 4 != 0:  # A diff's sign.
        start = 1
    return (start, end) if start < end and _BEFORE_KEY.fullmatch(line, 0, start) else None
