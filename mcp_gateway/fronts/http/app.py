"""The routes of `serve`."""

from collections.abc import Awaitable, Callable, Iterable

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.core import messages
from mcp_gateway.core.framing import Frame, Parsed
from mcp_gateway.core.headers import PROTOCOL_VERSION, SESSION_ID
from mcp_gateway.fronts.http import handshake, sse, stateless
from mcp_gateway.fronts.http.access import Clients, SiteCheck
from mcp_gateway.fronts.http.headers import Headers, headers_of
from mcp_gateway.fronts.http.inline import InlineServers
from mcp_gateway.fronts.http.metrics import Metrics
from mcp_gateway.fronts.http.sessions import Sessions, Tenant
from mcp_gateway.fronts.http.visit import Visit
from mcp_gateway.fronts.http.wire import Rejected
from mcp_gateway.gateway import Gateway

Handler = Callable[[Visit], Awaitable[None]]


async def _post_mcp(visit: Visit) -> None:
    frame = await visit.read()
    if _is_for_a_session(frame, visit.headers):
        await handshake.post(visit, frame)
    else:
        await stateless.post(visit, frame)


def _is_for_a_session(frame: Frame, headers: Headers) -> bool:
    message = frame.value if isinstance(frame, Parsed) and isinstance(frame.value, dict) else {}
    if message.get("method") == "initialize":
        if messages.VERSION not in messages.request_meta(message):
            return True  # Its version is still to be agreed.
    elif SESSION_ID not in headers and messages.is_stateless(message):
        return False
    version = headers.get(PROTOCOL_VERSION)
    return version is None or version in messages.HANDSHAKE_VERSIONS


async def _get_mcp(visit: Visit) -> None:
    if SESSION_ID not in visit.headers:
        raise Rejected(405, "Only a session has a stream to GET.", headers={"allow": "POST"})
    await handshake.get(visit)


_MCP: dict[str, Handler] = {"POST": _post_mcp, "GET": _get_mcp, "DELETE": handshake.delete}
# Each is also at /servers/NAME/..., for that server alone.
_ENDPOINTS: dict[str, dict[str, Handler]] = {
    "/mcp": _MCP,
    "/mcp/": _MCP,
    "/sse": {"GET": sse.stream},
    "/messages": {"POST": sse.post},
}
_PAGES = ("/healthz", "/metrics")
_ONE_SERVER = "/servers/"


class _Routes:
    """Finds the endpoint, and whose request it is. A router would cost more than the endpoint."""

    def __init__(self, gateway: Gateway, sessions: Sessions) -> None:
        self._gateway = gateway
        self._sessions = sessions
        self._prefix = f"/{gateway.config.settings.serve.path_prefix.strip('/')}".rstrip("/")
        self._clients = Clients(gateway.config.settings.clients)
        self._inline = InlineServers(gateway)
        self._metrics = Metrics(sessions)
        gateway.observers.append(self._metrics.observe)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(scope, receive, send)
        except Rejected as rejection:
            response = rejection.response
        if response is not None:
            await response(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> Response | None:
        """None if an endpoint has answered."""
        path, headers, name = scope["path"], scope["state"]["headers"], None
        if path.startswith(f"{self._prefix}/"):  # The proxy may have cut it off already.
            path = path.removeprefix(self._prefix)
        if path in _PAGES:
            return self._page(path, scope["method"], headers)
        if path.startswith(_ONE_SERVER):
            name, slash, rest = path.removeprefix(_ONE_SERVER).partition("/")
            path = slash + rest
        if path not in _ENDPOINTS or name == "":
            return PlainTextResponse("Not Found", 404)
        tenant = self._tenant(scope, headers, name)
        handler = _ENDPOINTS[path].get(scope["method"])
        if handler is None:
            return Response(status_code=405, headers={"allow": ", ".join(_ENDPOINTS[path])})
        folder = self._prefix if name is None else f"{self._prefix}{_ONE_SERVER}{name}"
        settings = self._gateway.config.settings
        await handler(
            Visit(scope, receive, send, headers, folder, tenant, self._sessions, settings)
        )
        return None

    def _tenant(self, scope: Scope, headers: Headers, server_name: str | None) -> Tenant:
        client = self._clients.authenticate(headers)
        servers = self._gateway.config.servers
        inline = self._inline.tenant(client, scope, headers)
        if inline is not None:
            if server_name is not None:
                raise Rejected(400, "Name a server in the path or in Mcp-Gateway-Url, not both.")
            return inline
        if server_name is None:
            if not servers:
                raise Rejected(400, "This gateway has no server of its own. Send Mcp-Gateway-Url.")
            return Tenant(client)
        if server_name not in servers:
            raise Rejected(404, "There is no server of this name.")
        return Tenant(client, servers[server_name])

    def _page(self, path: str, method: str, headers: Headers) -> Response:
        if method not in ("GET", "HEAD"):
            return PlainTextResponse("Method Not Allowed", 405, {"allow": "GET, HEAD"})
        if path == "/metrics":
            self._clients.authenticate(headers)
            return self._metrics.response()
        if self._sessions.is_draining:
            return PlainTextResponse("shutting down\n", 503)
        return PlainTextResponse("ok\n")


def build_app(gateway: Gateway, sessions: Sessions, own_names: Iterable[str]) -> ASGIApp:
    settings = gateway.config.settings.serve
    site = SiteCheck(settings, own_names)
    routes: ASGIApp = _Routes(gateway, sessions)
    if settings.allowed_origins:
        routes = CORSMiddleware(
            routes,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=[SESSION_ID],
        )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = scope["state"]["headers"] = headers_of(scope)
        await (site.refusal(headers) or routes)(scope, receive, send)

    return app
