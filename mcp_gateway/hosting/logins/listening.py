"""A stateless agent's subscriptions, which outlast a login and are told of a new one."""

from functools import partial
from typing import NoReturn

import anyio

from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import LoginNeededError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json, field
from mcp_gateway.proxy import subscriptions


class Listening(subscriptions.Listeners):
    """Serves each subscription itself, and follows the server's for as long as there is a login."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__()
        self._exchange = exchange
        self._following: set[anyio.CancelScope] = set()

    async def serve(self, request: Json, call: Call) -> NoReturn:
        wanted = field(request, "params", "notifications")
        lists, uris = subscriptions.wanted_lists(wanted), subscriptions.wanted_uris(wanted)
        settled = anyio.Event()

        async def relay(notification: Json) -> None:
            settled.set()
            listener.offer(notification)

        async with open_background() as follower:
            with self.open(request, subscriptions.listen_filter(lists, uris)) as listener:
                follower.spawn(self._follow, request, call.aside().through(relay), settled)
                await settled.wait()
                await listener.serve(call)
        raise AssertionError

    def start_over(self) -> None:
        for scope in self._following:
            scope.cancel()

    async def _follow(self, request: Json, call: Call, settled: anyio.Event) -> None:
        exchange = partial(self._try, settled)
        while True:
            with anyio.CancelScope() as scope:
                self._following.add(scope)
                try:
                    await subscriptions.keep_listening(exchange, request, call, for_ever=True)
                    await anyio.sleep_forever()
                finally:
                    self._following.remove(scope)

    async def _try(self, settled: anyio.Event, request: Json, call: Call) -> Json:
        try:
            return await self._exchange(request, call)
        except LoginNeededError:
            settled.set()
            await anyio.sleep_forever()
            raise
        finally:
            settled.set()
