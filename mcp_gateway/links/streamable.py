"""Speaks Streamable HTTP to a server, in both eras."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

import anyio
import httpx2
from msgspec import Struct

from mcp_gateway.core import headers as names
from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.backoff import BackOff
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import (
    BrokenAnswerError,
    ConnectionLostError,
    GatewayError,
    UnavailableError,
)
from mcp_gateway.core.events import EventFramer
from mcp_gateway.core.framing import Frame, object_in
from mcp_gateway.core.messages import Json, field
from mcp_gateway.links.http_client import HttpClient, media_type, read_events, read_frame
from mcp_gateway.links.http_failures import lost_session_error
from mcp_gateway.links.inbox import OnLost, Receive, Reply

# A stream ends right after its answer, and reading to the end keeps the connection for reuse.
_STREAM_END_SECONDS = 0.05
# What a server announces before its GET stream is open is lost, but some delay the headers.
_STREAM_OPEN_SECONDS = 0.25
_MIN_RETRY_SECONDS = 0.1
_MAX_FRUITLESS_RESUMES = 5
_DELETE_SECONDS = 1
# With one of these a server speaks about the request, rather than about itself or the user.
_ABOUT_THE_REQUEST = (400, 404, 406, 409, 415, 422)


class NotStreamableError(UnavailableError):
    """The URL does not take POSTs, so it may be an HTTP+SSE server."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


