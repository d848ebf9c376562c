"""One server's part of a stack, which outlasts the hubs that stand on it."""

from collections.abc import Awaitable
from dataclasses import replace

from msgspec import structs

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.messages import Json
from mcp_gateway.hosting.reloading.part import TaskScope
from mcp_gateway.hosting.roles import has_roles, may_use
from mcp_gateway.proxy.context import Connect, Context


def reach(server: Server) -> Server:
    """The settings that a link to it depends on. Each call reads the others afresh."""
    return structs.replace(
        server, allow=None, deny=(), prefix=None, timeout_seconds=0, found=None, may_receive=()
    )


class Branch:
    """Remembers the server's handshake, so that a new hub can greet it without its noticing."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = replace(context, background=TaskScope(context.background))
        self._reach = reach(context.server)
        self._has_roles = has_roles(context)
        self._side = side
        self._hubs = 1
        self._greeting: Json | None = None
        self._is_initialized = False
        self._is_taken_over = False
        self._upstream = connect(self._context, Channel(self._on_notification, self._on_question))

    def suits(self, server: Server, *, needs_greeting: bool) -> bool:
        """Whether it can go on under the present settings."""
        lacks_roles = has_roles(self._context) and not self._has_roles
        lacks_greeting = needs_greeting and self._greeting is None
        return reach(server) == self._reach and not (lacks_roles or lacks_greeting)

    def take_over(self, side: Channel) -> None:
        self._side, self._is_taken_over = side, True
        self._hubs += 1

    def release(self) -> None:
        """Its link closes with the last hub that stood on it."""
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
        if self._is_taken_over and self._greeting is not None:
            return {**self._greeting, "id": request["id"]}
        is_heard = may_use(self._context, call.caller)  # Else the roles answer in its place.
        response = await self._upstream.exchange(request, call)
        if is_heard and "result" in response:
            self._greeting = response
        return response

    async def _on_notification(self, notification: Json) -> None:
        await self._side.notify(notification)

    async def _on_question(self, question: Json) -> Json:
        return await self._side.ask(question)
