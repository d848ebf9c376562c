"""Reads and writes server-sent events. Unlike a library's reader, it survives an oversized one."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcp_gateway.core.codec import encode_framed
from mcp_gateway.core.framing import LINES_BETWEEN_PAUSES, Bounds, Frame, FrameBuffer

KEEP_ALIVE = b": keep-alive\n\n"

_DATA = b"data:"
_MAX_FIELD_BYTES = 8192


def encode_event(message: object) -> bytearray:
    """Encode a message as one event."""
    return encode_framed(message, b"event: message\ndata: ", b"\n\n")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where an HTTP+SSE server wants messages posted."""

    url: str


class EventFramer:
    """Cuts one stream into events, and knows where to resume it."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._lines = 0
        self._data = FrameBuffer(bounds)
        self._line = b""  # The present line, until it turns out to be data.
        self._is_data = False
        self._name = b""
        self._id: str | None = None
        self._after_return = False
        # For resuming the stream.
        self.last_id: str | None = None
        self.retry_seconds: float | None = None

    def resumed(self) -> "EventFramer":
        """Make a framer for the stream that continues this one. A half-read event comes again."""
        framer = EventFramer(self._bounds)
        framer._id = framer.last_id = self.last_id
        framer.retry_seconds = self.retry_seconds
        return framer

    def feed(self, chunk: bytes) -> Iterator[Frame | Endpoint | None]:
        """Yield the events that `chunk` completes, and None for a pause."""
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        view, start = memoryview(chunk), 0
        while (end := chunk.find(b"\n", start)) != -1:
            self._extend_line(view[start:end])
            start, self._lines = end + 1, self._lines + 1
            if (event := self._end_line()) or self._lines % LINES_BETWEEN_PAUSES == 0:
                yield event
        self._extend_line(view[start:])

    def _extend_line(self, piece: memoryview) -> None:
        if not self._is_data:
            room = _MAX_FIELD_BYTES - len(self._line)
            self._line = (self._line + piece[:room]).removeprefix(b"\xef\xbb\xbf")
            if not self._line.startswith(_DATA):
                return
            self._is_data, piece = True, piece[room:]
            self._data.add(self._line[len(_DATA) :])
        self._data.add(piece)

    def _end_line(self) -> Frame | Endpoint | None:
        line, was_data = self._line, self._is_data
        self._line, self._is_data = b"", False
        name, _, value = line.partition(b":")
        if was_data:
            self._data.add(b"\n")
        elif name == b"event":
            self._name = value.strip()
        elif name == b"id" and value.isascii() and value.decode().isprintable():
            self._id = value.strip().decode()
        elif name == b"retry" and value.strip().isdigit():
            self.retry_seconds = int(value.strip()[:9]) / 1000
        elif not line:
            return self._end_event()
        return None

    def _end_event(self) -> Frame | Endpoint | None:
        name, self._name, self.last_id = self._name, b"", self._id
        if name in (b"", b"message"):
            return self._data.take()
        text = self._data.take_text()
        return Endpoint(text.strip()) if name == b"endpoint" else None
