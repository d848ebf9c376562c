"""HTTP+SSE towards a server: one stream down, and a POST for each message up."""

from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import parse_qsl

import anyio
import httpx2

from mcp_gateway.core import headers as names
from mcp_gateway.core.codec import encode
from mcp_gateway.core.eras import PROBE
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.events import EventFramer
from mcp_gateway.core.framing import Bounds, Parsed
from mcp_gateway.core.messages import METHOD_NOT_FOUND, Json, error_response
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.forgotten import forgotten
from mcp_gateway.links.http_client import HttpClient, learn_session, media_type, read_events
from mcp_gateway.links.transport import Receive, Reply

# The endpoint is a stream's first event. A stream that lacks it is some other kind.
_ENDPOINT_SECONDS = 15


class Sse:
    """One session: it lasts as long as its stream."""

    def __init__(self, http: HttpClient, redactor: Redactor, bounds: Bounds) -> None:
        self._http = http
        self._redactor = redactor
        self._bounds = bounds
        self._endpoint: httpx2.URL | None = None
        self._settled = anyio.Event()
        self._failure = ""
        # Until it has taken a message, an error cannot mean that the session has ended.
        self._has_taken_one = False
        # Whether the URL gave an event stream at all.
        self.has_stream = False

    async def follow(self, receive: Receive, on_lost: Callable[[Exception], None]) -> None:
        try:
            await self._read(receive)
        except GatewayError as error:
            self._failure = str(error)
            if self._endpoint is not None:
                on_lost(error)
        finally:
            self._settled.set()

    async def opened(self) -> None:
        with anyio.move_on_after(_ENDPOINT_SECONDS):
            await self._settled.wait()
        if self._endpoint is None:
            silent = f"Server {self._http.name} did not say where to post messages."
            raise UnavailableError(self._failure or silent)

    async def send(self, message: Json, extra: Mapping[str, str], reply: Reply | None) -> None:
        headers = {"content-type": names.JSON}
        async with self._http.open("POST", headers, encode(message), self._endpoint) as response:
            body = await self._http.error_body(response)
        if response.is_success:
            self._has_taken_one = True
            return
        if response.status_code == 404 and not self._has_taken_one:
            raise UnavailableError(self._endpoint_not_found())
        loss = forgotten(self._http.name, response.status_code, body)
        if loss is not None and self._has_taken_one:
            raise loss
        if not (response.status_code == 400 and reply and message["method"] == PROBE):
            raise UnavailableError(self._http.rejection(response, body))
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

    async def _read(self, receive: Receive) -> None:
        async with self._http.open("GET", {"accept": names.EVENT_STREAM}) as response:
            if not (response.is_success and media_type(response) == names.EVENT_STREAM):
                body = await self._http.error_body(response)
                raise UnavailableError(self._http.rejection(response, body))
            self.has_stream = True
            await read_events(
                response, EventFramer(self._bounds), receive, partial(self._use, response.url)
            )
        raise UnavailableError(f"Server {self._http.name} closed its event stream.")

    def _use(self, base: httpx2.URL, reference: str) -> None:
        if self._endpoint is not None:
            return
        endpoint = self._http.within_origin(base, reference, "an endpoint")
        # The endpoint names the session, so whoever has it can act as the user.
        query = parse_qsl(endpoint.query.decode())
        found = [each.value for each in discovery.in_server_url("", str(endpoint)) if not each.left]
        found += (value for name, value in query if "session" in name.lower())
        learn_session(self._redactor, self._http.name, found)
        self._endpoint = endpoint
        self._settled.set()
