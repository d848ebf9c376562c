"""The calls in flight on one link, and which of them a server's message belongs to."""

from collections import deque
from itertools import count

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Channel
from mcp_gateway.core.messages import (
    SUBSCRIPTION_ID,
    Json,
    RequestId,
    as_id,
    field,
    replaced,
    request_meta,
)
from mcp_gateway.links.rate import Rate

# How far an agent may fall behind on one call's notifications. Waiting for it instead would hold
# up every other call on the link.
_MAX_BACKLOG_BYTES = 16 << 20
_MESSAGE_OVERHEAD_BYTES = 1024
_MAX_ABANDONED = 1000


class Call:
    def __init__(
        self, request: Json, channel: Channel, link_id: int, token: RequestId | None, rate: Rate
    ) -> None:
        self.request = request
        self.channel = channel
        self.link_id = link_id
        # The progress token that the server was given.
        self.token = token
        self.rate = rate
        self.outcome: Json | Exception | None = None
        self._backlog: deque[tuple[Json, int]] = deque()
        self._backlog_bytes = 0
        self._arrival: anyio.Event | None = None

    def for_server(self) -> Json:
        request = {**self.request, "id": self.link_id}
        if self.token is None:
            return request
        return replaced(request, ("params", "_meta", "progressToken"), self.token)

    def for_agent(self, message: Json) -> Json:
        """A message of this call, with the agent's id and progress token back in it."""
        body = "params" if "method" in message else "result"
        if SUBSCRIPTION_ID in field(message, body, "_meta"):
            message = replaced(message, (body, "_meta", SUBSCRIPTION_ID), self.request["id"])
        is_progress = message.get("method") == messages.PROGRESS
        if is_progress and field(message, "params").get("progressToken") == self.token:
            token = request_meta(self.request).get("progressToken")
            return replaced(message, ("params", "progressToken"), token)
        return message if "method" in message else {**message, "id": self.request["id"]}

    def queue(self, notification: Json, size: int) -> None:
        if self._backlog and self._backlog_bytes > _MAX_BACKLOG_BYTES:
            self.finish(GatewayError("The agent fell too far behind this call's notifications."))
        elif self.outcome is None:
            self._backlog.append((notification, size + _MESSAGE_OVERHEAD_BYTES))
            self._backlog_bytes += size + _MESSAGE_OVERHEAD_BYTES
            self._wake()

    def finish(self, outcome: Json | Exception) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self._wake()

    async def response(self) -> Json:
        """Pass on the call's notifications until its outcome is there."""
        while self._backlog or self.outcome is None:
            if self._backlog:
                notification, size = self._backlog.popleft()
                self._backlog_bytes -= size
                await self.channel.notify(self.for_agent(notification))
            else:
                self._arrival = anyio.Event()
                await self._arrival.wait()
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.for_agent(self.outcome)

    def _wake(self) -> None:
        if self._arrival is not None:
            self._arrival.set()


class Calls:
    def __init__(self, notifications_per_second: int) -> None:
        self._per_second = notifications_per_second
        self._ids = count(1)
        self._by_id: dict[RequestId | None, Call] = {}
        self._by_token: dict[RequestId | None, Call] = {}
        # The server may still be working on these, so their tokens are not given out again.
        self._abandoned: BoundedTable[RequestId | None, bool] = BoundedTable(_MAX_ABANDONED)

    def all(self) -> list[Call]:
        return list(self._by_id.values())

    def only(self) -> Call | None:
        """The call in flight, if there is just one. Subscriptions do not count."""
        calls = [call for call in self.all() if call.request["method"] != messages.LISTEN]
        return calls[0] if len(calls) == 1 else None

    def open(self, request: Json, channel: Channel) -> Call:
        link_id = next(self._ids)
        token = as_id(request_meta(request).get("progressToken"))
        # Stateless requests share a link, and may share a token.
        while token in self._by_token or self._abandoned.get(token):
            token = f"{token}-{link_id}"
        call = self._by_id[link_id] = Call(request, channel, link_id, token, Rate(self._per_second))
        if token is not None:
            self._by_token[token] = call
        return call

    def close(self, call: Call) -> None:
        del self._by_id[call.link_id]
        self._by_token.pop(call.token, None)
        if call.token is not None and not isinstance(call.outcome, dict):
            self._abandoned.put(call.token, True)

    def is_stale(self, notification: Json) -> bool:
        """Whether it is the progress of a call that was given up, or of an ended subscription."""
        params = field(notification, "params")
        if notification["method"] == messages.PROGRESS:
            return bool(self._abandoned.get(as_id(params.get("progressToken"))))
        return SUBSCRIPTION_ID in field(params, "_meta")

    def with_id(self, link_id: object) -> Call | None:
        if isinstance(link_id, str) and link_id.isascii() and link_id.isdigit():
            link_id = int(link_id[:20])  # Some servers quote every id.
        return self._by_id.get(as_id(link_id))

    def owner_of(self, notification: Json) -> Call | None:
        params = field(notification, "params")
        if notification["method"] == messages.PROGRESS:
            return self._by_token.get(as_id(params.get("progressToken")))
        if SUBSCRIPTION_ID in field(params, "_meta"):
            call = self.with_id(params["_meta"][SUBSCRIPTION_ID])
            return call if call and call.request["method"] == messages.LISTEN else None
        if notification["method"] == messages.LOG:
            # A stateless server logs only for a request that asked it to.
            asking = [c for c in self.all() if messages.LOG_LEVEL in request_meta(c.request)]
            return asking[0] if len(asking) == 1 else None
        return None
