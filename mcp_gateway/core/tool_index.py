"""Remembers what a layer must know of the listed tools when one of them is called.

A layer may rename, repair or withhold tools, so each that does keeps an index of its own. All
follow the same rules:

- Loading. An index learns from the pages that pass by, and fetches the list only when asked to.
- Paging. Only a whole list becomes `current`. Any page teaches `get`.
- Staleness. `current` is dropped when the agent starts to read a list anew, when a later page
  disagrees with it, or on `invalidate`. `get` goes on answering, since an agent may still hold an
  earlier list. A check that must fail closed reads `current`.
- Bounds. A list is bounded by the limits on lists. Of earlier lists, the least recently used tools
  are forgotten beyond `list_items` tools or `message_bytes` bytes.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.call import Call
from mcp_gateway.core.codec import encode
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import LISTS, Json, field, objects
from mcp_gateway.core.pagination import list_all, next_cursor

T = TypeVar("T")
# Turns a listed tool into the name by which it is called and its entry. None leaves it out.
Describe = Callable[[Json], tuple[str, T] | None]


class ToolIndex(Generic[T]):
    """One layer's entry for each tool. Prompts are named as tools are, so it serves them too."""

    def __init__(self, limits: Limits, method: str = "tools/list") -> None:
        self._method = method
        self._seen: BoundedTable[str, T] = BoundedTable(limits.message_bytes)
        self._min_weight = limits.message_bytes // limits.list_items
        # The whole list in its order, or None if that is unknown or stale.
        self.current: dict[str, T] | None = None

    def get(self, name: str) -> T | None:
        """Return the latest entry for a name, even if the tool is no longer listed."""
        if self.current is not None and name in self.current:
            return self.current[name]
        return self._seen.get(name) if self._seen else None

    def invalidate(self) -> None:
        """Drop `current`, because the list may have changed."""
        self.current = None

    def record(self, page: Json, describe: Describe[T], request: Json | None = None) -> list[T]:
        """Index a page that answers `request`, or else a whole list, and return its entries."""
        found = []
        for tool in objects(page.get(LISTS[self._method])):
            if described := describe(tool):
                found.append(described)
                self._seen.put(*described, max(len(encode(tool)), self._min_weight))
        if not field(request or {}, "params").get("cursor"):
            self.current = dict(found) if next_cursor(page) is None else None
        elif self.current is None or any(self.current.get(name) != new for name, new in found):
            self.current = None
        return [entry for _, entry in found]

    async def load(
        self, exchange: Exchange, call: Call, limits: Limits, describe: Describe[T]
    ) -> list[T]:
        """Fetch and index the whole list on behalf of `call`. A failure raises GatewayError."""
        return self.record(await list_all(exchange, self._method, call, limits), describe)
