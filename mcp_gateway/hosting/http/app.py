"""Routes the requests of `serve` to their endpoints and pages."""

from collections.abc import Awaitable, Callable

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.core import messages
from mcp_gateway.core.framing import Frame, object_in
from mcp_gateway.core.headers import PROTOCOL_VERSION, SESSION_ID
from mcp_gateway.hosting.gateway import HostedGateway
from mcp_gateway.hosting.http import handshake, stateless
from mcp_gateway.hosting.http.clients import Clients, HostOriginCheck, token_needed
from mcp_gateway.hosting.http.context import RequestContext
from mcp_gateway.hosting.http.sessions import Sessions
from mcp_gateway.hosting.http.tenants import Tenants
from mcp_gateway.hosting.metrics import Metrics
from mcp_gateway.hosting.wire import (
    METADATA_PATH,
    SERVER_PATH,
    Headers,
    HTTPError,
    decode_headers,
    public_route,
    split_server,
)

Handler = Callable[[RequestContext], Awaitable[None]]


async def _post_mcp(context: RequestContext) -> None:
    frame = await context.read()
    if _is_for_a_session(frame, context.headers):
        await handshake.post(context, frame)
    else:
        await stateless.post(context, frame)


def _is_for_a_session(frame: Frame, headers: Headers) -> bool:
    """Say whether a POST belongs to the handshake era, rather than the stateless one."""
    message = object_in(frame)
    if message.get("method") == "initialize":
        if messages.VERSION not in messages.request_meta(message):
            return True  # Its version is still to be agreed.
    elif SESSION_ID not in headers and messages.is_stateless(message):
        return False
    version = headers.get(PROTOCOL_VERSION)
    return version is None or version in messages.HANDSHAKE_VERSIONS


_MCP: dict[str, Handler] = {"POST": _post_mcp, "GET": handshake.get, "DELETE": handshake.delete}
# Each is also at /servers/NAME/..., for that server alone.
_ENDPOINTS: dict[str, dict[str, Handler]] = {
    "/mcp": _MCP,
    "/mcp/": _MCP,
    "/sse": {"GET": handshake.get_sse},
    "/messages": {"POST": handshake.post_message},
}
_PAGES = ("/healthz", "/readyz", "/metrics")


class App:
    """The ASGI application. It routes by itself: a router would cost more than an endpoint."""

    def __init__(self, gateway: HostedGateway, sessions: Sessions, host: str) -> None:
        self._gateway = gateway
        self._sessions = sessions
        self._host = host
        self.clients = Clients(gateway, sessions.background)
        self._tenants = Tenants(gateway)
        self._metrics = Metrics(sessions)
        gateway.observers.append(self._metrics.observe)
        self.follow_settings()

    def follow_settings(self) -> None:
        """Apply the current path prefix, allowed hosts and allowed origins."""
        settings = self._gateway.config.settings.serve
        self._prefix = settings.prefix
        self._host_check = HostOriginCheck(settings, self._host)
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
        headers = scope["state"]["headers"] = decode_headers(scope)
        await (self._host_check.refusal(headers) or self._inner)(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(scope, receive, send)
        except HTTPError as rejection:
            response = rejection.response
        if response is not None:
            await response(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> Response | None:
        """Authenticate and run an endpoint, which answers by itself, or return a page."""
        path, headers = self._below_prefix(scope["path"]), scope["state"]["headers"]
        name, endpoint = split_server(path)
        if endpoint not in _ENDPOINTS or name == "":
            sign_in = self.clients.sign_in
            if path.startswith("/logins") and sign_in and sign_in.settings.client_id:
                from mcp_gateway.hosting.logins.pages import LoginPages

                pages = LoginPages(self._gateway, self._gateway.logins, sign_in.issuer)
                return await pages.respond(path, scope)
            return self._page(path, scope["method"], headers)
        client = self.clients.find(headers) or await self.clients.authenticate(headers, path)
        tenant = self._tenants.resolve(client, scope, headers, name)
        handler = _ENDPOINTS[endpoint].get(scope["method"])
        if handler is None:
            return Response(status_code=405, headers={"allow": ", ".join(_ENDPOINTS[endpoint])})
        base_path = self._prefix if name is None else f"{self._prefix}{SERVER_PATH}{name}"
        caller, sessions, settings = client.caller, self._sessions, self._gateway.config.settings
        await handler(
            RequestContext(
                scope, receive, send, headers, base_path, tenant, caller, sessions, settings
            )
        )
        return None

    def _below_prefix(self, path: str) -> str:
        """Strip serve.path_prefix, unless the reverse proxy has done so."""
        return path.removeprefix(self._prefix) if path.startswith(f"{self._prefix}/") else path

    def _page(self, path: str, method: str, headers: Headers) -> Response:
        """Answer a request for metadata, metrics, health or readiness."""
        metadata = self._metadata(path)
        if metadata is None and path not in _PAGES:
            return PlainTextResponse("Not Found", 404)
        if method not in ("GET", "HEAD"):
            return PlainTextResponse("Method Not Allowed", 405, {"allow": "GET, HEAD"})
        if metadata is not None:
            return metadata
        if path == "/metrics":
            client = self.clients.find(headers)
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
        """Return OAuth metadata, for a server of any name, so that it tells a stranger of none."""
        if self.clients.sign_in is None or not path.startswith(METADATA_PATH):
            return None
        described = self._below_prefix(path.removeprefix(METADATA_PATH)) or "/mcp"
        if split_server(described)[1] not in _ENDPOINTS:
            return None
        return self.clients.sign_in.resource.metadata(public_route(described))
