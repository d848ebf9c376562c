"""What cleaning is set to do, and what it did."""

from collections import Counter
from dataclasses import dataclass, field

from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.rules.secrets.write_back import MaskMemory

# Far above real use.
DEFAULT_DEPTH = 128
DEFAULT_BLOCKS = 10_000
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


@dataclass(slots=True)
class Report:
    """Counts for the audit log. It holds no content."""

    files_renamed: int = 0
    files_withheld: int = 0
    redactions: Counter[str] = field(default_factory=Counter)
