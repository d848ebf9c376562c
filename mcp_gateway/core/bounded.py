"""Provides a table that a peer can add to for ever without exhausting memory."""

from collections.abc import Iterator
from operator import itemgetter
from threading import Lock
from typing import Generic, TypeVar

from cachetools import LRUCache

K = TypeVar("K")
V = TypeVar("V")


class BoundedTable(Generic[K, V]):
    """Forgets the least recently used entries once their weights add up to over `capacity`.

    Unlike the cache inside it, it may be shared by threads, on which large messages are cleaned.
    """

    def __init__(self, capacity: int) -> None:
        self._lock = Lock()
        self._entries: LRUCache[K, tuple[V, int]] = LRUCache(capacity, getsizeof=itemgetter(1))

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[K]:
        with self._lock:
            return iter(list(self._entries))

    def get(self, key: K) -> V | None:
        with self._lock:
            entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def put(self, key: K, value: V, weight: int = 1) -> None:
        """Store a value, unless it outweighs the whole table."""
        with self._lock:
            self._entries.pop(key, None)
            if weight <= self._entries.maxsize:
                self._entries[key] = value, weight
