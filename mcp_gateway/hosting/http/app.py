"""The routes of `serve`."""

from collections.abc import Awaitable, Callable, Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.core import messages
from mcp_gateway.core.framing import Frame, object_in
from mcp_gateway.core.headers import PROTOCOL_VERSION, SESSION_ID
from mcp_gateway.hosting.gateway import HostedGateway
from mcp_gateway.hosting.http import handshake, sse, stateless
from mcp_gateway.hosting.http.access import SiteCheck
from mcp_gateway.hosting.http.clients import Clients, token_needed
from mcp_gateway.hosting.http.headers import Headers, headers_of
from mcp_gateway.hosting.http.paths import METADATA, ONE_SERVER, route_of, split_server
from mcp_gateway.hosting.http.sessions import Sessions
from mcp_gateway.hosting.http.tenants import Tenants
from mcp_gateway.hosting.http.visit import Visit
from mcp_gateway.hosting.http.wire import HTTPError
from mcp_gateway.hosting.metrics import Metrics

Handler = Callable[[Visit], Awaitable[None]]


async def _post_mcp(visit: Visit) -> None:
    frame = await visit.read()
    if _is_for_a_session(frame, visit.headers):
        await handshake.post(visit, frame)
    else:
        await stateless.post(visit, frame)


def _is_for_a_session(frame: Frame, headers: Headers) -> bool:
    message = object_in(frame)
    if message.get("method") == "initialize":
        if messages.VERSION not in messages.request_meta(message):
            return True  # Its version is still to be agreed.
    elif SESSION_ID not in headers and messages.is_stateless(message):
        return False
    version = headers.get(PROTOCOL_VERSION)
    return version is None or version in messages.HANDSHAKE_VERSIONS


async def _get_mcp(visit: Visit) -> None:
    if SESSION_ID not in visit.headers:
        raise HTTPError(405, "Only a session has a stream to GET.", headers={"allow": "POST"})
    await handshake.get(visit)


_MCP: dict[str, Handler] = {"POST": _post_mcp, "GET": _get_mcp, "DELETE": handshake.delete}
# Each is also at /servers/NAME/..., for that server alone.
_ENDPOINTS: dict[str, dict[str, Handler]] = {
    "/mcp": _MCP,
    "/mcp/": _MCP,
    "/sse": {"GET": sse.stream},
    "/messages": {"POST": sse.post},
}
_PAGES = ("/healthz", "/readyz", "/metrics")


class App:
    """Finds the endpoint, and whose request it is. A router would cost more than the endpoint."""

    def __init__(
        self, gateway: HostedGateway, sessions: Sessions, own_names: Sequence[str]
    ) -> None:
        self._gateway = gateway
        self._sessions = sessions
        self._own_names = own_names
        self.clients = Clients(gateway, sessions.background)
        self._tenants = Tenants(gateway)
        self._metrics = Metrics(sessions)
        gateway.observers.append(self._metrics.observe)
        self.follow_settings()

    def follow_settings(self) -> None:
        settings = self._gateway.config.settings.serve
        self._prefix = settings.prefix
        self._site = SiteCheck(settings, self._own_names)
        self._inner: ASGIApp = self._respond
        if settings.allowed_origins:
            self._inner = CORSMiddleware(
                self._respond,
                allow_origins=settings.allowed_origins,
                allow_methods=["GET", "POST", "DELETE"],
                allow_headers=["*"],
                expose_headers=[SESSION_ID, "www-authenticate"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = scope["state"]["headers"] = headers_of(scope)
        await (self._site.refusal(headers) or self._inner)(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(scope, receive, send)
        except HTTPError as rejection:
            response = rejection.response
        if response is not None:
            await response(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> Response | None:
        """None if an endpoint has answered."""
        path, headers = self._below_prefix(scope["path"]), scope["state"]["headers"]
        name, endpoint = split_server(path)
        if endpoint not in _ENDPOINTS or name == "":
            sign_in = self.clients.sign_in
            if path.startswith("/logins") and sign_in and sign_in.settings.client_id:
                from mcp_gateway.hosting.logins.pages import LoginPages

                return await LoginPages(self._gateway, sign_in.issuer).respond(path, scope)
            return self._page(path, scope["method"], headers)
        client = self.clients.known(headers) or await self.clients.person(headers, path)
        tenant = self._tenants.of(client, scope, headers, name)
        handler = _ENDPOINTS[endpoint].get(scope["method"])
        if handler is None:
            return Response(status_code=405, headers={"allow": ", ".join(_ENDPOINTS[endpoint])})
        folder = self._prefix if name is None else f"{self._prefix}{ONE_SERVER}{name}"
        caller, sessions, settings = client.caller, self._sessions, self._gateway.config.settings
        await handler(
            Visit(scope, receive, send, headers, folder, tenant, caller, sessions, settings)
        )
        return None

    def _below_prefix(self, path: str) -> str:
        """The proxy may have cut it off already."""
        return path.removeprefix(self._prefix) if path.startswith(f"{self._prefix}/") else path

    def _page(self, path: str, method: str, headers: Headers) -> Response:
        metadata = self._metadata(path)
        if metadata is None and path not in _PAGES:
            return PlainTextResponse("Not Found", 404)
        if method not in ("GET", "HEAD"):
            return PlainTextResponse("Method Not Allowed", 405, {"allow": "GET, HEAD"})
        if metadata is not None:
            return metadata
        if path == "/metrics":
            client = self.clients.known(headers)
            if client is None or client.caller.person is not None:
                raise token_needed()
            return self._metrics.response()
        if self._sessions.is_draining:
            return PlainTextResponse("shutting down\n", 503)
        store = self._gateway.shared
        if path == "/readyz" and store is not None and store.problem is not None:
            return PlainTextResponse(f"{store.problem}\n", 503)
        return PlainTextResponse("ok\n")

    def _metadata(self, path: str) -> Response | None:
        """It is given for a server of any name, so that it tells a stranger of none."""
        if self.clients.sign_in is None or not path.startswith(METADATA):
            return None
        described = self._below_prefix(path.removeprefix(METADATA)) or "/mcp"
        if split_server(described)[1] not in _ENDPOINTS:
            return None
        return self.clients.sign_in.resource.metadata(route_of(described))
