"""The routes of `serve`."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.core import messages
from mcp_gateway.core.framing import Parsed
from mcp_gateway.core.headers import PROTOCOL_VERSION, SESSION_ID
from mcp_gateway.fronts.http import handshake, sse, stateless
from mcp_gateway.fronts.http.access import Clients, SiteCheck
from mcp_gateway.fronts.http.inline import InlineServers
from mcp_gateway.fronts.http.metrics import Metrics
from mcp_gateway.fronts.http.sessions import Sessions, Tenant
from mcp_gateway.fronts.http.visit import Visit
from mcp_gateway.fronts.http.wire import Rejected
from mcp_gateway.gateway import Gateway

Handler = Callable[[Visit], Awaitable[None]]


async def _post_mcp(visit: Visit) -> None:
    frame, version = await visit.read(), visit.headers.get(PROTOCOL_VERSION)
    message = frame.value if isinstance(frame, Parsed) and isinstance(frame.value, dict) else {}
    is_handshake = version is None or version in messages.HANDSHAKE_VERSIONS
    if message.get("method") == "initialize" and messages.VERSION not in messages.request_meta(
        message
    ):
        is_handshake = True  # Its version is still to be agreed.
    elif SESSION_ID not in visit.headers and messages.is_stateless(message):
        is_handshake = False
    await (handshake if is_handshake else stateless).post(visit, frame)


async def _get_mcp(visit: Visit) -> None:
    if SESSION_ID not in visit.headers:
        raise Rejected(405, "Only a session has a stream to GET.", headers={"allow": "POST"})
    await handshake.get(visit)


_ENDPOINTS: dict[str, dict[str, Handler]] = {
    "mcp": {"POST": _post_mcp, "GET": _get_mcp, "DELETE": handshake.delete},
    "sse": {"GET": sse.stream},
    "messages": {"POST": sse.post},
}


@dataclass(frozen=True)
class _Endpoint:
    host: "_Host"
    handlers: dict[str, Handler]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            headers = Headers(scope=scope)
            tenant = self.host.tenant(headers, scope["path_params"].get("server"))
            if (handler := self.handlers.get(scope["method"])) is None:
                allow = {"allow": ", ".join(self.handlers)}
                await Response(status_code=405, headers=allow)(scope, receive, send)
                return
            settings = self.host.gateway.config.settings
            await handler(
                Visit(scope, receive, send, headers, tenant, self.host.sessions, settings)
            )
        except Rejected as rejection:
            await rejection.response(scope, receive, send)


class _Host:
    def __init__(self, gateway: Gateway, sessions: Sessions) -> None:
        self.gateway = gateway
        self.sessions = sessions
        self._clients = Clients(gateway.config.settings.clients)
        self._inline = InlineServers(gateway.config.settings)
        self._metrics = Metrics(sessions)
        gateway.observers.append(self._metrics.observe)

    def tenant(self, headers: Headers, server_name: str | None) -> Tenant:
        client = self._clients.authenticate(headers)
        if inline := self._inline.tenant(client, headers):
            if server_name is not None:
                raise Rejected(400, "Name a server in the path or in Mcp-Gateway-Url, not both.")
            return inline
        if server_name is None:
            if not self.gateway.config.servers:
                raise Rejected(400, "This gateway has no server of its own. Send Mcp-Gateway-Url.")
            return Tenant(client)
        if (server := self.gateway.config.servers.get(server_name)) is None:
            raise Rejected(404, "There is no server of this name.")
        return Tenant(client, server)

    async def metrics(self, request: Request) -> Response:
        try:
            self._clients.authenticate(request.headers)
        except Rejected as rejection:
            return rejection.response
        return self._metrics.response()

    async def health(self, request: Request) -> Response:
        if self.sessions.is_draining:
            return PlainTextResponse("shutting down\n", 503)
        return PlainTextResponse("ok\n")


def build_app(gateway: Gateway, sessions: Sessions, own_names: Iterable[str]) -> ASGIApp:
    host, settings = _Host(gateway, sessions), gateway.config.settings.serve
    routes = [
        Route(f"{folder}/{name}{slash}", _Endpoint(host, handlers))
        for slash in ("", "/")
        for folder in ("", "/servers/{server}")
        for name, handlers in _ENDPOINTS.items()
        if not slash or name == "mcp"
    ]
    routes += (Route("/healthz", host.health), Route("/metrics", host.metrics))
    app: ASGIApp = Router(routes, redirect_slashes=False)
    if settings.allowed_origins:
        app = CORSMiddleware(
            app,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=[SESSION_ID],
        )
    checked = SiteCheck(app, settings, own_names)
    prefix = f"/{settings.path_prefix.strip('/')}".rstrip("/")

    async def under_prefix(scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette then routes the path whether or not the proxy has cut the prefix off.
        scope["root_path"] = prefix
        await checked(scope, receive, send)

    return under_prefix
