"""Replacing a connection's hub while its agent goes on.

When the servers change, or which of them the caller may use, a new line-up is made: a new hub, on
the branches that still suit and on new ones for the rest. It is given the agent's set-up again. The
old line-up takes no more calls, and ends when those that it has are over.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import cast

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import InFlight
from mcp_gateway.core.call import Call, Caller, Channel
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import LIST_CHANGED, Json, field
from mcp_gateway.hosting.reloading.branch import Branch, reach
from mcp_gateway.hosting.reloading.part import TaskScope
from mcp_gateway.hosting.roles import has_roles, may_use
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.hub.hub import Hub
from mcp_gateway.proxy.set_up import SetUp
from mcp_gateway.proxy.subscriptions import keep_listening

_SET_UP = ("logging/setLevel", "resources/subscribe", "resources/unsubscribe")
_SPECIAL = frozenset({"initialize", messages.LISTEN, *_SET_UP})


class _LineUp:
    """A hub and its branches, or one branch alone."""

    def __init__(
        self, context: Context, side: Channel, connect: Connect, kept: Mapping[str, Branch]
    ) -> None:
        self.branches: dict[str, Branch] = {}
        self.calls = InFlight()
        # Whether the agent's handshake was with an earlier line-up, and has yet to be repeated.
        self.lacks_handshake = False
        self.greeting_lock = anyio.Lock()
        self._background = TaskScope(context.background)

        def branch(own: Context, way_back: Channel) -> Upstream:
            name = own.server.name
            if name in kept:
                self.branches[name] = kept[name]
                kept[name].take_over(way_back)
            else:
                self.branches[name] = Branch(context.of(own.server), way_back, connect)
            return cast(Upstream, self.branches[name])

        self.top: Upstream
        if len(context.servers) == 1:
            self.top = branch(context, side)
        else:
            self.top = Hub(replace(context, background=self._background), side, branch)

    async def retire(self) -> None:
        await self.calls.wait_empty()
        self._background.close()
        for branch in self.branches.values():
            branch.release()


class Follower:
    """Stands where the hub does, and follows reloads and renewed tokens."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._side = side
        self._connect = connect
        self._caller = context.client.caller
        self._initialize: Json | None = None
        self._capabilities: Json = {}
        # All but the handshake, which has to be noted before it is accepted.
        self._set_up = SetUp()
        self._listens: set[anyio.CancelScope] = set()
        self._plan = self._new_plan()
        self._line_up = _LineUp(context, side, connect, {})
        context.on_reload.append(self._follow)

    async def exchange(self, request: Json, call: Call) -> Json:
        if call.caller is not self._caller:
            self._meet(call.caller)
        if request["method"] in _SPECIAL:
            return await self._exchange_special(request, call)
        line_up = self._line_up
        with line_up.calls:
            if line_up.lacks_handshake:
                await self._greet(line_up)
            return await line_up.top.exchange(request, call)

    async def notify(self, notification: Json) -> None:
        line_up = self._line_up
        with line_up.calls:
            await self._greet(line_up)
            await line_up.top.notify(notification)

    async def _exchange_special(self, request: Json, call: Call) -> Json:
        method, line_up = request["method"], self._line_up
        if method == messages.LISTEN:
            return await keep_listening(self._listen, request, call)
        with line_up.calls:
            await self._greet(line_up)
            if method == "initialize":
                return await self._shake_hands(line_up, request, call)
            response = await line_up.top.exchange(request, call)
        if "result" in response:
            self._set_up.note_accepted(request, response)
        return response

    async def _shake_hands(self, line_up: _LineUp, request: Json, call: Call) -> Json:
        # It is noted first, since a reload may come before the answer does.
        earlier, self._initialize = self._initialize, request
        response: Json = {}
        try:
            response = await line_up.top.exchange(request, call)
            return response
        finally:
            if "result" in response:
                self._capabilities = field(response, "result", "capabilities")
            else:
                self._initialize = earlier

    async def _listen(self, request: Json, call: Call) -> Json:
        """Broken off by a change. It is then made again, which tells the agent of the change."""
        with anyio.CancelScope() as scope:
            self._listens.add(scope)
            try:
                call.caller = self._caller
                return await self._line_up.top.exchange(request, call)
            finally:
                self._listens.discard(scope)
        raise UnavailableError("The gateway's settings have changed. Listen again.")

    def _meet(self, caller: Caller) -> None:
        """A renewed token may bring other roles."""
        earlier, self._caller = self._caller, caller
        if has_roles(self._context):
            from mcp_gateway.hosting.roles.grant import Grant

            config = self._context.gateway.config
            if Grant(config, earlier).held != Grant(config, caller).held:
                self._follow()

    def _new_plan(self) -> object:
        """What a line-up is made for."""
        context = self._context
        servers = [
            (reach(server), server.tool_prefix, may_use(context.of(server), self._caller))
            for server in context.servers
        ]
        return servers, has_roles(context)

    def _follow(self) -> None:
        plan = self._new_plan()
        if plan != self._plan:
            self._plan = plan
            self._replace_line_up()
        for scope in self._listens:
            scope.cancel()
        if self._initialize is not None:
            self._context.background.spawn(self._announce)

    def _replace_line_up(self) -> None:
        old, has_handshake = self._line_up, self._initialize is not None
        kept = {
            server.name: old.branches[server.name]
            for server in self._context.servers
            if server.name in old.branches
            and old.branches[server.name].suits(server, needs_greeting=has_handshake)
        }
        self._line_up = _LineUp(self._context, self._side, self._connect, kept)
        self._line_up.lacks_handshake = has_handshake
        self._context.background.spawn(old.retire)

    async def _announce(self) -> None:
        line_up = self._line_up
        with line_up.calls, suppress(GatewayError):  # The agent's next request will say why.
            await self._greet(line_up)
        for kind in LIST_CHANGED:
            if kind == "tools" or kind in self._capabilities:
                await self._side.notify(messages.notification(LIST_CHANGED[kind]))

    async def _greet(self, line_up: _LineUp) -> None:
        if not line_up.lacks_handshake:
            return
        async with line_up.greeting_lock:
            if line_up.lacks_handshake and self._initialize is not None:
                response = await line_up.top.exchange(self._initialize, Call(self._caller))
                if "result" not in response:
                    said = field(response, "error").get("message")
                    raise UnavailableError(f"The server refused a new handshake: {said}")
                await line_up.top.notify(messages.notification(messages.INITIALIZED))
                line_up.lacks_handshake = False
                self._context.background.spawn(self._set_up_again)

    async def _set_up_again(self) -> None:
        for request in self._set_up.in_order:
            with suppress(GatewayError):  # Its server may be gone.
                await self.exchange(request, Call(self._caller))
