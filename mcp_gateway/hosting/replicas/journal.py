"""Shares between replicas the credentials that a client was shown, and their places.

Each replica appends what it learns to one encrypted stream, and applies all of that stream in
order. So they agree on which read of a file is the latest.
"""

from collections import deque
from contextlib import suppress

import anyio
import msgspec

from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.logs import log
from mcp_gateway.engine.secrets.found.memory import FoundValues
from mcp_gateway.engine.write_back.memory import Event, MaskMemory
from mcp_gateway.hosting.replicas.valkey import PREFIX, Valkey

CAPACITY = 8 << 20
_KEPT_SECONDS = 24 * 3600
# The number is the version of the entries' format.
_KIND = "masks-1"
_BATCH_SIZE = 64

# KEYS: the stream and its size. ARGV: the entry, the capacity and the lifetime.
_APPEND = """
local function time_of(id) return tonumber(string.match(id, '%d+')) end
local size = redis.call('INCRBY', KEYS[2], #ARGV[1])
local expired = time_of(redis.call('XADD', KEYS[1], '*', 'e', ARGV[1])) - ARGV[3]
while true do
  local oldest = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
  if not oldest then size = 0 break end
  if size <= tonumber(ARGV[2]) and time_of(oldest[1]) > expired then break end
  redis.call('XDEL', KEYS[1], oldest[1])
  size = size - #oldest[2][2]
end
redis.call('SET', KEYS[2], size, 'PX', ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
"""


class _Entry(msgspec.Struct):
    """What a replica learned from one call."""

    events: list[Event]
    # Each found value, and whether it was restored for a tool.
    values: list[tuple[bytes, bool]]


class Journal:
    """Keeps one client's `masks` and `found` in step with those on the other replicas."""

    def __init__(self, valkey: Valkey, owner: str) -> None:
        self._valkey = valkey
        self._keys = valkey.keys.of(_KIND, owner)
        self._name = f"{PREFIX}{_KIND}:{self._keys.tag('stream')}"
        # Applied here, but not yet in the stream. Other threads add to them.
        self._events: deque[Event] = deque()
        self._values: deque[tuple[bytes, bool]] = deque()
        self.masks = MaskMemory(self._events.append)
        self.found = FoundValues(lambda *learned: self._values.append(learned))
        self._lock = anyio.Lock()
        self._last_id = "0"
        self._version: object = None

    @property
    def is_behind(self) -> bool:
        """Whether a replica may have appended something since the last `catch_up`."""
        return self._version is not self._valkey.changes.version(self._name)

    async def save(self) -> None:
        """Append what is new. The tool has run, so its result goes out even if this fails."""
        if not (self._events or self._values or self._lock.locked()):
            return
        async with self._lock:
            try:
                await self._append()
            except GatewayError as error:
                log.warning("%s Only this replica can restore some masks that it showed.", error)

    async def catch_up(self) -> None:
        """Apply what has been appended since the last time. Raises UnavailableError."""
        async with self._lock:
            version = self._valkey.changes.version(self._name)
            while batch := await self._valkey.send(
                "XRANGE", self._name, f"({self._last_id}", "+", "COUNT", _BATCH_SIZE
            ):
                await anyio.to_thread.run_sync(self._apply, [each[b"e"] for _, each in batch])
                self._last_id = batch[-1][0].decode()
                if len(batch) < _BATCH_SIZE:
                    break
            self._version = version

    async def _append(self) -> None:
        """Append the waiting events and values to the stream, and tell the other replicas."""
        events = [self._events.popleft() for _ in range(len(self._events))]
        values = [self._values.popleft() for _ in range(len(self._values))]
        # Apart, so that a reading which is too large to share does not cost the values.
        entries = [_Entry([], values)] if values else []
        entries += (_Entry([each], []) for each in events)
        terms = CAPACITY, _KEPT_SECONDS * 1000
        for entry in entries:
            sealed = self._keys.seal(_KIND, msgspec.msgpack.encode(entry))
            if len(sealed) <= CAPACITY // 2:
                keys = self._name, f"{self._name}:size"
                await self._valkey.send_or_queue("EVAL", _APPEND, 2, *keys, sealed, *terms)
        if entries:
            await self._valkey.announce(self._name)

    def _apply(self, batch: list[bytes]) -> None:
        entries = []
        for sealed in batch:
            with suppress(msgspec.DecodeError):
                data = self._keys.open(_KIND, sealed) or b""
                entries.append(msgspec.msgpack.decode(data, type=_Entry))
        for value, is_restored in (each for entry in entries for each in entry.values):
            self.found.adopt(value, is_restored=is_restored)
        with self.masks.lock:
            # What is still to be appended is later than all of these.
            for event in [*(each for entry in entries for each in entry.events), *self._events]:
                self.masks.apply(event)
