"""The credentials that one client's servers have shown, so that they are known when bare."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from threading import Lock
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

from cachetools import LRUCache

from mcp_gateway.rules.secrets import effort
from mcp_gateway.rules.secrets.automata import compile_once, literal
from mcp_gateway.rules.secrets.masks import TAG_DIGITS
from mcp_gateway.rules.secrets.tokens import is_plain_words

# Of all spellings together: about a thousand credentials of the usual length.
CAPACITY_BYTES = 48 << 10
_LONGEST = 4096
# A shorter value, or a word, also stands in text that has nothing to do with it.
_SHORTEST = 8
_SHORTEST_WORDS = 16
# New values are looked for one by one, until that has cost about as much as compiling them in.
# Costs are in bytes searched.
_LEAST_COST_OF_COMPILING = 8 << 20
_COST_OF_COMPILING_A_BYTE = 2048
_COST_OF_A_STEP = 256

_to_json = json.JSONEncoder(ensure_ascii=False).encode


class FoundValues:
    """Held in memory only. The key is secret, so a tag says nothing about its value."""

    def __init__(self, *, tags: bool = True, key: bytes | None = None) -> None:
        # Whether a tag is of any use: it is not where nothing turns it back.
        self.tags = tags
        self._key = key or os.urandom(32)
        self._lock = Lock()
        self._by_spelling: LRUCache[bytes, bytes] = LRUCache(CAPACITY_BYTES, getsizeof=len)
        self._automaton: Any = None
        # The spellings that the automaton lacks, by their first bytes.
        self._uncompiled: dict[bytes, list[bytes]] = {}
        self._uncompiled_bytes = 0
        self._searched = 0
        # How many values it has ever learned.
        self.count = 0

    def tag(self, value: bytes) -> str:
        return hashlib.blake2b(value, key=self._key, digest_size=TAG_DIGITS // 2).hexdigest()

    def learn(self, values: Sequence[bytes]) -> None:
        for value in effort.checked(_last_of(values)):
            with self._lock:
                if self._by_spelling.get(value) is None:
                    self._add(value)

    def bare_in(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Each span that spells a value, and the value."""
        with self._lock:
            uncompiled = self._left_to_look_for(data) if self._uncompiled else []
            automaton = self._automaton
        matches = effort.checked(automaton.finditer(data)) if automaton else ()
        spans = [match.span() for match in matches]
        for spelling in uncompiled:
            start = data.find(spelling)
            while start != -1:
                spans.append((start, start + len(spelling)))
                start = data.find(spelling, start + len(spelling))
        for start, end in effort.checked(spans):
            with self._lock:
                value = self._by_spelling.get(data[start:end], data[start:end])
            yield start, end, value

    def _add(self, value: bytes) -> None:
        for spelling in _spellings(value):
            self._by_spelling[spelling] = value
            self._uncompiled.setdefault(spelling[:_SHORTEST], []).append(spelling)
            self._uncompiled_bytes += len(spelling)
        self.count += 1

    def _left_to_look_for(self, data: bytes) -> list[bytes]:
        """The spellings that the data may hold and the automaton, which this may renew, lacks."""
        cost = _COST_OF_A_STEP + len(data)
        heads: Iterable[bytes] = self._uncompiled
        # Each field of a table of credentials is short, and adds one more to look for.
        if len(data) < min(len(self._uncompiled) * 2, _LONGEST):
            self._searched += len(data) * _COST_OF_A_STEP
            own = {data[at : at + _SHORTEST] for at in range(len(data) - _SHORTEST + 1)}
            heads = self._uncompiled.keys() & own
        spellings = [spelling for head in heads for spelling in self._uncompiled[head]]
        self._searched += len(spellings) * cost
        if not self._is_worth_compiling():
            return spellings
        # RE2 merges the beginnings that neighbours share, which makes its states far smaller.
        self._automaton = compile_once(map(literal, sorted(self._by_spelling)))
        self._uncompiled, self._uncompiled_bytes, self._searched = {}, 0, 0
        return []

    def _is_worth_compiling(self) -> bool:
        if self._searched <= _LEAST_COST_OF_COMPILING:
            return False
        if self._uncompiled_bytes > CAPACITY_BYTES:  # Only compiling lets go of the old ones.
            return True
        return self._searched > self._by_spelling.currsize * _COST_OF_COMPILING_A_BYTE


def _last_of(values: Sequence[bytes]) -> list[bytes]:
    """Those that are worth learning, without the ones that later ones are sure to push out."""
    last, seen, room = [], set(), 4 * CAPACITY_BYTES
    for value in effort.checked(reversed(values)):
        if value in seen:
            last.append(value)
        elif _is_distinctive(value):
            last.append(value)
            seen.add(value)
            room -= len(value)
        if room < 0:
            break
    return last[::-1]


def _is_distinctive(value: bytes) -> bool:
    if not _SHORTEST <= len(value) <= _LONGEST:
        return False
    is_words = value.replace(b"_", b"").replace(b"-", b"").isalpha()
    return len(value) >= _SHORTEST_WORDS or not (is_words and is_plain_words(value.decode()))


def _spellings(value: bytes) -> set[bytes]:
    """As it is, in a JSON string, and on the way into or out of a URL."""
    if value.isalnum():
        return {value}
    in_json = _to_json(value.decode(errors="replace"))[1:-1].encode()
    in_url = quote_from_bytes(value, safe="").encode()
    spellings = {value, in_json, in_url, unquote_to_bytes(value)}
    return {each for each in spellings if len(each) >= _SHORTEST}
