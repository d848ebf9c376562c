"""Shares small facts between replicas, for code that cannot wait for the store."""

from collections.abc import Iterable
from time import monotonic

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.logs import log
from mcp_gateway.hosting.replicas.store import ENTRY_OVERHEAD
from mcp_gateway.proxy.store import Store

CAPACITY = 8 << 20
# For as long as an agent's conversation is likely to be resumed.
_KEPT_SECONDS = 14 * 24 * 3600
# A value that keeps coming up is saved again this often, so that it does not expire.
_RENEW_SECONDS = 3600


class SharedTable:
    """A table in memory. `recall` fills it before a call, and `save` stores it afterwards."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # Each value, and when it is to be saved again.
        self._known: BoundedTable[str, tuple[str, float]] = BoundedTable(CAPACITY)
        self._unsaved: dict[str, str] = {}

    def get(self, name: str) -> str | None:
        entry = self._known.get(name)
        return None if entry is None else entry[0]

    def keep(self, name: str, value: str) -> None:
        """Set a value, for the next `save` to store."""
        entry, now = self._known.get(name), monotonic()
        is_saved = entry is not None and entry[0] == value and now < entry[1]
        if not is_saved and self._remember(name, value, now + _RENEW_SECONDS):
            self._unsaved[name] = value

    async def recall(self, names: Iterable[str]) -> None:
        """Fetch from the store those of the names that are not in memory."""
        unknown = {name for name in names if self._known.get(name) is None}
        for name, value in (await self._store.get(unknown)).items():
            self._remember(name, value.decode(errors="surrogatepass"), 0)

    async def save(self) -> None:
        """Store the new values. A failure is only logged."""
        if not self._unsaved:
            return
        # They stay unsaved meanwhile, so that another call which shows one waits for it too.
        saving = self._unsaved.copy()
        entries = {name: value.encode(errors="surrogatepass") for name, value in saving.items()}
        try:
            await self._store.put(entries, _KEPT_SECONDS)
        except GatewayError as error:
            log.warning("%s Only this replica knows some of the links that it showed.", error)
        for name, value in saving.items():
            if self._unsaved.get(name) == value:  # Else it has changed meanwhile.
                del self._unsaved[name]

    def _remember(self, name: str, value: str, due: float) -> bool:
        weight = len(name) + len(value) + ENTRY_OVERHEAD
        if weight > CAPACITY // 16:  # A data: URI must not push all the others out.
            return False
        self._known.put(name, (value, due), weight)
        return True
