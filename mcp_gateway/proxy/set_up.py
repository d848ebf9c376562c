"""What an agent has set up at a server, which a new link has to be told again."""

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.exchange import Link
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field
from mcp_gateway.proxy.context import Context

_SUBSCRIBE = "resources/subscribe"


class SetUp:
    """The handshake, the log level and each subscription, in the order in which they came."""

    def __init__(self) -> None:
        self._messages: dict[tuple[str, str], Json] = {}
        # What the server offered in the handshake.
        self.capabilities: Json = {}

    @property
    def in_order(self) -> list[Json]:
        return list(self._messages.values())

    @property
    def handshake(self) -> Json | None:
        return self._messages.get(("initialize", ""))

    @property
    def has_subscriptions(self) -> bool:
        return any(method == _SUBSCRIBE for method, _ in self._messages)

    def __bool__(self) -> bool:
        return bool(self._messages)

    def clear(self) -> None:
        self._messages.clear()

    def note_accepted(self, request: Json, response: Json) -> None:
        method, uri = request["method"], str(field(request, "params").get("uri"))
        if method == "initialize":
            self.capabilities = field(response, "result", "capabilities")
        if method in ("initialize", "logging/setLevel"):
            self._messages[method, ""] = request
        elif method == _SUBSCRIBE:
            self._messages[method, uri] = request
        elif method == "resources/unsubscribe":
            self._messages.pop((_SUBSCRIBE, uri), None)

    def note_notification(self, notification: Json) -> None:
        if notification["method"] == messages.INITIALIZED and self._messages:
            self._messages[messages.INITIALIZED, ""] = notification

    async def repeat(self, link: Link, context: Context) -> None:
        """Raises GatewayError if the link is of no use."""
        for message in self.in_order:
            if "id" in message:
                await _repeat_request(message, link, context)
            else:
                await link.notify(message)


async def _repeat_request(request: Json, link: Link, context: Context) -> None:
    server, method = context.server, request["method"]
    call = Call(context.client.caller, timeout_seconds=server.timeout_seconds)
    try:
        response = await link.exchange(request, call)
    except GatewayError as error:
        if method == "initialize" or link.failure is not None:
            raise
        # One subscription that the server no longer takes must not cost the agent all its tools.
        cause = context.rules.redactor.text(str(error))
        log.warning("[%s] did not take %s again: %s", server.name, method, cause)
        return
    if method == "initialize" and "result" not in response:
        said = field(response, "error").get("message")
        raise UnavailableError(f"Server {server.name} refused a new handshake: {said}")
