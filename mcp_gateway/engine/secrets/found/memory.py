"""The credentials that one client's servers have shown, so that they are known when bare."""

import json
from collections.abc import Callable, Iterable, Sequence
from threading import Lock
from typing import Any, NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from cachetools import LRUCache

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.automata import compile_once, literal
from mcp_gateway.engine.secrets.found import spreading
from mcp_gateway.engine.secrets.found.spreading import LONGEST
from mcp_gateway.engine.secrets.spans import Span

# Of all spellings together: about a thousand credentials of the usual length.
CAPACITY_BYTES = 48 << 10
# No shorter value is ever found.
SHORTEST = _HEAD = 6
_MAX_NAMES = 256
# New values are looked for one by one, until that has cost about as much as compiling them in.
# Costs are in bytes searched.
_LEAST_COST_OF_COMPILING = 8 << 20
_COST_OF_COMPILING_A_BYTE = 2048
_COST_OF_A_STEP = 256

_to_json = json.JSONEncoder(ensure_ascii=False).encode


class _Value(NamedTuple):
    """A remembered credential."""

    value: bytes
    # Whether it stops spreading if it turns up under an ordinary name.
    may_be_a_name: bool


class FoundValues:
    """Remembers values in memory, and finds them again. `on_learn` is told of each new one."""

    def __init__(self, on_learn: Callable[[bytes, bool], None] | None = None) -> None:
        self._on_learn = on_learn
        self._lock = Lock()
        self._by_spelling: LRUCache[bytes, _Value] = LRUCache(
            CAPACITY_BYTES, getsizeof=lambda each: len(each.value)
        )
        self._names: LRUCache[bytes, None] = LRUCache(_MAX_NAMES)
        self._automaton: Any = None
        # The spellings that the automaton lacks, by their first bytes.
        self._uncompiled: dict[bytes, list[bytes]] = {}
        self._uncompiled_bytes = 0
        self._searched = 0
        # How many values it has ever learned.
        self.count = 0

    def learn(self, values: Sequence[bytes]) -> None:
        """Remember those of the values that spread."""
        for value in effort.checked(_last_of(values)):
            if self.adopt(value, is_restored=False) and self._on_learn is not None:
                self._on_learn(value, False)

    def learn_restored(self, value: bytes) -> None:
        """Remember a value whatever it looks like, since the tool that got it may echo it."""
        is_new = SHORTEST <= len(value) <= LONGEST and self.adopt(value, is_restored=True)
        if is_new and self._on_learn is not None:
            self._on_learn(value, True)

    def adopt(self, value: bytes, *, is_restored: bool) -> bool:
        """Remember a value without telling `on_learn`. Return whether that changed anything."""
        with self._lock:
            known = self._by_spelling.get(value)
            if not is_restored and (known is not None or value in self._names):
                return False
            entry = _Value(value, not is_restored and spreading.may_be_a_name(value))
            if entry == known:
                return False
            self._names.pop(value, None)
            for spelling in _spellings(value):
                self._by_spelling[spelling] = entry
                self._uncompiled.setdefault(spelling[:_HEAD], []).append(spelling)
                self._uncompiled_bytes += len(spelling)
            self.count += 1
            return True

    def bare_in(self, data: bytes, field: str = "") -> list[Span]:
        """Find each span that spells a value. `field` names the JSON field that holds the data."""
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
        if not spans:
            return spans
        for start, end in effort.checked(spans):
            with self._lock:
                entry = self._by_spelling.get(data[start:end])
                is_doubtful = entry is not None and entry.may_be_a_name
                if is_doubtful and spreading.has_ordinary_name(data, start, end, field):
                    self._names[data[start:end]] = None
        return [(start, end) for start, end in spans if data[start:end] not in self._names]

    def _left_to_look_for(self, data: bytes) -> list[bytes]:
        """The spellings that the data may hold and the automaton, which this may renew, lacks."""
        cost = _COST_OF_A_STEP + len(data)
        heads: Iterable[bytes] = self._uncompiled
        # Each field of a table of credentials is short, and adds one more to look for.
        if len(data) < min(len(self._uncompiled) * 2, LONGEST):
            self._searched += len(data) * _COST_OF_A_STEP
            own = {data[at : at + _HEAD] for at in range(len(data) - _HEAD + 1)}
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
        elif spreading.spreads(value):
            last.append(value)
            seen.add(value)
            room -= len(value)
        if room < 0:
            break
    return last[::-1]


def _spellings(value: bytes) -> set[bytes]:
    """As it is, in a JSON string, and on the way into or out of a URL."""
    if value.isalnum():
        return {value}
    in_json = _to_json(value.decode(errors="replace"))[1:-1].encode()
    in_url = quote_from_bytes(value, safe="").encode()
    spellings = {value, in_json, in_url, unquote_to_bytes(value)}
    return {each for each in spellings if len(each) >= min(len(value), spreading.SHORTEST)}
