"""What the gateway remembers for one client, across all of its connections."""

from dataclasses import dataclass, field

from mcp_gateway.core.call import Caller
from mcp_gateway.engine.file_store import Files
from mcp_gateway.engine.files.handles import Handles
from mcp_gateway.engine.notes import Quotations
from mcp_gateway.engine.nuls import Nuls
from mcp_gateway.engine.secrets.found.memory import FoundValues
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.write_back.memory import MaskMemory


@dataclass(eq=False)
class Client:
    """A token's holder, or the one local agent. No client sees what another is remembered by."""

    caller: Caller = field(default_factory=Caller)
    tags: Tags = field(default_factory=Tags)
    handles: Handles = field(default_factory=Handles)
    found: FoundValues = field(default_factory=FoundValues)
    masks: MaskMemory = field(default_factory=MaskMemory)
    files: Files = field(default_factory=Files)
    quotations: Quotations = field(default_factory=Quotations)
    nuls: Nuls = field(default_factory=Nuls)

    @property
    def is_behind(self) -> bool:
        """Whether another replica has shown it credentials that this one has yet to learn."""
        return False

    async def catch_up(self) -> None:
        """Learn what the other replicas have shown it, if that can be had."""
