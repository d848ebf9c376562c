"""The one store: small values that a client is remembered by, each for a limited time.

Keys may be made of what a server sent, so a store that outlasts the process keeps only their keyed
hashes. No caller puts a credential in a value. Every method may raise GatewayError.
"""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from anyio import to_thread
from cachetools import TLRUCache

from mcp_gateway.core.errors import GatewayError

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")
Clock = Callable[[], float]

CAPACITY = 1 << 16
# The version is in the name, so that gateways of different versions leave each other's file alone.
_FILE = "store-1.sqlite3"
_BUSY_SECONDS = 10
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS hash_key (id INTEGER PRIMARY KEY, value BLOB)",
    "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value, expires REAL) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires)",
)


class Store(Protocol):
    """What every store does. Each method is one step, whoever else uses the store."""

    async def get(self, keys: Collection[str]) -> dict[str, bytes]:
        """Those of the keys that have a value, and the values."""

    async def put(self, entries: Mapping[str, bytes], seconds: float) -> bool:
        """False if making room meant dropping entries before their time."""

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

    async def put(self, entries: Mapping[str, bytes], seconds: float) -> bool:
        wanted = len(self._entries) + sum(key not in self._entries for key in entries)
        expires = self._clock() + seconds
        self._entries.update({key: (value, expires) for key, value in entries.items()})
        return wanted <= self._entries.maxsize

    async def count(self, key: str, seconds: float) -> int:
        so_far, expires = self._entries.get(key) or (b"0", self._clock() + seconds)
        self._entries[key] = b"%d" % (int(so_far) + 1), expires
        return int(so_far) + 1


class FolderStore:
    """A store in the user's state folder, which all of the user's local gateways share."""

    def __init__(
        self, folder: Path | None = None, capacity: int = CAPACITY, clock: Clock = time.time
    ) -> None:
        from mcp_gateway.system.private import private_path

        self._path = (folder or private_path()) / _FILE
        self._capacity = capacity
        self._clock = clock

    async def get(self, keys: Collection[str]) -> dict[str, bytes]:
        if not os.path.exists(self._path):  # noqa: PTH110 - Path.exists can raise.
            return {}
        return await to_thread.run_sync(self._transact, lambda table: table.get(keys))

    async def put(self, entries: Mapping[str, bytes], seconds: float) -> bool:
        return await to_thread.run_sync(self._transact, lambda table: table.put(entries, seconds))

    async def count(self, key: str, seconds: float) -> int:
        return await to_thread.run_sync(self._transact, lambda table: table.count(key, seconds))

    def _transact(self, step: Callable[["_Table"], T]) -> T:
        """The file is open only meanwhile, so the user can delete it at any time."""
        import sqlite3

        from mcp_gateway.system.private import make_private_folder

        try:
            make_private_folder(self._path.parent)
            # Closing a second descriptor of the file would give up this process's locks on it.
            if not self._path.exists():
                self._path.touch(mode=0o600)
            with closing(sqlite3.connect(self._path, _BUSY_SECONDS)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                return step(_Table(database, self._capacity, self._clock()))
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise GatewayError(
                f"The gateway cannot use {self._path} ({cause}). Make it writable, or delete it."
            ) from None


class _Table:
    """A folder store's entries, during one transaction."""

    def __init__(self, database: "Connection", capacity: int, now: float) -> None:
        self._run = database.execute
        self._capacity = capacity
        self._now = now
        for statement in _SCHEMA:
            self._run(statement)
        self._run("INSERT OR IGNORE INTO hash_key VALUES (1, ?)", [os.urandom(32)])
        (self._key,) = self._run("SELECT value FROM hash_key").fetchone()
        self._run("DELETE FROM entries WHERE expires <= ?", [now])

    def get(self, keys: Collection[str]) -> dict[str, bytes]:
        return {key: row[0] for key in keys if (row := self._row(key))}

    def put(self, entries: Mapping[str, bytes], seconds: float) -> bool:
        for key, value in entries.items():
            row = self._hashed(key), value, self._now + seconds
            self._run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
        (size,) = self._run("SELECT count(*) FROM entries").fetchone()
        soonest = "SELECT key FROM entries ORDER BY expires LIMIT ?"
        self._run(f"DELETE FROM entries WHERE key IN ({soonest})", [max(size - self._capacity, 0)])
        return bool(size <= self._capacity)

    def count(self, key: str, seconds: float) -> int:
        so_far, expires = self._row(key) or (b"0", self._now + seconds)
        self.put({key: b"%d" % (int(so_far) + 1)}, expires - self._now)
        return int(so_far) + 1

    def _row(self, key: str) -> tuple[bytes, float] | None:
        rows = self._run("SELECT value, expires FROM entries WHERE key = ?", [self._hashed(key)])
        return next(rows, None)

    def _hashed(self, key: str) -> bytes:
        data = key.encode(errors="surrogatepass")
        return hashlib.blake2b(data, key=self._key, digest_size=16).digest()
