"""Defines what an HTTP endpoint is given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from starlette.types import Receive, Scope, Send

from mcp_gateway.config.schema import Settings
from mcp_gateway.core.call import Caller
from mcp_gateway.core.framing import Frame
from mcp_gateway.core.headers import EVENT_STREAM
from mcp_gateway.hosting.http.sessions import Session, SessionKind, Sessions, Tenant
from mcp_gateway.hosting.wire import BodyKind, Headers, ResponseWriter, read_frame

_ROUTE_HEADER = "mcp-gateway-route"


class RequestContext(Struct, frozen=True):
    """A request whose client and server are known."""

    scope: Scope
    receive: Receive
    send: Send
    headers: Headers
    # The path under which its endpoint stands, with serve.path_prefix.
    base_path: str
    tenant: Tenant
    # With the claims of this request's token. The client's may be another's by now.
    caller: Caller
    sessions: Sessions
    settings: Settings

    async def read(self) -> Frame:
        """Read the request's body as a frame."""
        return await read_frame(self.headers, self.receive, self.settings.limits.agent_bounds)

    async def open_session(self, kind: SessionKind) -> Session:
        return await self.sessions.open(self.tenant, kind, self.headers.get(_ROUTE_HEADER, ""))

    def new_reply(self) -> ResponseWriter:
        """Make the writer of the response, which streams only if the client accepts events."""
        accept = self.headers.get("accept", "*/*")
        can_stream = self.scope["method"] == "GET" or EVENT_STREAM in accept or "*/*" in accept
        return ResponseWriter(
            self.receive, self.send, self.sessions.background, can_stream=can_stream
        )

    @contextmanager
    def keeping_open(
        self,
        session: Session,
        reply: ResponseWriter,
        idle_kind: Callable[[], BodyKind],
        on_gone: Callable[[], object],
    ) -> Iterator[None]:
        """Keep the session from idling out, and watch the reply's connection, inside the block."""
        session.hold(reply)
        reply.watch(self.settings.serve.keep_alive_seconds, idle_kind, on_gone)
        try:
            yield
        finally:
            reply.unwatch()
            session.release(reply)
