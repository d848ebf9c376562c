"""Cuts a byte stream into messages, within limits on their size and number of values.

Memory is bounded by the size limit: past it only a message's two ends are kept, which is where its
id stands.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from mcp_gateway.core import lazy
from mcp_gateway.core.codec import MIN_LONG_STRING, decode, decode_around_base64, decode_or_repair
from mcp_gateway.core.errors import GatewayError, LimitExceededError
from mcp_gateway.core.messages import Json, RequestId, as_id

_END_BYTES = 1024
_SCALAR_MEMBER = rb'\s*"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)\s*'
_LEADING_MEMBERS = lazy.regex(rb"\s*\{((?:%s,)+)" % _SCALAR_MEMBER)
_TRAILING_MEMBERS = lazy.regex(rb"((?:,%s)+)\}\s*\Z" % _SCALAR_MEMBER)

_STRING = lazy.regex(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_WINDOW_BYTES = 1 << 18
# Only one revision had batches, and nothing sends more than a handful of messages in one.
_MAX_BATCH = 1000
# After this many lines with no message, a framer lets its caller give other tasks a turn.
LINES_BETWEEN_PAUSES = 1000


class Bounds(NamedTuple):
    """The limits on one frame."""

    message_bytes: int
    # Parsed, a value takes a hundred times the bytes that it can be written in.
    values: int = 1_000_000
    # A server's broken text is still worth reading. An agent's may be about to be written down.
    repairs_text: bool = True


class BadFrame(Struct, frozen=True):
    """A frame that is too large or is not JSON, with what its ends tell."""

    error: GatewayError
    id: RequestId | None
    is_request: bool
    # The whole frame, unless it was too large: a part could end in half a secret.
    text: str | None = None

    @property
    def is_too_large(self) -> bool:
        return isinstance(self.error, LimitExceededError)


class Parsed(Struct, frozen=True):
    """A frame of JSON, and how many bytes it took."""

    value: Any
    size: int


Frame = Parsed | BadFrame


def object_in(frame: Frame | None) -> Json:
    """Return the frame's JSON object, or an empty one if it holds anything else."""
    if isinstance(frame, Parsed) and isinstance(frame.value, dict):
        return frame.value
    return {}


class FrameBuffer:
    """Collects the bytes of one frame, and parses them."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._data = bytearray()
        self.size = 0

    def add(self, piece: bytes | memoryview) -> None:
        """Append bytes. Past the size limit, keep only the frame's two ends."""
        self.size += len(piece)
        self._data += piece
        if self.size > self._bounds.message_bytes and len(self._data) > 2 * _END_BYTES:
            self._data = self._data[:_END_BYTES] + self._data[-_END_BYTES:]

    def take_text(self) -> str:
        """Empty the buffer and return it as text, for data that is no message."""
        data, self._data, self.size = self._data, bytearray(), 0
        return data.decode(errors="replace")

    def take(self) -> Frame | None:
        """Empty the buffer and return its frame, or None if it was blank."""
        data, size = self._data, self.size
        self._data, self.size = bytearray(), 0
        return _parse_frame(data, size, self._bounds)


def _parse_frame(data: bytes | bytearray, size: int, bounds: Bounds) -> Frame | None:
    """Parse and check a frame. Of one whose `size` is over the limit, `data` is only the ends."""
    max_bytes, max_values, _ = bounds
    if size > max_bytes:
        too_large = "a message is too large"
        return _bad_frame(data, LimitExceededError.of("message_bytes", max_bytes, too_large))
    if not data or data.isspace():
        return None
    # No value is written in less than two bytes, so this many need no counting.
    uncounted_bytes = 2 * max_values
    if size > MIN_LONG_STRING:
        with_files = decode_around_base64(data, uncounted_bytes)
        if isinstance(with_files, dict):
            return Parsed(with_files, size)
    if size > uncounted_bytes and _has_more_values(data, max_values):
        too_many = "a message holds too many values"
        return _bad_frame(data, LimitExceededError.of("values", max_values, too_many))
    try:
        value, is_repaired = decode_or_repair(data, non_finite=bounds.repairs_text)
    except ValueError as error:
        cause = GatewayError(f"a message is not valid JSON: {error}")
        return _bad_frame(data, cause, data[:size].decode(errors="replace"))
    if isinstance(value, list) and len(value) > _MAX_BATCH:
        return BadFrame(LimitExceededError(f"a batch has over {_MAX_BATCH} messages"), None, False)
    if is_repaired and not bounds.repairs_text:
        message = value if isinstance(value, dict) else {}
        cause = GatewayError("a message holds bytes that are not UTF-8, or half a surrogate pair")
        return BadFrame(cause, as_id(message.get("id")), "method" in message)
    return Parsed(value, size)


def _has_more_values(data: bytes | bytearray, limit: int) -> bool:
    """Say whether JSON holds over `limit` values, without parsing it."""

    def count_separators(text: bytes | bytearray) -> int:
        # `find` passes over a window of base64 much faster than `count` does.
        return sum(
            text.count(separator, start, start + _WINDOW_BYTES)
            for start in range(0, len(text), _WINDOW_BYTES)
            for separator in b",[{"
            if text.find(separator, start, start + _WINDOW_BYTES) != -1
        )

    # Commas inside strings do not count, but leaving them out is slow.
    return (
        count_separators(data) > limit
        and count_separators(_STRING.sub(b"", data, 2 * limit)) > limit
    )


def _bad_frame(data: bytes | bytearray, error: GatewayError, text: str | None = None) -> BadFrame:
    """Describe an unreadable frame, with the id and the method that its ends show."""
    members: Json = {}
    for found in (
        _LEADING_MEMBERS.match(data[:_END_BYTES]),
        _TRAILING_MEMBERS.search(data[-_END_BYTES:]),
    ):
        with suppress(ValueError):
            members |= decode(b"{%s}" % found[1].strip(b",")) if found else {}
    # A line of a server's log may well end in an id.
    if not data[:_END_BYTES].lstrip().startswith(b"{") or (text and "jsonrpc" not in members):
        members = {}
    return BadFrame(error, as_id(members.get("id")), "method" in members, text)


class LineFramer:
    """Cuts a stream that has one message to a line, as stdio does."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._buffer = FrameBuffer(bounds)
        self._lines = 0

    def feed(self, chunk: bytes) -> Iterator[Frame | None]:
        """Yield the frames that `chunk` completes, and None for a pause. b"" is the end."""
        chunk = chunk or b"\n"
        start, end = 0, chunk.find(b"\n")
        while end != -1:
            if self._buffer.size:
                self._buffer.add(memoryview(chunk)[start:end])
                frame = self._buffer.take()
            else:
                # With its line break, a chunk of one line is not copied.
                frame = _parse_frame(chunk[start : end + 1], end - start, self._bounds)
            start, end = end + 1, chunk.find(b"\n", end + 1)
            self._lines += 1
            if frame is not None or self._lines % LINES_BETWEEN_PAUSES == 0:
                yield frame
        if start < len(chunk):
            self._buffer.add(memoryview(chunk)[start:])
