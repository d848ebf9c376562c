"""What the gateway remembers for one client, across all of its connections."""

from dataclasses import dataclass, field

from mcp_gateway.core.call import Caller
from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.secrets.write_back import MaskMemory
from mcp_gateway.state.files import Files


@dataclass(eq=False)
class Client:
    """A token's holder, or the one local agent. No client sees what another is remembered by."""

    caller: Caller = field(default_factory=Caller)
    handles: Handles = field(default_factory=Handles)
    masks: MaskMemory = field(default_factory=MaskMemory)
    files: Files = field(default_factory=Files)
