"""Explains and follows the links in a result. The gateway fetches none: it asks their server."""

from mcp_gateway.core.errors import GatewayError, InvalidParamsError
from mcp_gateway.core.messages import Json, field, objects, text_block
from mcp_gateway.core.processed import Processed
from mcp_gateway.engine.files.handles import is_handle
from mcp_gateway.engine.notes import NOTE_START, quote
from mcp_gateway.engine.presenting import read_tool
from mcp_gateway.engine.presenting.recipient import Recipient

_MAX_URI_LENGTH = 2000
_DETAILS = ("name", "title", "mimeType", "description")


def explain_links(blocks: list[Json], server: str, recipient: Recipient) -> list[Json]:
    """Put each link in a form that the agent passes on, and add one note on how to read them."""
    uris = [uri for uri in map(_link_in, blocks) if 0 < len(uri) <= _MAX_URI_LENGTH]
    for uri in uris:
        recipient.state.memory.files.record_link(uri, server)
    if recipient.agent.takes_links:  # It has its own ways to open a web page.
        uris = [uri for uri in uris if not uri.startswith(("https:", "http:"))]
    else:
        blocks = list(map(_link_as_text, blocks))
    if not uris:
        return blocks
    usage = read_tool.usage(recipient.tool_name, quote(uris[0]))
    others = " The other links are read in the same way." if len(uris) > 1 else ""
    note = f"{NOTE_START}can ask the server for what a link leads to: {usage}.{others}]"
    return [*blocks, text_block(note)]


def follow(uri: str, recipient: Recipient) -> tuple[Processed, list[Json]]:
    """Fetch a link from its server: the response, and its contents as blocks without our notes."""
    state = recipient.state
    server = state.memory.files.sender_of(uri)
    if server and len(state.servers) > 1 and not is_handle(uri):
        # A handle leads to that server and to no other.
        uri = state.memory.handles.for_uri(server, uri, "link")
    try:
        processed = recipient.services.read_resource(uri)
    except GatewayError as error:
        raise InvalidParamsError(f"The link could not be read: {error}") from None
    contents = objects(field(processed.message, "result").get("contents"))
    if not contents:
        reason = field(processed.message, "error").get("message", "it sent nothing")
        raise InvalidParamsError(
            f"The server that sent the link did not give its contents: {reason}"
        )
    own = [each for each in contents if each.get("text") not in processed.notes]
    return processed, [{"type": "resource", "resource": each} for each in own]


def _link_in(block: Json) -> str:
    """Return the URI of a link, or of a resource without contents, which is meant as one."""
    if block["type"] == "resource_link":
        return str(block["uri"])
    resource = field(block, "resource")
    is_empty = not (resource.get("text") or resource.get("blob"))
    return str(resource.get("uri", "")) if is_empty else ""


def _link_as_text(block: Json) -> Json:
    if block["type"] != "resource_link":
        return block
    facts = map(block.get, _DETAILS)
    return text_block("; ".join([f"Link: {quote(block['uri'])} ", *filter(None, facts)]))
