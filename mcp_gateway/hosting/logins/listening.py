"""Serves a stateless agent's subscriptions, which outlast a login and are told of a new one."""

from functools import partial
from typing import NoReturn

import anyio

from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import LoginNeededError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json
from mcp_gateway.proxy.subscriptions import Listener, Listeners, read_filter


class LoginListeners(Listeners):
    """Serves each subscription itself, and follows the server's for as long as there is a login."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__()
        self._exchange = exchange
        self._following: set[anyio.CancelScope] = set()

    async def serve(self, request: Json, call: Call) -> NoReturn:
        """Serve a listen request until it is cancelled."""
        settled = anyio.Event()
        async with open_background() as follower:
            with self.open(*read_filter(request)) as listener:
                follower.spawn(self._follow, listener, request, call, settled)
                await settled.wait()
                await listener.serve(request, call)
        raise AssertionError

    def start_over(self) -> None:
        """Listen to the server anew, because the login has changed."""
        for scope in self._following:
            scope.cancel()

    async def _follow(
        self, listener: Listener, request: Json, call: Call, settled: anyio.Event
    ) -> None:
        while True:
            with anyio.CancelScope() as scope:
                self._following.add(scope)
                try:
                    await listener.follow(partial(self._try, settled), request, call, settled)
                    await anyio.sleep_forever()
                finally:
                    self._following.remove(scope)

    async def _try(self, settled: anyio.Event, request: Json, call: Call) -> Json:
        """Listen to the server. Without a login, wait for `start_over` and do not retry."""
        try:
            return await self._exchange(request, call)
        except LoginNeededError:
            settled.set()
            await anyio.sleep_forever()
            raise
