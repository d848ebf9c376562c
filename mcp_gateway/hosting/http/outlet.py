"""Choosing the stream on which a session's message reaches its agent."""

from collections import deque

from mcp_gateway.core import messages
from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import Json
from mcp_gateway.hosting.http.wire import ResponseWriter

# A server on stdio does not say which call these belong to, but they nearly always belong to one,
# and on a call's stream they cannot be overtaken by its answer.
_DURING_A_CALL = (messages.LOG, *messages.FOR_A_PERSON)
_MAX_HELD_BYTES = 1 << 20


class Outlet:
    """A session's open streams, and the messages that have found none."""

    def __init__(self) -> None:
        # The GET stream, and the responses to the POSTs in flight.
        self.standing: ResponseWriter | None = None
        self.calls: list[ResponseWriter] = []
        self._held: deque[tuple[Json, int]] = deque()
        self._held_bytes = 0

    @property
    def has_held(self) -> bool:
        return bool(self._held)

    @property
    def has_standing(self) -> bool:
        return self.standing is not None and self.standing.takes_events

    async def send(self, message: Json, own: ResponseWriter | None = None) -> None:
        """`own` is the response of the request that the message belongs to."""
        calls = self.calls[::-1]
        is_from_call = isinstance(message, dict) and message.get("method") in _DURING_A_CALL
        for stream in (own, *(calls if is_from_call else ()), self.standing, *calls):
            if stream is not None and stream.takes_events:
                await stream.event(message)
                return
        self._held.append((message, size := len(encode(message))))
        self._held_bytes += size
        while self._held_bytes > _MAX_HELD_BYTES and len(self._held) > 1:
            self._held_bytes -= self._held.popleft()[1]

    async def release(self, stream: ResponseWriter) -> None:
        """Send what came while no stream was open."""
        while self._held and stream.takes_events:
            message, size = self._held.popleft()
            self._held_bytes -= size
            await stream.event(message)
