"""Masking the secrets in what a reader extracted, before it is formatted or cut.

A document breaks lines where it likes, even inside a secret. So the text is searched as one piece,
and then again with its lines joined in each way that could undo a break.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from operator import add

from msgspec import msgpack

from mcp_gateway.documents.batches import OVERLAP
from mcp_gateway.documents.jobs import Block
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER, Redactor
from mcp_gateway.rules.secrets.spans import Span, merged

# What typesetting puts inside a word, unseen.
_TYPESETTING = {"\xad": "", "\u200b": "", "\u2060": "", "\ufeff": "", "\u2011": "-", "\xa0": " "}
_TYPESETTING |= {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\r\n": "\n", "\r": "\n"}
_TYPESET = re.compile("|".join(_TYPESETTING))

_BREAK = rb"(?<! ) *+\n[ \n]*+"
# Each gap, and what may have stood there. A reader writes ^ and ~~ for formatting.
_REJOINS = [
    (re.compile(_BREAK + rb"|\^|~~"), b""),
    (re.compile(_BREAK), b" "),
    (re.compile(rb"-?" + _BREAK), b""),
]
_LAST_WORD = re.compile(rb"(?<!\S)\S++(?= *\n)")
_NEXT_WORD = re.compile(rb" *\n[ \n]*+(\S++)")
_PLAIN_WORDS = re.compile(rb"(?:(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,4})(?:[_.-]|\Z))*+")
_MOST_LINES = 12
_SHORTEST_TOKEN = 20


class Masking:
    """Masks one file's text a batch at a time, and remembers what it found."""

    def __init__(self, redactor: Redactor, check: Callable[[], object]) -> None:
        self._redactor = redactor
        self._check = check
        self.has_found = False
        # Those that hold a secret.
        self.pages: set[int] = set()

    def blocks(self, batches: list[bytes], *, is_typeset: bool = True) -> Iterator[Block]:
        """The blocks, masked. It empties `batches` as it goes, to free their memory.

        Text that is not typeset has the author's own lines, which must stay as they are.
        """
        before = b""
        batches.reverse()
        coming = _Batch(batches.pop(), is_typeset) if batches else None
        while batch := coming:
            self._check()
            coming = _Batch(batches.pop(), is_typeset) if batches else None
            # A secret may begin in one batch and end in the next.
            window = before + batch.whole + (coming.whole[:OVERLAP] if coming else b"")
            spans = self._redactor.spans(window)
            if is_typeset:
                spans += [*_known(window, self._redactor), *_tokens(window, self._redactor)]
            if spans:
                shift = len(before)
                self._apply(batch, [(start - shift, end - shift) for start, end in merged(spans)])
            self._mask_labels(batch.blocks)
            before = batch.whole[-OVERLAP:]
            yield from batch.blocks

    def search(self, unshown: list[bytes]) -> None:
        for piece in unshown:
            self._check()
            self.has_found = self.has_found or bool(self._redactor.spans(piece))

    def _apply(self, batch: "_Batch", spans: list[Span]) -> None:
        masked = _applied(batch.pieces, batch.gaps, spans)
        for block in batch.blocks:
            before = block.text, block.rows
            block.text = next(masked)
            block.rows = [[next(masked) for _ in row] for row in block.rows]
            if before != (block.text, block.rows):
                self._note(block)

    def _mask_labels(self, blocks: list[Block]) -> None:
        """A list's numbering can hold any text."""
        for block in blocks:
            if (label := self._redactor.text(block.label)) != block.label:
                block.label = label
                self._note(block)

    def _note(self, block: Block) -> None:
        self.has_found = True
        if block.page:
            self.pages.add(block.page)


class _Batch:
    """Some blocks, and their text as one piece."""

    def __init__(self, encoded: bytes, is_typeset: bool) -> None:
        self.blocks = msgpack.decode(encoded, type=list[Block])
        # Each text and cell, and what stands before it in `whole`.
        self.pieces: list[str] = []
        self.gaps: list[str] = []
        for block in self.blocks:
            if is_typeset:
                block.text = _plain(block.text)
            self.pieces.append(block.text)
            self.gaps.append("" if block.continues else "\n")
            for row in filter(None, block.rows):
                row[:] = map(_plain, row)
                self.pieces += row
                # A tab keeps one cell from being joined to the next.
                self.gaps += ["\n\t", *"\t" * (len(row) - 1)]
        self.whole = "".join(map(add, self.gaps, self.pieces)).encode()


def _plain(text: str) -> str:
    return _TYPESET.sub(lambda found: _TYPESETTING[found[0]], text)


def _known(whole: bytes, redactor: Redactor) -> Iterator[Span]:
    """Known values that span a gap."""
    for gap, glue in _REJOINS:
        # With a function, unlike a string, the event loop's thread gets to run between matches.
        joined = gap.sub(partial(_constant, glue), whole)
        if not redactor.holds_known_value(joined):
            continue
        # From each of these places in `joined`, the place in `whole` is further on by its shift.
        places, shifts = [0], [0]
        for found in gap.finditer(whole):
            shifts.append(shifts[-1] + len(found[0]) - len(glue))
            places.append(found.end() - shifts[-1])
        for start, end in redactor.spans(joined):
            if redactor.holds_known_value(joined[start:end]):
                first, last = (shifts[bisect_right(places, at) - 1] for at in (start, end - 1))
                yield start + first, end + last


def _constant(glue: bytes, _gap: re.Match[bytes]) -> bytes:
    return glue


def _tokens(whole: bytes, redactor: Redactor) -> Iterator[Span]:
    """Vendors' tokens that go on from the end of a line.

    Most have no fixed length, so a whole one would swallow the first word of the next line.
    """
    for head in _LAST_WORD.finditer(whole):
        words = [head.span()]
        while len(words) < _MOST_LINES and (word := _NEXT_WORD.match(whole, words[-1][1])):
            words.append(word.span(1))
        joined = b"".join(whole[start:end] for start, end in words)
        if len(words) == 1 or len(joined) < _SHORTEST_TOKEN:
            continue
        offsets = [0, *accumulate(end - start for start, end in words)]
        for start, end in redactor.spans(joined):
            if start >= offsets[1]:
                continue
            reach = 0
            for at, (word_start, _) in enumerate(words):
                offset, stop = offsets[at], min(end, offsets[at + 1])
                is_whole = any(found == start for found, _ in redactor.spans(joined[:offset]))
                if stop <= offset or (is_whole and _PLAIN_WORDS.fullmatch(joined, offset, stop)):
                    break
                reach = word_start + stop - offset
            yield head.start() + start, reach


def _applied(pieces: list[str], gaps: list[str], spans: list[Span]) -> Iterator[str]:
    """Each piece, with whatever part of a span lies in it masked."""
    pending = spans[::-1]
    offset = 0
    for gap, piece in zip(gaps, pieces, strict=True):
        offset += len(gap)
        data, done = piece.encode(), 0
        kept: list[bytes] = []
        while data and pending and pending[-1][0] < offset + len(data):
            start, end = pending[-1][0] - offset, pending[-1][1] - offset
            if end > 0:
                kept += (data[done : max(start, 0)], PLACEHOLDER.encode())
                done = end
            if end > len(data):
                break
            pending.pop()
        yield b"".join([*kept, data[done:]]).decode(errors="replace")
        offset += len(data)
