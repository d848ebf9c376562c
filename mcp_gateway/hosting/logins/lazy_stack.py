"""Builds the layers below a person's login, which last only as long as it does."""

from contextlib import closing
from dataclasses import replace

import anyio

from mcp_gateway.core.background import Background, TaskScope
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.session_setup import SessionSetup


class LazyStack:
    """The rest of the stack: built when it is needed, and then given the agent's set-up."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self.setup = SessionSetup()
        self._context = context
        self._side = side
        self._connect = connect
        self._open: tuple[Upstream, Background] | None = None
        self._opening = anyio.Lock()

    async def open(self, call: Call) -> Upstream:
        """Return the top of the stack, and build it first if it is closed."""
        if self._open is None:
            async with self._opening:
                self._open = self._open or await self._build(call)
        return self._open[0]

    async def refuse(self, request: Json, call: Call) -> Json:
        """Send a request that the roles will refuse. They would refuse the set-up too."""
        if self._open is not None:
            return await self._open[0].exchange(request, call)
        with closing(TaskScope(self._context.background)) as tasks:
            top = self._connect(replace(self._context, background=tasks), self._side)
            return await top.exchange(request, call)

    async def notify(self, notification: Json) -> None:
        self.setup.record_notification(notification)
        if self._open is not None:
            await self._open[0].notify(notification)

    def close(self) -> None:
        """End the stack and its link. The set-up is kept for the next."""
        if self._open is not None:
            self._open[1].close()
            self._open = None

    async def _build(self, call: Call) -> tuple[Upstream, Background]:
        tasks, name = TaskScope(self._context.background), self._context.server.name

        def skip(method: str, error: GatewayError) -> None:  # The guard has masked the error.
            log.warning("[%s] did not take %s again: %s", name, method, error)

        try:
            top = self._connect(replace(self._context, background=tasks), self._side)
            await self.setup.replay_handshake(top, call, f"Server {name} refused the handshake")
            await self.setup.replay_rest(top, call.aside, skip)
        except BaseException:
            tasks.close()
            raise
        return top, tasks
