"""Tracks the calls in flight on one link, and finds the one that a server's message belongs to."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import inf

import anyio
from msgspec import Struct

from mcp_gateway.core import messages
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError, TimedOutError
from mcp_gateway.core.messages import (
    SUBSCRIPTION_ID,
    Json,
    RequestId,
    as_id,
    field,
    replaced,
    request_meta,
)
from mcp_gateway.links.deadline import Deadline, DeadlineTimer, Pause

# How far an agent may fall behind on one call's notifications. Waiting for it instead would hold
# up every other call on the link.
_MAX_BACKLOG_BYTES = 16 << 20
_MESSAGE_OVERHEAD_BYTES = 1024
_MAX_ABANDONED = 1000
# Both wait for something to happen, however long that takes.
_UNLIMITED = (messages.LISTEN, "tasks/result")


class TokenBucket(Struct):
    """Limits a rate, and allows a burst of one second's worth."""

    per_second: int
    _allowance: float = inf  # It starts full: `take_token` caps this.
    _checked_at: float = 0

    def take_token(self) -> bool:
        """Count one event, and return whether it is within the rate."""
        now = time.monotonic()
        earned, self._checked_at = (now - self._checked_at) * self.per_second, now
        self._allowance = min(self._allowance + earned, self.per_second)
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True


class PendingCall:
    """One request that has yet to get its outcome."""

    def __init__(
        self,
        request: Json,
        call: Call,
        link_id: int,
        token: RequestId | None,
        server: str,
        timer: DeadlineTimer,
    ) -> None:
        self.request = request
        self.call = call
        self.link_id = link_id
        # The progress token that the server was given.
        self.token = token
        self.outcome: Json | Exception | None = None
        # Made at its first notification, which most calls never have.
        self.rate: TokenBucket | None = None
        self._server = server
        self._backlog: deque[tuple[Json, int]] = deque()
        self._backlog_bytes = 0
        self._arrival: asyncio.Future[None] | None = None
        self._waiting: anyio.CancelScope | None = None
        seconds = inf if request["method"] in _UNLIMITED else call.timeout_seconds
        self.deadline = Deadline(timer, seconds, self._time_out)

    def for_server(self) -> Json:
        """Return the request with the link's id and progress token in it."""
        request = {**self.request, "id": self.link_id}
        if self.token is None:
            return request
        return replaced(request, ("params", "_meta", "progressToken"), self.token)

    def timeout_scope(self) -> anyio.CancelScope:
        """Make a scope that the call's timeout cancels, for a wait that `finish` would not end."""
        self._waiting = anyio.CancelScope()
        return self._waiting

    async def notify(self, notification: Json) -> None:
        """Pass on a notification, with the agent's id and progress token back in it."""
        notification = self._with_agents_id(notification, "params")
        if notification["method"] == messages.PROGRESS:
            self.deadline.restart()
            if field(notification, "params").get("progressToken") == self.token:
                token = request_meta(self.request).get("progressToken")
                notification = replaced(notification, ("params", "progressToken"), token)
        await self.call.notify(notification)

    def queue(self, notification: Json, size: int) -> None:
        """Queue a notification for `response` to pass on. Fail the call if too many are waiting."""
        if self._backlog and self._backlog_bytes > _MAX_BACKLOG_BYTES:
            self.finish(GatewayError("The agent fell too far behind this call's notifications."))
        elif self.outcome is None:
            self._backlog.append((notification, size + _MESSAGE_OVERHEAD_BYTES))
            self._backlog_bytes += size + _MESSAGE_OVERHEAD_BYTES
            self._wake()

    def finish(self, outcome: Json | Exception) -> None:
        """Set the call's response or error, unless it has one."""
        if self.outcome is None:
            self.outcome = outcome
            self._wake()

    async def response(self) -> Json:
        """Pass on the call's notifications until it has an outcome, and return or raise that."""
        while self._backlog or self.outcome is None:
            if self._backlog:
                notification, size = self._backlog.popleft()
                self._backlog_bytes -= size
                with self.timeout_scope():
                    await self.notify(notification)
            else:
                self._arrival = asyncio.Future()
                await self._arrival
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return {**self._with_agents_id(self.outcome, "result"), "id": self.request["id"]}

    def _with_agents_id(self, message: Json, body: str) -> Json:
        if SUBSCRIPTION_ID in field(message, body, "_meta"):
            return replaced(message, (body, "_meta", SUBSCRIPTION_ID), self.request["id"])
        return message

    def _time_out(self) -> None:
        server, seconds = self._server, self.call.timeout_seconds
        self._backlog.clear()
        silent = f"Server {server} gave no answer or progress for {seconds:g} s"
        setting = f"servers.{server}.timeout_seconds"
        self.finish(TimedOutError(f"{silent}, so the call was cancelled ({setting})."))
        if self._waiting is not None:
            self._waiting.cancel()

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)


