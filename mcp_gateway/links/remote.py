"""Reaches a server at a URL, over whichever of the two HTTP transports it speaks."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import NoReturn

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.background import InFlight, open_background
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import OPENING_METHODS
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.framing import Parsed
from mcp_gateway.core.messages import CANCELLED, METHOD_NOT_FOUND, Json, error_response
from mcp_gateway.core.param_headers import ParamHeaderMirror
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.http_client import HttpClient
from mcp_gateway.links.inbox import Inbox, OnLost, Reply
from mcp_gateway.links.link import ServerLink
from mcp_gateway.links.sse import SseSession
from mcp_gateway.links.streamable import NotStreamableError, StreamableSession

# When one request finds the session gone, the others get this long to find out the same, which
# makes them safe to send again.
_LAST_REQUESTS_SECONDS = 0.5


class RemoteLink(ServerLink):
    """A link whose stateless calls repeat in headers the arguments that their schemas select."""

    @cached_property
    def _mirror(self) -> ParamHeaderMirror:
        return ParamHeaderMirror(super().exchange, self._limits)

    async def exchange(self, request: Json, call: Call) -> Json:
        return await self._mirror.exchange(request, call)


class RemoteTransport:
    """Streamable HTTP or HTTP+SSE. Unless the settings say which, the first message finds out."""

    def __init__(self, server: Server, redactor: Redactor, settings: Settings) -> None:
        self._server = server
        self._redactor = redactor
        self._settings = settings
        self._chosen: StreamableSession | SseSession | None = None
        self._choosing = anyio.Lock()
        self._requests = InFlight()
        self._scopes: set[anyio.CancelScope] = set()

    @property
    def relates_questions(self) -> bool:
        return isinstance(self._chosen, StreamableSession)

    async def run(self, inbox: Inbox, on_open: Callable[[], None], on_lost: OnLost) -> NoReturn:
        self._http = HttpClient(self._server, self._redactor, self._settings)
        try:
            async with open_background() as background:
                self._streamable = StreamableSession(self._http, inbox.receive, on_lost, background)
                self._new_sse = partial(SseSession, self._http, inbox.receive, on_lost, background)
                if self._server.transport == "sse":
                    self._chosen = await self._new_sse().open()
                elif self._server.transport == "http":
                    self._chosen = self._streamable
                on_open()
                await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await self._close()
        raise AssertionError

    def send_at_once(self, message: Json) -> bool:
        return False

    async def send(
        self, message: Json, headers: Mapping[str, str], reply: Reply | None = None
    ) -> None:
        with self._requests, anyio.CancelScope() as scope:
            self._scopes.add(scope)
            try:
                await self._send(message, headers, reply)
                return
            except NotStreamableError as refusal:
                if not (reply and refusal.status == 400 and message["method"] in OPENING_METHODS):
                    raise
                # That is how a server may refuse the opening of the other era.
                answer = error_response(message["id"], METHOD_NOT_FOUND, str(refusal))
                await reply.receive(Parsed(answer, 0))
                return
            finally:
                self._scopes.discard(scope)
        raise UnavailableError(f"The connection to server {self._server.name} was lost.")

    async def _send(self, message: Json, headers: Mapping[str, str], reply: Reply | None) -> None:
        if self._chosen is None:
            if message.get("method") in (None, CANCELLED):
                # An answer or a cancellation belongs to a request that has been tried this way.
                # It shows nothing of the transport, and that request may be waiting for it.
                await self._streamable.send(message, headers, reply)
                return
            async with self._choosing:
                if self._chosen is None and await self._try_streamable(message, headers, reply):
                    return
        assert self._chosen is not None
        await self._chosen.send(message, headers, reply)

    async def _try_streamable(
        self, message: Json, headers: Mapping[str, str], reply: Reply | None
    ) -> bool:
        """Choose the transport, and say whether the message has been sent on the way."""
        try:
            await self._streamable.send(message, headers, reply)
        except NotStreamableError as refusal:
            sse = self._new_sse()
            try:
                self._chosen = await sse.open()
            except UnavailableError:
                if sse.has_stream or refusal.status == 405:
                    raise
                raise refusal from None
            return False
        self._chosen = self._streamable
        return True

    async def _close(self) -> None:
        with anyio.move_on_after(_LAST_REQUESTS_SECONDS):
            await self._requests.wait_empty()
        for scope in self._scopes:
            scope.cancel()
        await self._streamable.close()
        await self._http.close()
