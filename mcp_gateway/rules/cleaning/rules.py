"""What cleaning is set to do."""

from dataclasses import dataclass, field
from functools import cached_property

from mcp_gateway.core.limits import DEFAULT_BLOCKS, DEFAULT_DEPTH
from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.rules.secrets.write_back.memory import MaskMemory

# Each level takes up to three of the thousand frames on Python's stack.
MAX_DEPTH = 256


@dataclass(frozen=True)
class Rules:
    """The rules between one server and one client."""

    # Whether it also finds credentials that no setting names is up to whoever made it.
    redactor: Redactor
    server: str = "default"
    handles: Handles = field(default_factory=Handles)
    # None turns the write-back check off.
    masks: MaskMemory | None = None
    rewrite_uris: bool = True
    max_depth: int = DEFAULT_DEPTH
    max_blocks: int = DEFAULT_BLOCKS
    # Whether a server's text that looks like one of the gateway's notes is marked as a quotation.
    quotes_notes: bool = False

    @cached_property
    def for_results(self) -> Redactor:
        """Only what the model reads as a result has tagged masks."""
        return self.redactor.tagging()

    @cached_property
    def for_definitions(self) -> Redactor:
        return self.redactor.not_finding()
