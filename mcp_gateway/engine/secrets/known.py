"""Finds values that are known in advance: whole, in any spelling, or cut short."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, takewhile
from operator import eq
from typing import Any

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import effort, spellings
from mcp_gateway.engine.secrets.automata import PatternSet, compile_any
from mcp_gateway.engine.secrets.masks import Mask, is_inside_mask
from mcp_gateway.engine.secrets.randomness import is_plain_words
from mcp_gateway.engine.secrets.spans import Span

# Less of a value than this gives little away, and turns up in other text.
_MIN_PART = 10
_MIN_BEGINNING = 6
_MIN_END = 4
_ELLIPSIS = lazy.regex(rb"\.\.\.++|\xe2\x80\xa6")
# Each character of a value takes some 30 KB to compile, and RE2 refuses a few thousand at once.
_MAX_BATCH_CHARACTERS = 1024
# RE2 gives up on the pattern of a value twice as long, so a longer one is searched for in pieces.
_MAX_PIECE_CHARACTERS = 4096


class _ValueBatch:
    """As many values as are compiled together, when a text may hold one of them."""

    def __init__(self) -> None:
        self.values: list[str] = []

    @cached_property
    def whole(self) -> Any:
        return compile_any(map(spellings.pattern, self.values))

    def spans(self, data: bytes) -> Iterator[Span]:
        """Yield the longest match of a value, or of most of one, from each place that has any."""
        position = 0
        while match := self._whole_or_most.search(data, position):
            effort.check()
            span = match.span()
            yield span
            position = span[0] + 1  # Another value may begin inside this one.

    @cached_property
    def _whole_or_most(self) -> Any:
        parts = [part for value in self.values for part in _telling_parts(value)]
        return compile_any([*map(spellings.pattern, self.values), *map(spellings.as_text, parts)])


class KnownValues:
    """A fixed set of values. Each automaton is compiled when it is first needed."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = tuple(dict.fromkeys(filter(None, values)))
        self._pieces = [*dict.fromkeys(chain.from_iterable(map(_pieces, self.values)))]

    @cached_property
    def cues(self) -> list[str]:
        """Short patterns, of which one matches wherever `find_masks` finds anything."""
        return _cues(self._pieces)

    def may_be_in(self, data: bytes) -> bool:
        """Tell quickly whether `find_masks` could find anything."""
        return bool(self._batches_for(data))

    def found_in(self, data: bytes) -> bool:
        """Tell whether the data holds a whole value."""
        return any(each.whole.search(data) for each in self._batches_for(data))

    def find_masks(self, data: bytes) -> Iterator[Mask]:
        """Yield a mask wherever a value stands, or most of one. They may overlap."""
        for whole in self._long_spellings:  # One mask over its pieces, which can be restored.
            start = -len(whole)
            while (start := data.find(whole, start + len(whole))) != -1:
                yield Mask(start, start + len(whole), "known")
        batches, covered = self._batches_for(data) if len(self._batches) > 1 else self._batches, 0
        for start, end in heapq.merge(*(each.spans(data) for each in batches), key=_longest_first):
            if end <= covered or is_inside_mask(data, start, end):
                continue
            covered = end
            is_plain = data[start:end] in self._plain_spellings
            if is_plain or any(each.whole.search(data, start, end) for each in batches):
                yield Mask(start, end, "known")
            else:
                yield Mask(*self._widen(data, start, end), "known", is_whole=False)
        for ellipsis in _ELLIPSIS.finditer(data):
            for value in effort.checked(self._plain_spellings):
                if span := _find_elided(value, data, *ellipsis.span()):
                    yield Mask(*span, "known", is_whole=False)

    def beginning_at_end(self, text: str) -> int:
        """Count the characters at the end of a text that are the beginning of a value."""
        longest = 0
        for value in self.values:
            start = text.rfind(value[:_MIN_BEGINNING], -len(value))
            if start != -1 and value.startswith(text[start:]):
                longest = max(longest, len(text) - start)
        return longest

    def _batches_for(self, data: bytes) -> list[_ValueBatch]:
        """List the batches that are worth compiling and running for this data."""
        if not self.values:
            return []
        return [self._batches[int(number)] for number in self._batch_cues.matching(data)]

    @cached_property
    def _batches(self) -> list[_ValueBatch]:
        batches, room = [], 0
        for value in sorted(self._pieces):  # Those that begin alike are cued together.
            if len(value) > room:
                batches.append(_ValueBatch())
                room = _MAX_BATCH_CHARACTERS
            batches[-1].values.append(value)
            room -= len(value)
        return batches

    @cached_property
    def _batch_cues(self) -> PatternSet:
        return PatternSet({str(at): _cues(batch.values) for at, batch in enumerate(self._batches)})

    @cached_property
    def _plain_spellings(self) -> frozenset[bytes]:
        return frozenset(map(spellings.utf8, self._pieces))

    @cached_property
    def _long_spellings(self) -> list[bytes]:
        return [spellings.utf8(each) for each in self.values if len(each) > _MAX_PIECE_CHARACTERS]

    @cached_property
    def _around_part(self) -> dict[bytes, tuple[bytes, bytes]]:
        """For each part, what stands before and after it in its value."""
        around = {}
        for value in self._pieces:
            for part in _telling_parts(value):
                before, middle, after = spellings.utf8(value).partition(spellings.utf8(part))
                around[middle] = before, after
        return around

    def _widen(self, data: bytes, start: int, end: int) -> Span:
        """Widen the match of a part by however much more of its value is there."""
        before, after = self._around_part.get(data[start:end], (b"", b""))
        start -= _common_prefix_length(
            before[::-1], data[max(start - len(before), 0) : start][::-1]
        )
        return start, end + _common_prefix_length(after, data[end : end + len(after)])


