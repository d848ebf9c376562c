"""The layers below the login. They last only as long as it does, and their links with them."""

from contextlib import closing
from dataclasses import replace

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import Json, field
from mcp_gateway.hosting.reloading.part import TaskScope
from mcp_gateway.proxy.context import Connect, Context

_SETUP = ("initialize", messages.INITIALIZED, "logging/setLevel")


class Below:
    """Builds the rest of the stack when it is needed, and tells it what the agent has set up."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._side = side
        self._connect = connect
        self._open: tuple[Upstream, Background] | None = None
        self._opening = anyio.Lock()
        self._setup: dict[str, Json] = {}

    def remember(self, message: Json) -> None:
        """Note a message that the agent knows to have been accepted."""
        if message["method"] in _SETUP:
            self._setup[message["method"]] = message

    async def exchange(self, request: Json, call: Call) -> Json:
        if self._open is None:
            async with self._opening:
                self._open = self._open or await self._build(call)
        return await self._open[0].exchange(request, call)

    async def refuse(self, request: Json, call: Call) -> Json:
        """For a caller whom the roles below will turn away."""
        if self._open is not None:
            return await self.exchange(request, call)
        with closing(self):  # The roles answer the set-up too, so the server would lack it.
            return await self.exchange(request, call)

    async def notify(self, notification: Json) -> None:
        self.remember(notification)
        if self._open is not None:
            await self._open[0].notify(notification)

    def close(self) -> None:
        if self._open is not None:
            self._open[1].close()
            self._open = None

    async def _build(self, call: Call) -> tuple[Upstream, Background]:
        background = TaskScope(self._context.background)
        try:
            upstream = self._connect(replace(self._context, background=background), self._side)
            for method in _SETUP:
                if method in self._setup:
                    await self._repeat(self._setup[method], upstream, call)
        except BaseException:
            background.close()
            raise
        return upstream, background

    async def _repeat(self, message: Json, upstream: Upstream, call: Call) -> None:
        if "id" not in message:
            await upstream.notify(message)
            return
        response = await upstream.exchange(message, call.aside())
        if message["method"] == "initialize" and "result" not in response:
            said = field(response, "error").get("message")
            raise UnavailableError(
                f"Server {self._context.server.name} refused the handshake: {said}"
            )
