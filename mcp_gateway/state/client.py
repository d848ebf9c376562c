"""What the gateway remembers for one client, across all of its connections."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from mcp_gateway.core.call import Caller
from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.secrets.found.memory import FoundValues
from mcp_gateway.rules.secrets.write_back.memory import MaskMemory
from mcp_gateway.state.files import Files

if TYPE_CHECKING:
    from mcp_gateway.state.store import Store


@dataclass(eq=False)
class Client:
    """A token's holder, or the one local agent. No client sees what another is remembered by."""

    # Whether other replicas remember it too.
    is_shared: ClassVar[bool] = False

    caller: Caller = field(default_factory=Caller)
    handles: Handles = field(default_factory=Handles)
    found: FoundValues = field(default_factory=FoundValues)
    masks: MaskMemory = field(default_factory=MaskMemory)
    files: Files = field(default_factory=Files)

    @cached_property
    def store(self) -> "Store":
        """A local client's is shared with the user's other gateways, and outlasts this one."""
        from mcp_gateway.state.store import FolderStore, MemoryStore

        return FolderStore() if self.caller.is_local else MemoryStore()
