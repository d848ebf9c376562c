"""Defines the store for small values that a client is remembered by, each for a limited time.

Keys may be made of what a server sent, so a store that outlasts the process keeps only their keyed
hashes. Every method may raise GatewayError.
"""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Protocol

from cachetools import TLRUCache

Clock = Callable[[], float]

CAPACITY = 1 << 16


class Store(Protocol):
    """What every store does. Each method is one step, whoever else uses the store."""

    async def get(self, keys: Collection[str]) -> dict[str, bytes]:
        """Fetch the values of those keys that have one."""

    async def put(self, entries: Mapping[str, bytes], seconds: float) -> None:
        """Store the entries. Others may be dropped before their time, to make room."""

    async def count(self, key: str, seconds: float) -> int:
        """Add one to a count, which starts again `seconds` after its first, and return it."""


class MemoryStore:
    """A store for one process."""

    def __init__(self, capacity: int = CAPACITY, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._entries: TLRUCache[str, tuple[bytes, float]] = TLRUCache(
            capacity, lambda _key, entry, _now: entry[1], clock
        )

    async def get(self, keys: Collection[str]) -> dict[str, bytes]:
        return {key: entry[0] for key in keys if (entry := self._entries.get(key))}

    async def put(self, entries: Mapping[str, bytes], seconds: float) -> None:
        expires = self._clock() + seconds
        self._entries.update({key: (value, expires) for key, value in entries.items()})

    async def count(self, key: str, seconds: float) -> int:
        so_far, expires = self._entries.get(key) or (b"0", self._clock() + seconds)
        self._entries[key] = b"%d" % (int(so_far) + 1), expires
        return int(so_far) + 1
