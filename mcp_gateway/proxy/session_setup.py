"""Records how an agent has set up its session, and replays that to a server that has missed it."""

from collections.abc import Callable

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import Json, field

_OnError = Callable[[str, GatewayError], None]
_SUBSCRIBE = "resources/subscribe"


class SessionSetup:
    """The handshake, the log level and the subscriptions. It is false until it has any of them."""

    def __init__(self) -> None:
        self.handshake: Json | None = None
        # What the server offered in the handshake.
        self.capabilities: Json = {}
        self._initialized: list[Json] = []
        self._requests: dict[tuple[str, str], Json] = {}

    def __bool__(self) -> bool:
        return self.handshake is not None or bool(self._requests)

    @property
    def after_handshake(self) -> list[Json]:
        """The messages that follow `initialize`, in the order in which to send them."""
        return [*self._initialized, *self._requests.values()]

    @property
    def has_subscriptions(self) -> bool:
        return any(method == _SUBSCRIBE for method, _ in self._requests)

    def record(self, request: Json, response: Json) -> None:
        """Record a request if it is part of the set-up, and was accepted."""
        if "result" not in response:
            return
        method, uri = request["method"], str(field(request, "params").get("uri"))
        if method == "initialize":
            self.handshake, self.capabilities = request, field(response, "result", "capabilities")
        elif method == "logging/setLevel":
            self._requests[method, ""] = request
        elif method == _SUBSCRIBE:
            self._requests[method, uri] = request
        elif method == "resources/unsubscribe":
            self._requests.pop((_SUBSCRIBE, uri), None)

    def record_notification(self, notification: Json) -> None:
        """Record a notification if it is the one that completes the handshake."""
        if notification["method"] == messages.INITIALIZED:
            self._initialized = [notification]

    async def replay_handshake(self, upstream: Upstream, call: Call, refusal: str) -> Json:
        """Send `initialize`, if there was one, and return the response.

        If the server refuses it, raise UnavailableError with a text that starts with `refusal`.
        """
        if self.handshake is None:
            return {}
        response = await upstream.exchange(self.handshake, call.aside())
        if "result" not in response:
            raise UnavailableError(f"{refusal}: {messages.error_text(response)}")
        return response

    async def replay_rest(
        self, upstream: Upstream, new_call: Callable[[], Call], on_error: _OnError
    ) -> None:
        """Send what follows `initialize`, and give each method that fails to `on_error`.

        One subscription that the server no longer takes must not cost the agent all its tools.
        """
        for message in self.after_handshake:
            if "id" in message:
                try:
                    await upstream.exchange(message, new_call())
                except GatewayError as error:
                    on_error(message["method"], error)
            elif self.handshake is not None:
                await upstream.notify(message)
