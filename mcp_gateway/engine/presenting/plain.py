"""Tells the calls that need no presenting from the others, without loading the converters."""

from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import Json, field
from mcp_gateway.engine import notes
from mcp_gateway.engine.documents import structured
from mcp_gateway.engine.presenting import repairs
from mcp_gateway.engine.presenting.base64_files import may_hold_file
from mcp_gateway.engine.profiles import AgentProfile
from mcp_gateway.engine.settings import FileSettings

# Where structured content carries the gateway's notes.
NOTES_KEY = "gatewayNotes"


def has_file_marks(request: Json) -> bool:
    """Tell whether a request's arguments may hold a `[FILE:id]`."""
    return b"[FILE:" in encode(field(request, "params").get("arguments"))


def is_plain(result: Json, agent: AgentProfile, text_bytes: int) -> bool:
    """Tell whether a tool's result needs nothing. Nearly every call asks, so it must be quick."""
    content, data = result.get("content"), result.get("structuredContent")
    if not isinstance(content, list):
        return content is None and data is None
    size = 0
    for block in content:
        if not repairs.is_well_formed_text(block) or may_hold_file(block["text"]):
            return False
        size += len(block["text"].encode())
    if size > text_bytes:
        return False
    if data is None:
        return True
    if result.get("isError") or has_notes_key(data) or any(map(is_note, content)):
        return False
    as_json = encode(data)
    if may_hold_file(as_json.decode()):
        return False
    if not agent.prefers_structured:
        return bool(content)
    if len(as_json) > text_bytes or b"\\u0000" in as_json:
        return False
    return structured.repeats(data, [block["text"] for block in content])


def text_limit(settings: FileSettings, agent: AgentProfile) -> int:
    """Return the most bytes of text that a result may hold before it is paged."""
    return min(settings.text_bytes, agent.text_bytes or settings.text_bytes)


def is_note(block: Json) -> bool:
    """Tell whether the gateway wrote a block."""
    text = block.get("text")
    return isinstance(text, str) and notes.is_note(text)


def has_notes_key(data: object) -> bool:
    return isinstance(data, dict) and NOTES_KEY in data
