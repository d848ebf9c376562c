"""Reads lists that come a page at a time, within the limits on lists."""

from msgspec import Struct

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError, LimitExceededError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import LISTS, Json, field, objects


def next_cursor(page: Json) -> object:
    """Return the next page's cursor, or None on the last. Some servers end with an empty one."""
    cursor = page.get("nextCursor")
    return None if cursor == "" else cursor


class ListProgress(Struct, frozen=True):
    """How much of one list has come."""

    method: str
    pages: int = 0
    items: int = 0

    def add_page(self, page: Json, limits: Limits) -> "ListProgress":
        """Count one more page. Raise LimitExceededError as soon as the list is plainly too long."""
        pages, items = self.pages + 1, self.items + len(objects(page.get(LISTS[self.method])))
        too_many = f"{self.method} has too many"
        if items > limits.list_items:
            raise LimitExceededError.of("list_items", limits.list_items, f"{too_many} items")
        if pages >= limits.list_pages and next_cursor(page) is not None:
            raise LimitExceededError.of("list_pages", limits.list_pages, f"{too_many} pages")
        return ListProgress(self.method, pages, items)


async def list_all(exchange: Exchange, method: str, call: Call, limits: Limits) -> Json:
    """Fetch every page of a list on behalf of `call`, and return them as one result."""
    items: list[Json] = []
    params: Json = {}
    read, size = ListProgress(method), 0
    while True:
        response = await exchange(call.new_request(method, params), call.aside())
        if messages.error_code(response) == messages.METHOD_NOT_FOUND:
            return {LISTS[method]: items}
        if "result" not in response:
            raise GatewayError(f"{method} failed: {messages.error_text(response)}")
        page = field(response, "result")
        read = read.add_page(page, limits)
        items += objects(page.get(LISTS[method]))
        if next_cursor(page) is None:
            return {**messages.without(page, "nextCursor"), LISTS[method]: items}
        size += len(encode(page))
        if size > limits.message_bytes:  # It becomes one message.
            raise LimitExceededError.of(
                "message_bytes", limits.message_bytes, f"{method} is too large"
            )
        params = {"cursor": page["nextCursor"]}
