"""What the gateway remembers for one client, across all of its connections."""

from dataclasses import dataclass, field
from typing import ClassVar

from mcp_gateway.core.call import Caller
from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.notes import Quotations
from mcp_gateway.rules.nuls import Nuls
from mcp_gateway.rules.secrets.found.memory import FoundValues
from mcp_gateway.rules.secrets.tags import Tags
from mcp_gateway.rules.secrets.write_back.memory import MaskMemory
from mcp_gateway.state.files import Files


@dataclass(eq=False)
class Client:
    """A token's holder, or the one local agent. No client sees what another is remembered by."""

    # Whether other replicas remember it too.
    is_shared: ClassVar[bool] = False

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
