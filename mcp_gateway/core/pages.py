"""Lists that come a page at a time."""

from dataclasses import dataclass

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError, LimitExceededError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import LISTS, Json, field, objects


def next_cursor(page: Json) -> object:
    """None on the last page. Some servers end with an empty cursor."""
    cursor = page.get("nextCursor")
    return None if cursor == "" else cursor


@dataclass(frozen=True, slots=True)
class ReadSoFar:
    """How much of one list has come."""

    method: str
    pages: int = 0
    items: int = 0

    def plus(self, page: Json, limits: Limits) -> "ReadSoFar":
        """Raises LimitExceededError as soon as it is plain that the list is too long."""
        method = self.method
        pages = self.pages + 1
        items = self.items + len(objects(page.get(LISTS[method])))
        if items > limits.list_items:
            raise LimitExceededError.of(
                "list_items", limits.list_items, f"{method} has too many items"
            )
        if pages >= limits.list_pages and next_cursor(page) is not None:
            raise LimitExceededError.of(
                "list_pages", limits.list_pages, f"{method} has too many pages"
            )
        return ReadSoFar(method, pages, items)


async def list_all(exchange: Exchange, method: str, call: Call, limits: Limits) -> Json:
    """The result of a list as if it had one page, asked for on behalf of `call`."""
    items: list[Json] = []
    params: Json = {}
    read, size = ReadSoFar(method), 0
    while True:
        response = await exchange(call.new_request(method, params), call.aside())
        if messages.error_code(response) == messages.METHOD_NOT_FOUND:
            return {LISTS[method]: items}
        if "result" not in response:
            raise GatewayError(f"{method} failed: {field(response, 'error').get('message')}")
        page = field(response, "result")
        read = read.plus(page, limits)
        items += objects(page.get(LISTS[method]))
        if next_cursor(page) is None:
            return {**messages.without(page, "nextCursor"), LISTS[method]: items}
        size += len(encode(page))
        if size > limits.message_bytes:  # It becomes one message.
            raise LimitExceededError.of(
                "message_bytes", limits.message_bytes, f"{method} is too large"
            )
        params = {"cursor": page["nextCursor"]}
