"""One child for everyone.

A session gets only what is provably its own: its answers, its progress, and the changes that it has
asked to hear of. On stdio a log message or a question names no call, so neither is passed on, and
the child is told that no agent can answer one. Nor is its standard error quoted in an error.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Protocol

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.background import Background, InFlight, open_background
from mcp_gateway.core.call import Call, Caller, Channel, Notify, decline
from mcp_gateway.core.errors import GatewayError, LinkReplacedError, TimedOutError, UnavailableError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import Json, field, replaced, request_meta
from mcp_gateway.hosting.reloading.branch import reach
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.eras.switch import EraSwitch

_EVERYONE = Caller("everyone", is_local=False)
_HANDSHAKE: Json = {
    "protocolVersion": messages.HANDSHAKE_VERSIONS[-1],
    "capabilities": {},
    "clientInfo": messages.GATEWAY_INFO,
}


class Sitter(Protocol):
    """A seat, as its child sees it."""

    uris: set[str]

    def offer(self, method: str, uri: str | None) -> None: ...

    def close(self) -> None: ...


class SharedChild:
    """The gateway's own session with the child, and the seats that share it."""

    _upstream: Upstream

    def __init__(
        self, first: Context, supervise: Callable[[Context, Channel], Upstream], host: Background
    ) -> None:
        self.name = first.server.name
        self.seats: set[Sitter] = set()
        self.subscribers: Counter[str] = Counter()
        self._server = first.server
        self._greeting: Json | None = None
        self._greeting_lock = anyio.Lock()
        self._tokens = count(1)
        self._calls = InFlight()
        self._is_ready = anyio.Event()
        self._is_retired = anyio.Event()
        self._host = host
        gateway = first.gateway
        own = Context(gateway, Client(_EVERYONE), gateway.redactor.fork(), host, first.servers)
        host.spawn(self._live, own, supervise)

    def runs(self, server: Server) -> bool:
        return reach(server) == reach(self._server)

    def retire(self) -> None:
        """End it once its calls have. Its seats' supervisors find the next one."""
        self._is_retired.set()
        for seat in list(self.seats):
            seat.close()

    async def greeting(self) -> Json:
        async with self._greeting_lock:
            if self._greeting is None:
                # It is everyone's handshake, which the first to ask must not break off.
                with anyio.CancelScope(shield=True), self._in_use():
                    self._greeting = await self._shake_hands()
            assert self._greeting is not None
            return self._greeting

    async def exchange(self, request: Json, call: Call) -> Json:
        if self._greeting is None:
            await self.greeting()
        # A token that is never used again, so that late progress finds nobody else.
        token = request_meta(request).get("progressToken")
        if token is not None:
            path = ("params", "_meta", "progressToken")
            request = replaced(request, path, f"shared-{next(self._tokens)}")
        private = call.through(partial(_pass_progress, call.notify, token), decline)
        with self._in_use():
            return await self._upstream.exchange(request, private)

    def unsubscribe(self, uri: str) -> None:
        self.subscribers[uri] -= 1
        if not self.subscribers[uri]:
            del self.subscribers[uri]
            self._host.spawn(self._unsubscribe_if_last, uri)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._calls:
                yield
        except (TimedOutError, LinkReplacedError):
            raise
        except UnavailableError:
            raise UnavailableError(
                f"Server {self.name} failed. The gateway's log says why."
            ) from None

    async def _shake_hands(self) -> Json:
        await self._is_ready.wait()
        request = messages.new_request("initialize", _HANDSHAKE)
        response = await self._upstream.exchange(request, Call(_EVERYONE))
        if "result" not in response:
            said = field(response, "error").get("message")
            raise GatewayError(f"Server {self.name} refused the handshake: {said}")
        await self._upstream.notify(messages.notification(messages.INITIALIZED))
        return field(response, "result")

    async def _unsubscribe_if_last(self, uri: str) -> None:
        if uri not in self.subscribers and not self._is_retired.is_set():
            request = messages.new_request("resources/unsubscribe", {"uri": uri})
            with suppress(GatewayError):
                await self.exchange(request, Call(_EVERYONE))

    async def _live(
        self, context: Context, supervise: Callable[[Context, Channel], Upstream]
    ) -> None:
        async with open_background() as background:
            side = Channel(self._publish, _answer_only_pings)
            self._upstream = EraSwitch(replace(context, background=background), side, supervise)
            self._is_ready.set()
            await self._is_retired.wait()
            await self._calls.wait_empty()

    async def _publish(self, notification: Json) -> None:
        method, uri = notification["method"], field(notification, "params").get("uri")
        for seat in self.seats:
            if method in messages.LIST_CHANGED.values():
                seat.offer(method, None)
            elif method == messages.RESOURCE_UPDATED and isinstance(uri, str) and uri in seat.uris:
                seat.offer(method, uri)


async def _pass_progress(notify: Notify, token: object, notification: Json) -> None:
    if notification["method"] == messages.PROGRESS:
        await notify(replaced(notification, ("params", "progressToken"), token))


async def _answer_only_pings(question: Json) -> Json:
    if question["method"] == "ping":
        return messages.result_response(question, {})
    return await decline(question)
