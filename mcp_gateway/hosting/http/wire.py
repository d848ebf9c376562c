"""One HTTP request and its response."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Literal

import anyio
from starlette.responses import Response
from starlette.types import Receive, Send

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.codec import encode
from mcp_gateway.core.events import KEEP_ALIVE, encode_event
from mcp_gateway.core.framing import BadFrame, Bounds, Frame, FrameBuffer
from mcp_gateway.core.headers import EVENT_STREAM, JSON
from mcp_gateway.hosting.http.headers import Headers

Kind = Literal["events", "json"]

TRY_LATER = {"retry-after": "5"}

# nginx holds a response back until it ends, unless told not to.
_STREAMING = [(b"cache-control", b"no-store, no-transform"), (b"x-accel-buffering", b"no")]
_MEDIA_TYPES = {"events": EVENT_STREAM.encode(), "json": JSON.encode()}
# Most calls are over by then, and are spared the cost of a task that watches their connection.
_UNWATCHED_SECONDS = 0.02


class HTTPError(Exception):
    """The request gets an HTTP error, with a JSON-RPC error as its body."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        code: int = messages.INVALID_REQUEST,
        request_id: object = None,
        data: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        body = encode(messages.error_response(request_id, code, message, data))
        self.response = Response(body, status, headers, JSON)


async def read_frame(headers: Headers, receive: Receive, bounds: Bounds) -> Frame:
    # A web page can post a form to any address, but cannot give it this type unasked.
    if not headers.get("content-type", "").lower().startswith(JSON):
        raise HTTPError(415, f"The body must be {JSON}.")
    buffer = FrameBuffer(bounds)
    while True:
        event = await receive()
        if event["type"] == "http.disconnect":
            raise HTTPError(400, "The body was cut off.")
        buffer.add(event.get("body", b""))
        if not event.get("more_body"):
            break
    if (frame := buffer.take()) is None:
        raise HTTPError(400, "The body is empty.", code=messages.PARSE_ERROR)
    return frame


def status_of_unreadable(frame: BadFrame) -> int:
    return 413 if frame.is_too_large else 400


class ResponseWriter:
    """A response that is plain JSON unless something has to be streamed first.

    Python clients refuse an event over 1 MiB, so a large file must not become one needlessly.
    """

    def __init__(
        self, receive: Receive, send: Send, background: Background, *, can_stream: bool = True
    ) -> None:
        self._receive = receive
        self._send = send
        self._background = background
        self._can_stream = can_stream
        self._kind: Kind | None = None
        self._turn = asyncio.Lock()  # anyio's takes several times as long to make and to take.
        self._is_over = False
        self._watching: asyncio.TimerHandle | anyio.CancelScope | None = None
        self.headers: dict[str, str] = {}

    @property
    def takes_events(self) -> bool:
        return self._can_stream and not self._is_over and self._kind != "json"

    async def event(self, message: object) -> None:
        """Waits while the client is not reading."""
        if self.takes_events:
            await self.write("events", encode_event(message))

    async def write(self, kind: Kind, data: bytes | bytearray) -> None:
        async with self._turn:
            if self._is_over:
                return
            if self._kind is None:
                await self._start(kind, 200, _STREAMING)
            if self._kind == kind:
                await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def wait_writable(self) -> None:
        async with self._turn:
            pass

    async def finish(self, response: object = None, status: int = 200) -> None:
        async with self._turn:
            if self._is_over:
                return
            self._is_over = True
            body: bytes | bytearray = b""
            if response is not None:
                body = encode_event(response) if self._kind == "events" else encode(response)
            if self._kind is None:
                await self._start("json", status, [(b"content-length", b"%d" % len(body))])
            await self._send({"type": "http.response.body", "body": body})

    def watch(
        self, interval: float, idle_kind: Callable[[], Kind], on_gone: Callable[[], object]
    ) -> None:
        """Until `unwatch`, keep the connection alive and call `on_gone` if the client closes it."""

        def begin() -> None:
            self._watching = anyio.CancelScope()
            self._background.spawn(self._watch, self._watching, interval, idle_kind, on_gone)

        self._watching = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, begin)

    def unwatch(self) -> None:
        if self._watching is not None:
            self._watching.cancel()
            self._watching = None

    async def _watch(
        self,
        scope: anyio.CancelScope,
        interval: float,
        idle_kind: Callable[[], Kind],
        on_gone: Callable[[], object],
    ) -> None:
        with scope:
            while True:
                with anyio.move_on_after(interval):
                    while (await self._receive())["type"] != "http.disconnect":
                        pass
                    break
                kind = self._kind or (idle_kind() if self._can_stream else "json")
                await self.write(kind, KEEP_ALIVE if kind == "events" else b" ")
            if not self._is_over:
                self._is_over = True
                on_gone()

    async def _start(self, kind: Kind, status: int, extra: list[tuple[bytes, bytes]]) -> None:
        raw = [(b"content-type", _MEDIA_TYPES[kind]), *extra]
        for name, value in self.headers.items():
            raw.append((name.encode(), value.encode()))
        await self._send({"type": "http.response.start", "status": status, "headers": raw})
        self._kind = kind
