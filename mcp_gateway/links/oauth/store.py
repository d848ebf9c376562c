"""The SDK's store of logins, made to outlast a gateway that dies while it renews one.

The store is a private SQLite file. Each value has a format version and its own lock, so of several
gateways only one spends a refresh token, and the others wait for its result. That lock ends only
after more than a minute. So its holder also locks a file, which the system releases at its death.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from mcp.client.oauth import FileOAuthStore, StoreKey

from mcp_gateway.core.messages import field
from mcp_gateway.system.locks import try_lock

# The SDK's reason when a login was made with another client or issuer than the settings name.
LACKS_CLIENT = "settings_changed"


class LoginStore(FileOAuthStore):
    """Takes away a lock whose holder has died."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, encryption_key=None)
        self._folder = folder
        self._held: dict[str, BinaryIO] = {}

    async def get(self, key: StoreKey) -> str | None:
        value = await super().get(key)
        lock = _lock_in(key, value)
        if value is None or lock is None or not self._is_abandoned(lock):
            return value
        unlocked = json.dumps({**json.loads(value), "lock": None})
        await super().compare_and_set(key, value, unlocked, None)
        self._release(lock)
        return await super().get(key)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        old, new = _lock_in(key, expected), _lock_in(key, value)
        if new is not None and new != old:
            self._hold(new)
        is_set = await super().compare_and_set(key, expected, _shareable(key, value), ttl)
        ended = old if is_set else new
        if ended is not None and new != old:
            self._release(ended)
        return is_set

    def _hold(self, lock: str) -> None:
        if file := try_lock(self._path_of(lock)):
            self._held[lock] = file

    def _release(self, lock: str) -> None:
        if file := self._held.pop(lock, None):
            file.close()
        with suppress(OSError):
            self._path_of(lock).unlink()

    def _is_abandoned(self, lock: str) -> bool:
        """A lock with no file may be that of an older gateway, which is still at work."""
        path = self._path_of(lock)
        if not path.exists() or (file := try_lock(path)) is None:
            return False
        file.close()
        return True

    def _path_of(self, lock: str) -> Path:
        return self._folder / f"renewing-{lock}"


def _shareable(key: StoreKey, value: str | None) -> str | None:
    """A gateway that lacks the client's secret cannot renew. That must not stop one that has it."""
    if key.kind != "tokens" or value is None:
        return value
    state = json.loads(value)
    if field(state, "failure").get("reason") == LACKS_CLIENT:
        return json.dumps({**state, "failure": None})
    return value


def _lock_in(key: StoreKey, value: str | None) -> str | None:
    if key.kind != "tokens" or value is None:
        return None
    try:
        return str(json.loads(value)["lock"]["id"])
    except (ValueError, LookupError, TypeError):
        return None
