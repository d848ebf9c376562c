"""Reading a whole list from a server that pages it."""

from mcp_gateway.config.schema import Limits
from mcp_gateway.errors import GatewayError, LimitExceeded
from mcp_gateway.exchange import Channel, Upstream
from mcp_gateway.protocol import messages
from mcp_gateway.protocol.messages import LISTS, Json, field, objects


async def list_all(upstream: Upstream, method: str, like: Json, limits: Limits) -> Json:
    """The result of a list as if it had one page, asked for in the era of the request `like`."""
    items: list[Json] = []
    params: Json = {}
    for _ in range(limits.list_pages):
        response = await upstream.exchange(messages.new_request(method, params, like), Channel())
        if messages.error_code(response) == messages.METHOD_NOT_FOUND:
            return {LISTS[method]: items}
        if "result" not in response:
            raise GatewayError(f"{method} failed: {field(response, 'error').get('message')}")
        page = field(response, "result")
        items += objects(page.get(LISTS[method]))
        if len(items) > limits.list_items:
            raise LimitExceeded.of("list_items", limits.list_items, f"{method} has too many items")
        if page.get("nextCursor") in (None, ""):
            return {**messages.without(page, "nextCursor"), LISTS[method]: items}
        params = {"cursor": page["nextCursor"]}
    raise LimitExceeded.of("list_pages", limits.list_pages, f"{method} has too many pages")
