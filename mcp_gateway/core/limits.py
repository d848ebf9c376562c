"""Defines the [limits] table: what a peer may cost."""

from functools import cached_property

from mcp_gateway.core.framing import Bounds
from mcp_gateway.core.table import SettingsTable

# Far above real use.
DEFAULT_DEPTH = 128
DEFAULT_BLOCKS = 10_000


class Limits(SettingsTable, dict=True):
    """Bounds on one message, one list, and how much a server may say unasked."""

    # A 25 MB file that a server sends twice is a message of 67 MB.
    message_bytes: int = 100_000_000
    values: int = 1_000_000
    depth: int = DEFAULT_DEPTH
    blocks: int = DEFAULT_BLOCKS
    # Of processor time, for each 10 MB. Only text that is dense with credentials comes near it.
    check_seconds: int = 10
    list_items: int = 10_000
    list_pages: int = 1000
    notifications_per_second: int = 5000
    stderr_bytes_per_minute: int = 1_000_000

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds on a server's message."""
        return Bounds(self.message_bytes, self.values)

    @cached_property
    def agent_bounds(self) -> Bounds:
        """The bounds on an agent's message, whose broken text is not repaired."""
        return Bounds(self.message_bytes, self.values, repairs_text=False)
