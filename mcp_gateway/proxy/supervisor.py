"""Keeps a link to one server, and restores the agent's set-up when the link is replaced.

There is at most one attempt at a time. A request is sent a second time only if the server said that
it did not take it, or if it only asks for a list.
"""

from copy import copy
from enum import Enum, auto
from itertools import count
from typing import cast

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.backoff import BackOff
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.errors import (
    BrokenAnswerError,
    GatewayError,
    LinkReplacedError,
    NotDeliveredError,
    UnavailableError,
)
from mcp_gateway.core.exchange import Link
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json
from mcp_gateway.core.state_machine import StateMachine
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.session_setup import SessionSetup
from mcp_gateway.proxy.subscriptions import announced_lists, keep_listening

# A call waits this long for the next attempt to begin. Beyond that it is better told why not.
_MAX_WAIT_SECONDS = 2


class SupervisorState(Enum):
    """Where one attempt to keep a link stands."""

    PAUSING = auto()  # Backing off from the last one.
    RESTORING = auto()  # The link is being given the agent's set-up.
    READY = auto()
    FAILED = auto()  # It never became ready.
    ENDED = auto()


_TRANSITIONS = {
    SupervisorState.PAUSING: (SupervisorState.RESTORING, SupervisorState.FAILED),
    SupervisorState.RESTORING: (SupervisorState.READY, SupervisorState.FAILED),
    SupervisorState.READY: (SupervisorState.ENDED,),
    SupervisorState.FAILED: (),
    SupervisorState.ENDED: (),
}


class _LinkAttempt:
    """One link, from the pause before it to its end."""

    link: Link
    failure: GatewayError

    def __init__(self, number: int, starts_at: float) -> None:
        self.number = number
        self.starts_at = starts_at
        self.state = StateMachine(_TRANSITIONS)
        self.lifetime = anyio.CancelScope()
        self.has_run_a_tool = False

    @property
    def is_usable(self) -> bool:
        return self.state.now is SupervisorState.READY and self.link.failure is None


