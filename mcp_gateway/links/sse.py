"""Speaks HTTP+SSE to a server: one stream down, and a POST for each message up."""

from collections.abc import Mapping
from functools import partial
from typing import Self
from urllib.parse import parse_qsl

import anyio
import httpx2
from msgspec import Struct, field

from mcp_gateway.core import headers as names
from mcp_gateway.core.background import Background
from mcp_gateway.core.codec import encode
from mcp_gateway.core.eras import PROBE
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.events import EventFramer
from mcp_gateway.core.framing import Parsed
from mcp_gateway.core.messages import METHOD_NOT_FOUND, Json, error_response
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.links.http_client import HttpClient, media_type, read_events
from mcp_gateway.links.http_failures import lost_session_error
from mcp_gateway.links.inbox import OnLost, Receive, Reply

# The endpoint is a stream's first event. A stream that lacks it is some other kind.
_ENDPOINT_SECONDS = 15


class SseSession(Struct, eq=False):
    """One session: it lasts as long as its stream."""

    _http: HttpClient
    _receive: Receive
    _on_lost: OnLost
    _background: Background
    _endpoint: httpx2.URL | None = None
    _settled: anyio.Event = field(default_factory=anyio.Event)
    _failure: str = ""
    # Until it has taken a message, an error cannot mean that the session has ended.
    _has_taken_one: bool = False
    # Whether the URL gave an event stream at all.
    has_stream: bool = False

    async def open(self) -> Self:
        """Start reading the stream, and wait for it to name the endpoint for messages."""
        self._background.spawn(self._follow)
        with anyio.move_on_after(_ENDPOINT_SECONDS):
            await self._settled.wait()
        if self._endpoint is None:
            silent = f"Server {self._http.name} did not say where to post messages."
            raise UnavailableError(self._failure or silent)
        return self

    async def send(self, message: Json, extra: Mapping[str, str], reply: Reply | None) -> None:
        """Post a message. Its answer comes on the stream."""
        headers = {"content-type": names.JSON}
        async with self._http.open("POST", headers, encode(message), self._endpoint) as response:
            body = await self._http.read_short_body(response)
        if response.is_success:
            self._has_taken_one = True
            return
        if response.status_code == 404 and not self._has_taken_one:
            raise UnavailableError(self._endpoint_not_found())
        loss = lost_session_error(self._http.name, response.status_code, body)
        if loss is not None and self._has_taken_one:
            raise loss
        if not (response.status_code == 400 and reply and message["method"] == PROBE):
            raise UnavailableError(self._http.explain_rejection(response, body))
        refusal = error_response(message["id"], METHOD_NOT_FOUND, "Method not found")
        await reply.receive(Parsed(refusal, 0))

    def _endpoint_not_found(self) -> str:
        assert self._endpoint is not None
        stream, endpoint = self._http.url.path.split("/"), self._endpoint.path.split("/")
        cause = "If it has replicas, they may lack affinity."
        if len(stream) > 2 and stream[1] not in ("sse", endpoint[1]):
            cause = (
                "That endpoint lacks the start of the server's path, so the server is probably "
                "mounted under a prefix that it has not been told of."
            )
        return (
            f"Server {self._http.name} announced an endpoint for messages that answers HTTP 404. "
            f"{cause}"
        )

    async def _follow(self) -> None:
        try:
            await self._read()
        except GatewayError as error:
            self._failure = str(error)
            if self._endpoint is not None:
                self._on_lost(error)
        finally:
            self._settled.set()

    async def _read(self) -> None:
        async with self._http.open("GET", {"accept": names.EVENT_STREAM}) as response:
            if not (response.is_success and media_type(response) == names.EVENT_STREAM):
                body = await self._http.read_short_body(response)
                raise UnavailableError(self._http.explain_rejection(response, body))
            self.has_stream = True
            events = EventFramer(self._http.bounds)
            await read_events(
                response, events, self._receive, partial(self._use_endpoint, response.url)
            )
        raise UnavailableError(f"Server {self._http.name} closed its event stream.")

    def _use_endpoint(self, base: httpx2.URL, reference: str) -> None:
        """Take the first endpoint that the server announces, and mask the session in it."""
        if self._endpoint is not None:
            return
        endpoint = self._http.resolve_within_origin(base, reference, "an endpoint")
        # The endpoint names the session, so whoever has it can act as the user.
        query = parse_qsl(endpoint.query.decode())
        found = [each.value for each in discovery.in_server_url("", str(endpoint)) if not each.left]
        found += (value for name, value in query if "session" in name.lower())
        self._http.learn_session(found)
        self._endpoint = endpoint
        self._settled.set()