class PendingCalls:
    """Finds a request by the id or the progress token that its server was given."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._ids = count(1)
        self._by_id: dict[RequestId | None, PendingCall] = {}
        self._by_token: dict[RequestId | None, PendingCall] = {}
        # The server may still be working on these, so their tokens are not given out again.
        self._abandoned: BoundedTable[RequestId | None, bool] = BoundedTable(_MAX_ABANDONED)
        self.timer = DeadlineTimer()
        # For the open questions that name no call.
        self._pauses: list[Pause] = []

    def all(self) -> list[PendingCall]:
        return list(self._by_id.values())

    def only(self) -> PendingCall | None:
        """Return the call in flight, if there is just one. Subscriptions do not count."""
        calls = self._all_but_subscriptions()
        return calls[0] if len(calls) == 1 else None

    def open(self, request: Json, call: Call) -> PendingCall:
        """Register a request under a new id, and under a progress token that is not in use."""
        link_id = next(self._ids)
        token = as_id(request_meta(request).get("progressToken"))
        # Stateless requests share a link, and may share a token.
        while token is not None and (token in self._by_token or self._abandoned.get(token)):
            token = f"{token}-{link_id}"
        pending = PendingCall(request, call, link_id, token, self._server, self.timer)
        self._by_id[link_id] = pending
        if token is not None:
            self._by_token[token] = pending
        for pause in self._pauses:
            pause.hold(pending.deadline)
        return pending

    def close(self, pending: PendingCall) -> None:
        """Forget a call that has ended."""
        pending.deadline.stop()
        for pause in self._pauses:
            pause.forget(pending.deadline)
        del self._by_id[pending.link_id]
        if pending.token is not None:
            del self._by_token[pending.token]
            if not isinstance(pending.outcome, dict):
                self._abandoned.put(pending.token, True)

    @contextmanager
    def paused(self, asker: PendingCall | None) -> Iterator[None]:
        """Pause the asker's deadline while a person is asked, or every call's if none is named."""
        calls = [asker] if asker else self._all_but_subscriptions()
        pause = Pause(each.deadline for each in calls)
        if asker is None:
            self._pauses.append(pause)
        try:
            yield
        finally:
            pause.end()
            if asker is None:
                self._pauses.remove(pause)

    def is_stale(self, notification: Json) -> bool:
        """Say whether a notification is for a call that was given up, or an ended subscription."""
        params = field(notification, "params")
        if notification["method"] == messages.PROGRESS:
            return bool(self._abandoned.get(as_id(params.get("progressToken"))))
        return SUBSCRIPTION_ID in field(params, "_meta")

    def with_id(self, link_id: object) -> PendingCall | None:
        """Find the call with this id, in any form in which servers echo one."""
        if isinstance(link_id, str) and link_id.isascii() and link_id.isdigit():
            link_id = int(link_id[:20])  # Some servers quote every id.
        elif isinstance(link_id, float) and link_id.is_integer():
            link_id = int(link_id)  # Gson reads every number as a double.
        return self._by_id.get(as_id(link_id))

    def owner_of(self, notification: Json) -> PendingCall | None:
        """Find the call that a notification belongs to, if it shows that."""
        params = field(notification, "params")
        if notification["method"] == messages.PROGRESS:
            return self._by_token.get(as_id(params.get("progressToken")))
        if SUBSCRIPTION_ID in field(params, "_meta"):
            named = self.with_id(params["_meta"][SUBSCRIPTION_ID])
            return named if named and named.request["method"] == messages.LISTEN else None
        if notification["method"] == messages.LOG:
            # A stateless server logs only for a request that asked it to.
            asking = [c for c in self.all() if messages.LOG_LEVEL in request_meta(c.request)]
            return asking[0] if len(asking) == 1 else None
        return None

    def _all_but_subscriptions(self) -> list[PendingCall]:
        return [each for each in self.all() if each.request["method"] != messages.LISTEN]