class StreamableSession(Struct, eq=False):
    """A POST for each message, and in the handshake era a session with a stream of its own."""

    _http: HttpClient
    _receive: Receive
    _on_lost: OnLost
    _background: Background
    # The session's id and version, once there has been a handshake.
    _session: dict[str, str] = {}
    _is_lost: bool = False

    async def send(self, message: Json, extra: Mapping[str, str], reply: Reply | None) -> None:
        """Post a message and pass its answer to `reply`, resuming the stream if that breaks."""
        method = message.get("method")
        if method == messages.CANCELLED and not self._session:
            return  # Closing its stream has cancelled a stateless request.
        headers = {"accept": f"{names.JSON}, {names.EVENT_STREAM}", "content-type": names.JSON}
        if messages.is_stateless(message):
            headers |= {**extra, **names.routing_headers(message)}
        else:
            headers |= self._session
        events = EventFramer(self._http.bounds)
        try:
            async with self._http.open("POST", headers, encode(message)) as response:
                if not response.is_success:
                    await self._handle_error_status(response, message, reply)
                    return
                if reply is None or response.status_code == HTTPStatus.ACCEPTED:
                    await self._http.read_short_body(response)
                    reply = None
                elif method == "initialize":
                    await self._read(response, events, self._recording_handshake(response, reply))
                else:
                    await self._read(response, events, reply)
        except ConnectionLostError:
            raise  # Also if another request has ended the link: this says whether this one ran.
        except UnavailableError:
            if reply is None or not (reply.is_complete or events.last_id):
                raise
        if reply is not None and not reply.is_complete:
            await self._resume(events, reply)
        if method == messages.INITIALIZED:
            is_open = anyio.Event()
            self._background.spawn(self._listen, is_open)
            with anyio.move_on_after(_STREAM_OPEN_SECONDS):
                await is_open.wait()

    async def close(self) -> None:
        """End the session at the server, if it has one."""
        if names.SESSION_ID in self._session and not self._is_lost:
            with anyio.move_on_after(_DELETE_SECONDS), suppress(GatewayError):
                async with self._http.open("DELETE", self._session):
                    pass

    def _recording_handshake(self, response: httpx2.Response, reply: Reply) -> Reply:
        """Record the session's id, and wrap `reply` to record the version that the server chose."""
        if session_id := response.headers.get(names.SESSION_ID):
            if not (session_id.isascii() and session_id.isprintable()):
                raise UnavailableError(
                    f"Server {self._http.name} sent a session id that is not ASCII."
                )
            self._http.learn_session([session_id])
            self._session[names.SESSION_ID] = session_id

        async def receive(frame: Frame) -> None:
            version = field(object_in(frame), "result").get("protocolVersion")
            if isinstance(version, str) and version.isascii() and version.isprintable():
                self._session[names.PROTOCOL_VERSION] = version
            await reply.receive(frame)

        return Reply(reply.pending, receive)

    async def _read(self, response: httpx2.Response, events: EventFramer, reply: Reply) -> None:
        if media_type(response) == names.EVENT_STREAM:
            await self._read_stream(response, events, reply)
            return
        if "html" not in media_type(response):
            body = await read_frame(response, self._http.bounds)
            if body:
                await reply.receive(body)
        if not reply.is_complete:
            raise UnavailableError(self._http.explain_rejection(response, None))

    async def _read_stream(
        self, response: httpx2.Response, events: EventFramer, reply: Reply
    ) -> None:
        """Pass a stream's events to `reply`, and stop reading soon after its answer."""

        async def receive(frame: Frame) -> None:
            if not reply.is_complete:
                await reply.receive(frame)
                if reply.is_complete:
                    reading.deadline = anyio.current_time() + _STREAM_END_SECONDS

        def refuse(_endpoint: str) -> None:
            raise NotStreamableError(f'Server {self._http.name} needs transport "sse".')

        with anyio.CancelScope() as reading:
            await read_events(response, events, receive, refuse)

    async def _resume(self, events: EventFramer, reply: Reply) -> None:
        """Fetch the rest of a call's stream, which broke or which its server closed for polling."""
        if not (events.last_id and self._session):
            raise BrokenAnswerError(
                f"Server {self._http.name} closed the stream before it answered."
            )
        back_off, failures = BackOff(), 0
        while not reply.is_complete:
            pause = back_off.next_pause() if failures else 0
            await anyio.sleep(max(pause, events.retry_seconds or 0, _MIN_RETRY_SECONDS))
            position, events = events.last_id, events.resumed()
            try:
                await self._read_rest(events, reply)
            except BrokenAnswerError:
                failures += 1
                if events.last_id != position:
                    back_off, failures = BackOff(), 0
                if failures == _MAX_FRUITLESS_RESUMES:
                    raise

    async def _read_rest(self, events: EventFramer, reply: Reply) -> None:
        async with self._http.open("GET", self._stream_headers(events)) as response:
            if response.is_success:
                await self._read(response, events, reply)
                return
        cause = self._http.explain_rejection(response, None)
        # With 409 a server says that it has yet to notice the last stream's end.
        is_transient = response.is_server_error or response.status_code == HTTPStatus.CONFLICT
        raise BrokenAnswerError(cause) if is_transient else UnavailableError(cause)

    async def _handle_error_status(
        self, response: httpx2.Response, message: Json, reply: Reply | None
    ) -> None:
        """Pass on an HTTP error that answers the request, and raise for any other."""
        status, body = response.status_code, await self._http.read_short_body(response)
        value = object_in(body)
        error = field(value, "error") if "jsonrpc" in value else {}
        # A server that gives out no id may still forget its handshake, but 404 does not say so.
        has_session = names.SESSION_ID in self._session or (bool(self._session) and status != 404)
        loss = lost_session_error(self._http.name, status, body) if has_session else None
        if loss is not None:
            self._is_lost = True
            raise loss
        is_answer = status == 500 and value.get("id") == message.get("id")
        if body and error and reply and (status in _ABOUT_THE_REQUEST or is_answer):
            await reply.receive(body)
            return
        cause = self._http.explain_rejection(response, body)
        if status in (400, 404, 405):
            raise NotStreamableError(cause, status)
        raise UnavailableError(cause)

    async def _listen(self, is_open: anyio.Event) -> None:
        """Keep the stream for messages that belong to no request open, if the server has one."""
        events, back_off, has_worked = EventFramer(self._http.bounds), BackOff(), False
        while True:
            opened_at = anyio.current_time()
            with suppress(UnavailableError):
                async with self._http.open("GET", self._stream_headers(events)) as response:
                    is_open.set()
                    if has_worked and response.status_code in (400, 404):
                        ended = f"Server {self._http.name} has ended the session."
                        self._on_lost(UnavailableError(ended))
                    if response.is_success and media_type(response) == names.EVENT_STREAM:
                        has_worked = True
                        await read_events(response, events, self._receive)
                    elif response.status_code < 500 and response.status_code not in (409, 429):
                        return
            pause = back_off.next_pause(anyio.current_time() - opened_at)
            await anyio.sleep(max(pause, events.retry_seconds or 0, _MIN_RETRY_SECONDS))
            events = events.resumed()

    def _stream_headers(self, events: EventFramer) -> dict[str, str]:
        position = {"last-event-id": events.last_id} if events.last_id else {}
        return {"accept": names.EVENT_STREAM, **self._session, **position}