def _pieces(value: str) -> list[str]:
    """Cut a value into the fewest pieces that can be searched for, all about as long."""
    count = -(-len(value) // _MAX_PIECE_CHARACTERS)
    return [value[len(value) * at // count : len(value) * (at + 1) // count] for at in range(count)]


def _cues(values: Sequence[str]) -> list[str]:
    heads = dict.fromkeys(value[:_MIN_PART] for value in values)  # A vendor's are all alike.
    tails = [value[-_MIN_PART:] for value in values if len(value) > _MIN_PART]
    return [*map(spellings.pattern, heads), *map(spellings.as_text, tails)]


def _find_elided(value: bytes, data: bytes, start: int, end: int) -> Span | None:
    """Find most of a value on the two sides of an ellipsis, as a test runner prints it."""
    first = data.rfind(value[:_MIN_END], max(start - len(value), 0), start)
    last = data.find(value[-_MIN_END:], end, end + len(value))
    if first == -1 or last == -1:
        return None
    head, tail = data[first:start], data[end : last + _MIN_END]
    is_most = len(head + tail) > len(value) // 2 and max(len(head), len(tail)) >= _MIN_PART
    if is_most and value.startswith(head) and value.endswith(tail):
        return first, end + len(tail)
    return None


def _longest_first(span: Span) -> tuple[int, int]:
    return span[0], -span[1]


def _common_prefix_length(one: bytes, other: bytes) -> int:
    """Count the bytes for which the two begin alike."""
    return sum(takewhile(bool, map(eq, one, other)))


def _telling_parts(value: str) -> set[str]:
    """Return the shortest head and tail that count. Words also stand elsewhere, so need more."""
    half = max(len(value) // 2 + 1, _MIN_PART)
    most = max(len(value) * 3 // 4, _MIN_PART + 2)
    head = value[:most] if is_plain_words(value[:half]) else value[:half]
    tail = value[-most:] if is_plain_words(value[-half:]) else value[-half:]
    return {head, tail} - {value}
