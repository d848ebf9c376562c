"""A table that a peer can add to for ever without exhausting memory."""

from collections import OrderedDict
from collections.abc import Iterator
from threading import RLock
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedTable(Generic[K, V]):
    """Forgets the least recently used entries once their weights add up to over `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._lock = RLock()  # Large messages are cleaned on other threads.
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[K]:
        with self._lock:
            return iter(list(self._entries))

    def get(self, key: K) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: K, value: V, weight: int = 1) -> None:
        with self._lock:
            self.discard(key)
            self._entries[key] = (value, weight)
            self._room -= weight
            while self._room < 0:
                self.discard(next(iter(self._entries)))

    def discard(self, key: K) -> None:
        with self._lock:
            if entry := self._entries.pop(key, None):
                self._room += entry[1]
