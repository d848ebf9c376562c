"""What cleaning is set to do."""

from dataclasses import dataclass, field

from mcp_gateway.core.limits import DEFAULT_BLOCKS, DEFAULT_DEPTH
from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.rules.secrets.write_back import MaskMemory

# Each level takes up to three of the thousand frames on Python's stack.
MAX_DEPTH = 256


@dataclass(frozen=True, slots=True)
class Rules:
    """The rules between one server and one client."""

    redactor: Redactor
    server: str = "default"
    handles: Handles = field(default_factory=Handles)
    # None turns the write-back check off.
    masks: MaskMemory | None = None
    rewrite_uris: bool = True
    max_depth: int = DEFAULT_DEPTH
    max_blocks: int = DEFAULT_BLOCKS
