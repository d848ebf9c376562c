"""What an endpoint is given."""

from collections.abc import Callable

from msgspec import Struct
from starlette.types import Receive, Scope, Send

from mcp_gateway.config.schema import Settings
from mcp_gateway.core.call import Caller
from mcp_gateway.core.framing import Frame
from mcp_gateway.core.headers import EVENT_STREAM
from mcp_gateway.hosting.http import wire
from mcp_gateway.hosting.http.headers import Headers
from mcp_gateway.hosting.http.sessions import Kind, Session, Sessions, Tenant

_ROUTE = "mcp-gateway-route"


class Visit(Struct, frozen=True):
    """A request whose client and server are known."""

    scope: Scope
    receive: Receive
    send: Send
    headers: Headers
    # The path under which its endpoint stands, with serve.path_prefix.
    folder: str
    tenant: Tenant
    # With the claims of this request's token. The client's may be another's by now.
    caller: Caller
    sessions: Sessions
    settings: Settings

    async def read(self) -> Frame:
        return await wire.read_frame(self.headers, self.receive, self.settings.limits.agents_bounds)

    async def open_session(self, kind: Kind) -> Session:
        return await self.sessions.open(self.tenant, kind, self.headers.get(_ROUTE, ""))

    def reply(self) -> wire.ResponseWriter:
        accept = self.headers.get("accept", "*/*")
        can_stream = self.scope["method"] == "GET" or EVENT_STREAM in accept or "*/*" in accept
        return wire.ResponseWriter(
            self.receive, self.send, self.sessions.background, can_stream=can_stream
        )


class Occupation:
    """While a reply is open: its session cannot idle out, and its connection is watched."""

    def __init__(
        self,
        visit: Visit,
        session: Session,
        reply: wire.ResponseWriter,
        idle_kind: Callable[[], wire.Kind],
        on_gone: Callable[[], object],
    ) -> None:
        """`idle_kind` says what the reply becomes if it has to be kept alive."""
        self._session = session
        self._reply = reply
        session.hold(reply)
        reply.watch(visit.settings.serve.keep_alive_seconds, idle_kind, on_gone)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._reply.unwatch()
        self._session.release(self._reply)
