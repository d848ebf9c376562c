"""What an endpoint is given: a request whose client and server are known."""

from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from mcp_gateway.config.schema import Settings
from mcp_gateway.core.framing import Frame
from mcp_gateway.core.headers import EVENT_STREAM
from mcp_gateway.fronts.http import wire
from mcp_gateway.fronts.http.sessions import Sessions, Tenant


@dataclass(frozen=True, slots=True)
class Visit:
    scope: Scope
    receive: Receive
    send: Send
    headers: Headers
    tenant: Tenant
    sessions: Sessions
    settings: Settings

    async def read(self) -> Frame:
        return await wire.read_frame(self.headers, self.receive, self.settings.limits.bounds)

    def reply(self) -> wire.Reply:
        accept = self.headers.get("accept", "*/*")
        can_stream = self.scope["method"] == "GET" or EVENT_STREAM in accept or "*/*" in accept
        return wire.Reply(self.receive, self.send, self.sessions.background, can_stream=can_stream)
