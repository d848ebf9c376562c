"""Keeps one server's part of the stack, and so its link, across the hubs that reloads make."""

from collections.abc import Awaitable
from dataclasses import replace

from msgspec import structs

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.background import TaskScope
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.messages import Json
from mcp_gateway.hosting.roles import has_roles, may_use
from mcp_gateway.proxy.context import Connect, Context


def link_settings(server: Server) -> Server:
    """Return only the settings that a link depends on. Each call reads the others afresh."""
    return structs.replace(
        server, allow=None, deny=(), prefix=None, timeout_seconds=0, found=None, may_receive=()
    )


class ServerStack:
    """Answers a new hub's handshake from the first one, so that the server notices nothing."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = replace(context, background=TaskScope(context.background))
        self._link_settings = link_settings(context.server)
        self._has_roles = has_roles(context)
        self._side = side
        self._hubs = 1
        self._handshake_response: Json | None = None
        self._is_initialized = False
        self._is_taken_over = False
        # `_side` is looked up for each message, since the next hub replaces it.
        switched = Channel(lambda each: self._side.notify(each), lambda each: self._side.ask(each))
        self._upstream = connect(self._context, switched)

    def suits(self, server: Server, *, needs_handshake: bool) -> bool:
        """Tell whether it can go on under the present settings."""
        lacks_roles = has_roles(self._context) and not self._has_roles
        lacks_handshake = needs_handshake and self._handshake_response is None
        return link_settings(server) == self._link_settings and not (lacks_roles or lacks_handshake)

    def take_over(self, side: Channel) -> None:
        """Give it to a new hub, which gets its side channel from now on."""
        self._side, self._is_taken_over = side, True
        self._hubs += 1

    def release(self) -> None:
        """Let go of it for one hub. Its link closes when the last has done so."""
        self._hubs -= 1
        if not self._hubs:
            self._context.background.close()

    def exchange(self, request: Json, call: Call) -> Awaitable[Json]:
        if request["method"] == "initialize":
            return self._initialize(request, call)
        return self._upstream.exchange(request, call)

    async def notify(self, notification: Json) -> None:
        if notification["method"] == messages.INITIALIZED:
            if self._is_taken_over and self._is_initialized:
                return
            self._is_initialized = True
        await self._upstream.notify(notification)

    async def _initialize(self, request: Json, call: Call) -> Json:
        if self._is_taken_over and self._handshake_response is not None:
            return {**self._handshake_response, "id": request["id"]}
        is_heard = may_use(self._context, call.caller)  # Else the roles answer in its place.
        response = await self._upstream.exchange(request, call)
        if is_heard and "result" in response:
            self._handshake_response = response
        return response
