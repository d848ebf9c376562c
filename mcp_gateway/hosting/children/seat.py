"""One session's place at a shared child. `shared.py` says what it may hear."""

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import GatewayError, NotDeliveredError, UnavailableError
from mcp_gateway.core.messages import Json, field, without
from mcp_gateway.hosting.children.shared import SharedChild


class Seat:
    """One session's link to a shared child, which it takes for a server of the handshake era."""

    relates_questions = True  # There are none, so calls need not take turns.

    def __init__(self, child: SharedChild, side: Channel, background: Background) -> None:
        self._child = child
        self._side = side
        self._background = background
        # Two notices of one change say no more than one, so a slow agent holds up nobody.
        self._unsent: dict[tuple[str, str | None], None] = {}
        self._is_sending = False
        self._lost = anyio.Event()
        self.uris: set[str] = set()
        self.failure: GatewayError | None = None
        child.seats.add(self)

    async def exchange(self, request: Json, call: Call) -> Json:
        method = request["method"]
        if self.failure is not None:
            raise NotDeliveredError(str(self.failure))
        if call.era is Era.STATELESS or method.startswith("tasks/"):
            code = messages.METHOD_NOT_FOUND
            return messages.error_response(request["id"], code, "Method not found")
        if method == "initialize":
            return await self._greet(request)
        if method in ("ping", "logging/setLevel"):
            return messages.result_response(request, {})
        if "task" in field(request, "params"):  # Any session could ask for its result.
            request = {**request, "params": without(request["params"], "task")}
        uri = str(field(request, "params").get("uri"))
        if method == "resources/unsubscribe":
            self._unsubscribe(uri)
            return messages.result_response(request, {})
        if method == "resources/subscribe" and uri not in self.uris:
            return await self._subscribe(uri, request, call)
        return await self._child.exchange(request, call)

    async def notify(self, notification: Json) -> None:
        """One agent's news, of its roots for one, would be taken for everyone's."""

    async def wait_lost(self) -> GatewayError:
        await self._lost.wait()
        assert self.failure is not None
        return self.failure

    def close(self) -> None:
        self.failure = UnavailableError(f"The connection to server {self._child.name} was closed.")
        self._lost.set()
        self._child.seats.discard(self)
        for uri in list(self.uris):
            self._unsubscribe(uri)

    def offer(self, method: str, uri: str | None) -> None:
        self._unsent[method, uri] = None
        if not self._is_sending:
            self._is_sending = True
            self._background.spawn(self._send_unsent)

    async def _send_unsent(self) -> None:
        try:
            while self._unsent:
                unsent, self._unsent = self._unsent, {}
                for method, uri in unsent:
                    params = None if uri is None else {"uri": uri}
                    await self._side.notify(messages.notification(method, params))
        finally:
            self._is_sending = False

    async def _greet(self, request: Json) -> Json:
        greeting = await self._child.greeting()
        own = {
            "protocolVersion": messages.agreed_version(request),
            "capabilities": without(field(greeting, "capabilities"), "logging", "tasks"),
        }
        return messages.result_response(request, greeting | own)

    async def _subscribe(self, uri: str, request: Json, call: Call) -> Json:
        """It counts from the start, so that another seat's leaving does not end it."""
        self.uris.add(uri)
        self._child.subscribers[uri] += 1
        response: Json = {}
        try:
            response = await self._child.exchange(request, call)
            return response
        finally:
            if "result" not in response:
                self._unsubscribe(uri)

    def _unsubscribe(self, uri: str) -> None:
        if uri in self.uris:
            self.uris.remove(uri)
            self._child.unsubscribe(uri)
