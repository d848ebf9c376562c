"""The credentials that one client's servers have shown, so that they are known when bare."""

import hashlib
import json
import os
from collections.abc import Iterator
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
_BYTES_WORTH_COMPILING = 8 << 20
_BYTES_FOR_A_CALL = 256


class FoundValues:
    """Held in memory only. The key is secret, so a tag says nothing about its value."""

    def __init__(self, *, tags: bool = True, key: bytes | None = None) -> None:
        # Whether a tag is of any use: it is not where nothing turns it back.
        self.tags = tags
        self._key = key or os.urandom(32)
        self._lock = Lock()
        self._by_spelling: LRUCache[bytes, bytes] = LRUCache(CAPACITY_BYTES, getsizeof=len)
        self._automaton: Any = None
        self._uncompiled: list[bytes] = []
        self._searched = 0
        # How many values it has ever learned.
        self.count = 0

    def tag(self, value: bytes) -> str:
        return hashlib.blake2b(value, key=self._key, digest_size=TAG_DIGITS // 2).hexdigest()

    def learn(self, value: bytes) -> None:
        with self._lock:
            if self._by_spelling.get(value) is not None or not _is_distinctive(value):
                return
            for spelling in _spellings(value):
                self._by_spelling[spelling] = value
                self._uncompiled.append(spelling)
            self.count += 1

    def bare_in(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Each span that spells a value, and the value."""
        with self._lock:
            self._searched += len(self._uncompiled) * (len(data) + _BYTES_FOR_A_CALL)
            if self._searched > _BYTES_WORTH_COMPILING:
                self._automaton = compile_once(map(literal, self._by_spelling))
                self._uncompiled, self._searched = [], 0
            automaton, uncompiled = self._automaton, tuple(self._uncompiled)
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


def _is_distinctive(value: bytes) -> bool:
    if not _SHORTEST <= len(value) <= _LONGEST:
        return False
    is_words = value.replace(b"_", b"").replace(b"-", b"").isalpha()
    return len(value) >= _SHORTEST_WORDS or not (is_words and is_plain_words(value.decode()))


def _spellings(value: bytes) -> set[bytes]:
    """As it is, in a JSON string, and on the way into or out of a URL."""
    in_json = json.dumps(value.decode(errors="replace"), ensure_ascii=False)[1:-1].encode()
    in_url = quote_from_bytes(value, safe="").encode()
    spellings = {value, in_json, in_url, unquote_to_bytes(value)}
    return {each for each in spellings if len(each) >= _SHORTEST}
