"""Links in a result. The gateway fetches none itself: it asks the server that sent one."""

from mcp_gateway.core.errors import GatewayError, InvalidParamsError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json, field, objects, text_block
from mcp_gateway.engine.files.handles import is_handle
from mcp_gateway.engine.notes import NOTE_START, quote
from mcp_gateway.proxy.delivery import tool
from mcp_gateway.proxy.delivery.recipient import Recipient

_LONGEST_URI = 2000
_DETAILS = ("name", "title", "mimeType", "description")


def with_links_explained(blocks: list[Json], recipient: Recipient) -> list[Json]:
    """Each link in a form that the agent passes on, and then one note on how to read them."""
    uris = [uri for uri in map(_link_in, blocks) if 0 < len(uri) <= _LONGEST_URI]
    for uri in uris:
        recipient.context.client.files.note_link(uri, recipient.server.name)
    if recipient.agent.takes_links:  # It has its own ways to open a web page.
        uris = [uri for uri in uris if not uri.startswith(("https:", "http:"))]
    else:
        blocks = list(map(_spelled_out, blocks))
    if not uris:
        return blocks
    usage = tool.usage(recipient.tool_name, quote(uris[0]))
    others = " The other links are read in the same way." if len(uris) > 1 else ""
    note = f"{NOTE_START}can ask the server for what a link leads to: {usage}.{others}]"
    return [*blocks, text_block(note)]


async def follow(uri: str, exchange: Exchange, recipient: Recipient) -> list[Json]:
    """What the link's own server has there, as blocks. Raises InvalidParamsError."""
    context, call = recipient.context, recipient.call
    server = context.client.files.sender_of(uri)
    if server and len(context.servers) > 1 and not is_handle(uri):
        # A handle leads to that server and to no other.
        uri = context.client.handles.for_uri(server, uri, "link")
    try:
        response = await exchange(call.new_request("resources/read", {"uri": uri}), call)
    except GatewayError as error:
        raise InvalidParamsError(f"The link could not be read: {error}") from None
    contents = objects(field(response, "result").get("contents"))
    if not contents:
        reason = field(response, "error").get("message", "it sent nothing")
        raise InvalidParamsError(
            f"The server that sent the link did not give its contents: {reason}"
        )
    return [{"type": "resource", "resource": each} for each in contents]


def _link_in(block: Json) -> str:
    """Some servers send a resource without its contents, and mean a link."""
    if block["type"] == "resource_link":
        return str(block["uri"])
    resource = field(block, "resource")
    is_empty = not (resource.get("text") or resource.get("blob"))
    return str(resource.get("uri", "")) if is_empty else ""


def _spelled_out(block: Json) -> Json:
    if block["type"] != "resource_link":
        return block
    facts = map(block.get, _DETAILS)
    return text_block("; ".join([f"Link: {quote(block['uri'])} ", *filter(None, facts)]))
