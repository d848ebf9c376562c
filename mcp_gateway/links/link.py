"""One connection to one server: ids are remapped here, and every call gets exactly one outcome.

A link is never opened again. The supervisor makes a new one.
"""

from copy import copy
from enum import Enum, auto

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.errors import (
    BrokenAnswerError,
    ConnectionLostError,
    GatewayError,
    UnavailableError,
)
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import Json
from mcp_gateway.core.states import States
from mcp_gateway.links.inbox import Inbox
from mcp_gateway.links.pending import Pending, PendingCalls
from mcp_gateway.links.stderr import Diagnostics
from mcp_gateway.links.transport import Transport

# For a message that nobody waits on, to a server that may have stopped reading.
_SEND_SECONDS = 10


class LinkState(Enum):
    """Where a link stands."""

    OPENING = auto()
    OPEN = auto()
    LOST = auto()


_TRANSITIONS = {
    LinkState.OPENING: (LinkState.OPEN, LinkState.LOST),
    LinkState.OPEN: (LinkState.LOST,),
    LinkState.LOST: (),
}


class ServerLink:
    """Turns a transport's frames into exchanges. It begins to open as soon as it is made."""

    def __init__(
        self,
        server: str,
        transport: Transport,
        diagnostics: Diagnostics,
        side: Channel,
        background: Background,
        limits: Limits,
    ) -> None:
        self._server = server
        self._transport = transport
        self._diagnostics = diagnostics
        self._background = background
        self._limits = limits
        self._state = States(_TRANSITIONS)
        self._lifetime = anyio.CancelScope()
        self._calls = PendingCalls(server)
        self._inbox = Inbox(server, self._calls, side, self._send, diagnostics, background, limits)
        self.failure: GatewayError | None = None
        background.spawn(self._run)

    @property
    def relates_questions(self) -> bool:
        return self._transport.relates_questions

    async def exchange(self, request: Json, call: Call) -> Json:
        pending = self._calls.open(request, call)
        message = pending.for_server()
        try:
            if not (self._state.now is LinkState.OPEN and self._transport.send_at_once(message)):
                with pending.until_timed_out():
                    await self._opened()
                    await self._transport.send(message, call.headers, self._inbox.reply(pending))
            return await pending.response()
        except ConnectionLostError as gone:
            self._lose(gone)
            raise
        finally:
            self._inbox.is_mid_burst = False
            self._calls.close(pending)
            if not isinstance(pending.outcome, dict):
                self._cancel(pending)

    async def notify(self, notification: Json) -> None:
        await self._opened()
        await self._send(notification)

    async def wait_lost(self) -> GatewayError:
        await self._state.wait_while(LinkState.OPENING, LinkState.OPEN)
        assert self.failure is not None
        return self.failure

    def close(self) -> None:
        self._lose(UnavailableError(f"The connection to server {self._server} was closed."))

    async def _run(self) -> None:
        try:
            with self._lifetime:
                await self._transport.run(self._inbox, self._on_open, self._lose)
        except GatewayError as error:
            self._lose(error)
        finally:
            self.close()
            self._calls.deadlines.release_timer()

    def _on_open(self) -> None:
        if self._state.now is LinkState.OPENING:
            self._state.move(LinkState.OPEN)

    async def _opened(self) -> None:
        await self._state.wait_while(LinkState.OPENING)
        if self.failure is not None:
            raise copy(self.failure)

    def _lose(self, cause: Exception) -> None:
        if self._state.now is LinkState.LOST:
            return
        # Never NotDelivered: that is true of one request, and the others may have run.
        self.failure = UnavailableError(str(cause))
        self._state.move(LinkState.LOST)
        for pending in self._calls.all():
            pending.finish(BrokenAnswerError(str(cause)))
        self._inbox.withdraw_questions()
        self._lifetime.cancel()

    def _cancel(self, pending: Pending) -> None:
        if self._state.now is not LinkState.OPEN or pending.request["method"] == "initialize":
            return

        async def send() -> None:
            params = {**pending.call.cancellation, "requestId": pending.link_id}
            await self._send(messages.notification(messages.CANCELLED, params))

        self._background.spawn(send)

    async def _send(self, message: Json) -> None:
        with anyio.move_on_after(_SEND_SECONDS):
            try:
                await self._transport.send(message, {})
            except ConnectionLostError as gone:
                self._lose(gone)
            except GatewayError as error:
                self._diagnostics.add(str(error), "did not take a message: ")
