"""Chooses the stream on which a session's message reaches its agent."""

from collections import deque

from mcp_gateway.core import messages
from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import Json
from mcp_gateway.hosting.wire import ResponseWriter

# A server on stdio does not say which call these belong to, but they nearly always belong to one,
# and on a call's stream they cannot be overtaken by its answer.
_DURING_A_CALL = (messages.LOG, *messages.FOR_A_PERSON)
_MAX_QUEUED_BYTES = 1 << 20


class SessionStreams:
    """A session's open streams, and the messages that have found none."""

    def __init__(self) -> None:
        # The GET stream, and the responses to the POSTs in flight.
        self.get_stream: ResponseWriter | None = None
        self.calls: list[ResponseWriter] = []
        self._queue: deque[tuple[Json, int]] = deque()
        self._queued_bytes = 0

    @property
    def has_queued(self) -> bool:
        return bool(self._queue)

    @property
    def has_get_stream(self) -> bool:
        return self.get_stream is not None and self.get_stream.takes_events

    async def send(self, message: Json, own: ResponseWriter | None = None) -> None:
        """Send on the best open stream, else queue. `own` is the stream of its request."""
        calls = self.calls[::-1]
        is_from_call = isinstance(message, dict) and message.get("method") in _DURING_A_CALL
        for stream in (own, *(calls if is_from_call else ()), self.get_stream, *calls):
            if stream is not None and stream.takes_events:
                await stream.event(message)
                return
        self._queue.append((message, size := len(encode(message))))
        self._queued_bytes += size
        while self._queued_bytes > _MAX_QUEUED_BYTES and len(self._queue) > 1:
            self._queued_bytes -= self._queue.popleft()[1]

    async def flush(self, stream: ResponseWriter) -> None:
        """Send what was queued while no stream was open."""
        while self._queue and stream.takes_events:
            message, size = self._queue.popleft()
            self._queued_bytes -= size
            await stream.event(message)
