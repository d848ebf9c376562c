"""Defines what cleaning does between one server and one client."""

from dataclasses import dataclass, field
from functools import cached_property

from mcp_gateway.core import shapes
from mcp_gateway.core.limits import DEFAULT_BLOCKS, DEFAULT_DEPTH
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.files.handles import Handles
from mcp_gateway.engine.notes import Quotations
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.write_back.memory import MaskMemory

# Each level takes up to three of the thousand frames on Python's stack.
MAX_DEPTH = 256


@dataclass(frozen=True)
class Rules:
    """The rules between one server and one client."""

    # For names and URIs, whose masks are plain. Whoever made it chose whether it finds credentials.
    redactor: Redactor
    server: str = "default"
    handles: Handles = field(default_factory=Handles)
    # None turns the write-back check off.
    masks: MaskMemory | None = None
    # With none, masks are plain.
    tags: Tags | None = None
    # Whether an absolute path means to the server what it means to the user's others.
    is_local: bool = False
    rewrite_uris: bool = True
    max_depth: int = DEFAULT_DEPTH
    max_blocks: int = DEFAULT_BLOCKS
    # If set, a server's text that looks like one of the gateway's notes is marked as a quotation.
    quotations: Quotations | None = None

    @cached_property
    def for_results(self) -> Redactor:
        return self.redactor.tagging(self.tags)

    @cached_property
    def for_definitions(self) -> Redactor:
        return self.for_results.not_finding()

    def resolve(self, text: str) -> str:
        """Undo what cleaning did to a string: a handle, or the quoting of a note's look-alike."""
        if self.quotations:
            text = self.quotations.unquote(text)
        return self.handles.restore(self.server, text)

    def uris_in(self, request: Json) -> dict[str, str]:
        """Map each URI that a request asks for to the agent's spelling, which the answer keeps."""
        asked: dict[str, str] = {}

        def record(uri: str) -> str:
            if self.redactor.redact(uri) == uri:
                asked[self.resolve(uri)] = uri
            return uri

        shapes.map_request_uris(request, record)
        return asked
