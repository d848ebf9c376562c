"""Turns one connection to one server into exchanges, in which every call gets exactly one outcome.

A link is never opened again. The supervisor makes a new one.
"""

from collections.abc import Callable, Mapping
from copy import copy
from enum import Enum, auto
from typing import NoReturn, Protocol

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
from mcp_gateway.core.state_machine import StateMachine
from mcp_gateway.links.inbox import Inbox, OnLost, Reply
from mcp_gateway.links.pending import PendingCall, PendingCalls, TokenBucket
from mcp_gateway.links.stderr import Diagnostics

# For a message that nobody waits on, to a server that may have stopped reading.
_SEND_SECONDS = 10


class Transport(Protocol):
    """Moves frames to and from one server."""

    @property
    def relates_questions(self) -> bool:
        """Whether it shows which call a server's request belongs to."""

    async def run(self, inbox: Inbox, on_open: Callable[[], None], on_lost: OnLost) -> NoReturn:
        """Open the connection and deliver what arrives on it, until cancelled.

        Raises UnavailableError when the connection ends, or reports that through `on_lost` first if
        cleaning up takes a while.
        """

    def send_at_once(self, message: Json) -> bool:
        """Send a message if that needs no waiting and `run` will deliver its answer."""

    async def send(
        self, message: Json, headers: Mapping[str, str], reply: Reply | None = None
    ) -> None:
        """Send a message. If its answer has a stream, pass that to `reply`. Raises GatewayError."""


class LinkState(Enum):
    """The stage of a link's life."""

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
        self._state = StateMachine(_TRANSITIONS)
        self._lifetime = anyio.CancelScope()
        self._calls = PendingCalls(server)
        rate = TokenBucket(limits.notifications_per_second)
        self._inbox = Inbox(server, self._calls, side, self._send, diagnostics, background, rate)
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
                with pending.timeout_scope():
                    await self._wait_open()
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
        await self._wait_open()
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
            self._calls.timer.release_timer()

    def _on_open(self) -> None:
        if self._state.now is LinkState.OPENING:
            self._state.move(LinkState.OPEN)

    async def _wait_open(self) -> None:
        await self._state.wait_while(LinkState.OPENING)
        if self.failure is not None:
            raise copy(self.failure)

    def _lose(self, cause: Exception) -> None:
        """Record that the link is lost, and fail every call and question on it."""
        if self._state.now is LinkState.LOST:
            return
        # Never NotDeliveredError: that is true of one request, and the others may have run.
        self.failure = UnavailableError(str(cause))
        self._state.move(LinkState.LOST)
        for pending in self._calls.all():
            pending.finish(BrokenAnswerError(str(cause)))
        self._inbox.withdraw_questions()
        self._lifetime.cancel()

    def _cancel(self, pending: PendingCall) -> None:
        """Tell the server, in the background, that a request was given up."""
        if self._state.now is not LinkState.OPEN or pending.request["method"] == "initialize":
            return

        async def send() -> None:
            params = {**pending.call.cancellation, "requestId": pending.link_id}
            await self._send(messages.notification(messages.CANCELLED, params))

        self._background.spawn(send)

    async def _send(self, message: Json) -> None:
        """Send a message that no call waits for. A failure is logged, or ends the link."""
        with anyio.move_on_after(_SEND_SECONDS):
            try:
                await self._transport.send(message, {})
            except ConnectionLostError as gone:
                self._lose(gone)
            except GatewayError as error:
                self._diagnostics.add(str(error), "did not take a message: ")