class Supervisor:
    """Reconnects to a server, so that a call fails only while the server really is gone."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._side = side
        self._connect = connect
        self._name = context.server.name
        self._attempt: _LinkAttempt | None = None
        self._attempts = count()
        # A remote server's handshake costs nothing here, and an inline one is nobody else's.
        is_child = context.server.url is None
        self._starts = context.gateway.failed_starts[self._name] if is_child else None
        self._latest: Link | None = None
        self._back_off = BackOff()
        self._not_before = 0.0
        self._last_failure = ""
        self._setup = SessionSetup()

    @property
    def relates_questions(self) -> bool:
        """Whether the latest link shows which call a server's request belongs to."""
        return self._latest is not None and self._latest.relates_questions

    async def exchange(self, request: Json, call: Call) -> Json:
        call.timeout_seconds = self._context.server.timeout_seconds
        if request["method"] == messages.LISTEN:
            return await keep_listening(self._exchange, request, call)
        try:
            return await self._exchange(request, call)
        except BrokenAnswerError as error:
            if not (isinstance(error, NotDeliveredError) or request["method"] in messages.LISTS):
                raise
            return await self._exchange(request, call)

    async def notify(self, notification: Json) -> None:
        try:
            attempt = await self._wait_ready()
        finally:
            # Not sooner, or a link that is being restored would get it twice.
            self._setup.record_notification(notification)
        await attempt.link.notify(notification)

    def start_over(self) -> None:
        """Drop the link and all that was set up on it. The next request gets a fresh one."""
        self._setup = SessionSetup()
        self._back_off.reset()
        self._not_before = 0
        self._drop_link()

    def _drop_link(self) -> None:
        if self._attempt is not None:
            self._attempt.lifetime.cancel()
            self._attempt = None

    async def _exchange(self, request: Json, call: Call) -> Json:
        attempt = self._attempt
        if attempt is None or not attempt.is_usable:
            attempt = await self._wait_ready()
        if call.same_link is not None and not call.same_link.admits(self, attempt.number):
            raise LinkReplacedError(
                f"Server {self._name} keeps restarting, so the call was not sent."
            )
        if request["method"] == "initialize":
            response = await self._initialize(attempt, request, call)
        else:
            response = await attempt.link.exchange(request, call)
        if request["method"] != "tools/call":
            self._setup.record(request, response)
        elif "result" in response:
            attempt.has_run_a_tool = True
        return response

    async def _initialize(self, attempt: _LinkAttempt, request: Json, call: Call) -> Json:
        """Send the handshake, and record for all connections whether the child survived it."""
        try:
            response = await attempt.link.exchange(request, call)
        except UnavailableError as error:
            has_died = attempt.link.failure is not None and not attempt.lifetime.cancel_called
            if self._starts is not None and has_died and not self._context.background.is_closed:
                self._starts.add(attempt.starts_at, self._masked_cause(error))
            raise
        if self._starts is not None:
            self._starts.clear()
        return response

    async def _wait_ready(self) -> _LinkAttempt:
        """Return an attempt whose link is ready, and begin one if there is none."""
        attempt = self._attempt
        if attempt is not None and attempt.state.now is SupervisorState.READY:
            if attempt.link.failure is None:
                return attempt
            self._end(attempt, attempt.link.failure)  # Its own task has yet to notice.
        if self._context.background.is_closed:
            raise self._closed_error()
        attempt = self._attempt or self._begin()
        wait = attempt.starts_at - anyio.current_time()
        if wait > _MAX_WAIT_SECONDS:
            raise UnavailableError(
                f"{self._last_failure}\nThe gateway tries again in {wait:.0f} s."
            )
        await attempt.state.wait_while(SupervisorState.PAUSING, SupervisorState.RESTORING)
        if attempt.state.now is SupervisorState.FAILED:
            raise copy(attempt.failure)
        return attempt

    def _begin(self) -> _LinkAttempt:
        starts_at = max(self._not_before, anyio.current_time())
        if self._starts is not None and self._starts.not_before > starts_at:
            starts_at, self._last_failure = self._starts.not_before, self._starts.cause
        self._attempt = _LinkAttempt(next(self._attempts), starts_at)
        self._context.background.spawn(self._run, self._attempt)
        return self._attempt

    async def _run(self, attempt: _LinkAttempt) -> None:
        """Open an attempt's link after its pause, and hold it until it is lost or dropped."""
        failure = self._closed_error()
        try:
            with attempt.lifetime:
                await anyio.sleep_until(attempt.starts_at)
                attempt.link = self._latest = cast(Link, self._connect(self._context, self._side))
                attempt.state.move(SupervisorState.RESTORING)
                await self._restore(attempt.link)
                attempt.state.move(SupervisorState.READY)
                failure = await attempt.link.wait_lost()
        except GatewayError as error:
            failure = UnavailableError(str(error))
        finally:
            if attempt.state.now is not SupervisorState.PAUSING:
                attempt.link.close()
            if attempt.state.now is not SupervisorState.ENDED:
                self._end(attempt, failure)

    def _end(self, attempt: _LinkAttempt, failure: GatewayError) -> None:
        """Record why an attempt ended, and schedule the next."""
        was_ready = attempt.state.now is SupervisorState.READY
        attempt.failure = failure
        attempt.state.move(SupervisorState.ENDED if was_ready else SupervisorState.FAILED)
        if self._attempt is not attempt or self._context.background.is_closed:
            return
        self._attempt = None
        if attempt.has_run_a_tool:
            self._back_off.reset()
        now = anyio.current_time()
        lasted = now - attempt.starts_at if was_ready else 0
        self._not_before = now + self._back_off.next_pause(lasted)
        cause = self._masked_cause(failure)
        if cause != self._last_failure:
            log.warning("%s", cause)
        self._last_failure = cause
        if self._setup:  # Waiting for the next call would lose the notifications until then.
            self._begin()

    async def _restore(self, link: Link) -> None:
        """Replay the agent's set-up on a new link. Raise GatewayError if the link is of no use."""
        if not self._setup:
            return

        def skip(method: str, error: GatewayError) -> None:
            if link.failure is not None:
                raise error
            cause = self._masked_cause(error)
            log.warning("[%s] did not take %s again: %s", self._name, method, cause)

        context = self._context
        call = Call(context.client.caller, timeout_seconds=context.server.timeout_seconds)
        refusal = f"Server {self._name} refused a new handshake"
        await self._setup.replay_handshake(link, call, refusal)
        await self._setup.replay_rest(link, call.aside, skip)
        if self._last_failure:
            log.info("[%s] is back", self._name)
        self._context.background.spawn(self._announce_changes)

    async def _announce_changes(self) -> None:
        for kind in self._changed_lists():
            await self._side.notify(messages.list_changed(kind))

    def _changed_lists(self) -> list[str]:
        """Return the lists that a new link may have changed, if the agent expects news of them."""
        return announced_lists(self._setup.capabilities)

    def _masked_cause(self, failure: GatewayError) -> str:
        """Mask an error's text, which may quote the server and is logged below the guard."""
        return self._context.rules.redactor.redact(str(failure))

    def _closed_error(self) -> GatewayError:
        return UnavailableError(f"The connection to server {self._name} was closed.")
