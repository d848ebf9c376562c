"""Reading a whole list from a server that pages it."""

from itertools import count

from mcp_gateway.config.schema import Limits
from mcp_gateway.core import messages
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError, LimitExceeded
from mcp_gateway.core.exchange import Channel, Upstream
from mcp_gateway.core.messages import LISTS, Json, field, objects


def check_length(method: str, pages: int, items: int, limits: Limits) -> None:
    if items > limits.list_items:
        raise LimitExceeded.of("list_items", limits.list_items, f"{method} has too many items")
    if pages > limits.list_pages:
        raise LimitExceeded.of("list_pages", limits.list_pages, f"{method} has too many pages")


async def list_all(upstream: Upstream, method: str, like: Json, limits: Limits) -> Json:
    """The result of a list as if it had one page, asked for in the era of the request `like`."""
    items: list[Json] = []
    params: Json = {}
    size = 0
    for pages in count(1):
        response = await upstream.exchange(messages.new_request(method, params, like), Channel())
        if messages.error_code(response) == messages.METHOD_NOT_FOUND:
            return {LISTS[method]: items}
        if "result" not in response:
            raise GatewayError(f"{method} failed: {field(response, 'error').get('message')}")
        page = field(response, "result")
        items += objects(page.get(LISTS[method]))
        has_more = page.get("nextCursor") not in (None, "")
        check_length(method, pages + has_more, len(items), limits)
        if not has_more:
            break
        if (size := size + len(encode(page))) > limits.message_bytes:  # It becomes one message.
            raise LimitExceeded.of("message_bytes", limits.message_bytes, f"{method} is too large")
        params = {"cursor": page["nextCursor"]}
    return {**messages.without(page, "nextCursor"), LISTS[method]: items}
