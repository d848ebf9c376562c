"""Compiles searches over bytes that take time linear in the input, whatever it holds."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import re2

from mcp_gateway.system import memory

# RE2 takes this only as it needs it; when it runs out, matching gets slower but stays linear.
_MAX_AUTOMATON_BYTES = 256 << 20
# Compiling takes some 80 bytes of memory for each of a pattern's, and the heap would keep them.
_MIN_SIZE_TO_FREE_HEAP = 200_000
# RE2 releases the GIL, so large data is searched in two halves at once. They overlap by far more
# than any rule reads round a value.
_MIN_BYTES_FOR_TWO_CORES = 1 << 19
_OVERLAP_BYTES = 1 << 15
# A `StringSet` holds the GIL, so it searches this much at a time.
_STRETCH_BYTES = 1 << 18
# Building a DFA pays once this many bytes have been searched for each byte of the strings.
_MIN_SEARCHED_FOR_A_DFA = 512
# ahocorasick-rs has no wheel for later Pythons, where RE2 does its work, more slowly.
_HAS_AHO_CORASICK = sys.version_info < (3, 15)
_TOO_MANY_SECRETS = "there are too many secrets, or they are too long, to search for"


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.longest_match = True
    options.never_capture = True
    options.max_mem = _MAX_AUTOMATON_BYTES
    options.log_errors = False  # RE2 would print the pattern, which spells out the secrets.
    return options


class PatternSet:
    """Tells in one pass which of several families of patterns match anywhere in a text."""

    def __init__(self, families: Mapping[str, Iterable[str]]) -> None:
        self._names: list[str] = []
        self._set = re2.Set.SearchSet(_options())
        size = 0
        try:
            for name, patterns in families.items():
                for pattern in patterns:
                    self._set.Add(pattern.encode())
                    self._names.append(name)
                    size += len(pattern)
            # RE2 reports a failure as no match at all, so one pattern matches every text's end.
            self._end = [self._set.Add(rb"\z")]
            self._set.Compile()
        except re2.error:
            raise ValueError(_TOO_MANY_SECRETS) from None
        if size > _MIN_SIZE_TO_FREE_HEAP:
            memory.release_unused()

    def matching(self, data: bytes) -> Collection[str]:
        """Return the names of the families that match."""
        if len(data) < _MIN_BYTES_FOR_TWO_CORES:
            return self._matching(data)
        from concurrent.futures import ThreadPoolExecutor

        view, middle = memoryview(data), len(data) // 2
        with ThreadPoolExecutor(1) as other_core:
            second_half = other_core.submit(self._matching, view[middle:])
            return {*self._matching(view[: middle + _OVERLAP_BYTES]), *second_half.result()}

    def _matching(self, data: bytes | memoryview) -> Collection[str]:
        matched = self._set.Match(data)
        if matched == self._end:
            return ()
        if not matched:
            return set(self._names)
        return {self._names[index] for index in matched if index < len(self._names)}


class StringSet:
    """Finds any of some fixed strings.

    Unlike RE2, it compiles a thousand in milliseconds, and needs no call for each match.
    """

    def __init__(self, strings: Collection[bytes]) -> None:
        self._strings = list(strings)
        self._overlap = max(map(len, strings))
        self._bytes_until_dfa = sum(map(len, strings)) * _MIN_SEARCHED_FOR_A_DFA
        self._automaton = self._compile()

    def _compile(self) -> Any:
        """Build an NFA, or later a DFA, which is three times as fast but far larger."""
        if not _HAS_AHO_CORASICK:
            return compile_any(map(literal, self._strings))
        from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

        kind = Implementation.ContiguousNFA if self._bytes_until_dfa > 0 else Implementation.DFA
        return BytesAhoCorasick(self._strings, MatchKind.LeftmostLongest, kind)

    def spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Yield the longest match from each place, without overlaps."""
        if not _HAS_AHO_CORASICK:
            yield from (found.span() for found in self._automaton.finditer(data))
            return
        if self._bytes_until_dfa > 0:
            self._bytes_until_dfa -= len(data)
            if self._bytes_until_dfa <= 0:
                self._automaton = self._compile()
        offset = 0
        while offset < len(data):
            done = _STRETCH_BYTES
            stretch = data[offset : offset + _STRETCH_BYTES + self._overlap]
            for _, start, end in self._automaton.find_matches_as_indexes(stretch):
                if start < _STRETCH_BYTES:
                    yield offset + start, offset + end
                    if end > done:
                        done = end
            offset += done


def compile_any(alternatives: Iterable[str]) -> Any:
    """Compile an RE2 automaton that finds the longest match of any of the patterns."""
    try:
        return re2.compile("|".join(alternatives).encode(), _options())
    except re2.error:
        raise ValueError(_TOO_MANY_SECRETS) from None


def literal(data: bytes) -> str:
    """Return a pattern that matches just these bytes."""
    return "".join(f"\\x{byte:02x}" for byte in data)
