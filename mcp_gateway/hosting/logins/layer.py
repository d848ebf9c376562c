"""Sends a person's requests on with their login, or asks them for one."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.eras import OPENING_METHODS
from mcp_gateway.core.errors import GatewayError, LoginNeededError, UnavailableError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json, field
from mcp_gateway.hosting.logins import logged_out
from mcp_gateway.hosting.logins.auth import PersonalAuth
from mcp_gateway.hosting.logins.lazy_stack import LazyStack
from mcp_gateway.hosting.logins.logins import Logins
from mcp_gateway.hosting.roles import may_use
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.records import record
from mcp_gateway.proxy.subscriptions import Listener, Listeners, read_filter

# For a person who has agreed to open the link. Many agents give a call a minute.
_MAX_LOGIN_SECONDS = 50


class PersonalLogin:
    """Looks for the login at each request, so one that is revoked stops working at once."""

    def __init__(self, logins: Logins, context: Context, side: Channel, connect: Connect) -> None:
        self._login = PersonalAuth(logins, context.client.caller, context.server, context.redactor)
        self._context = context = replace(context, auth=self._login)
        self._side = side
        self._name = context.server.name
        self._tool = logged_out.login_tool(self._name)
        self._below = LazyStack(context, side, connect)
        self._prompt = logged_out.LoginPrompt(self._name)
        self._listeners = _LoginListeners(self._send)
        # As far as the agent has been shown. None until it has been shown anything.
        self._has_login: bool | None = None
        self._news = anyio.Event()
        context.background.spawn(self._watch, logins, context.server)

    async def exchange(self, request: Json, call: Call) -> Json:
        if request["method"] == messages.LISTEN:
            await self._listeners.serve(request, call)
        request, answer = logged_out.take_reply(request)
        try:
            if answer == "accept":
                response = await self._send_once_logged_in(request, call)
            else:
                response = await self._send(request, call)
        except LoginNeededError as need:
            response = await self._answer_logged_out(request, call, need, answer)
        self._below.setup.record(request, response)
        return response

    async def notify(self, notification: Json) -> None:
        await self._below.notify(notification)

    async def _send(self, request: Json, call: Call) -> Json:
        """Send a request with a fresh token. Raise LoginNeededError if there is none."""
        if not may_use(self._context, call.caller):  # Renewing would keep their login alive.
            raise LoginNeededError(f"Your roles do not allow server {self._name}.")
        began = time.perf_counter()
        try:
            name = field(request, "params").get("name")
            if request["method"] == "tools/call" and name == self._tool["name"]:
                await self._send(call.new_request("tools/list"), call.aside())
                record(self._context, request, call, began, "ok")
                done = f"The user is logged in to {self._name}, and its tools are now listed."
                return messages.result_response(request, {"content": [messages.text_block(done)]})
            await self._renew()
        except UnavailableError as error:
            record(self._context, request, call, began, error.outcome)
            if request["method"] in OPENING_METHODS:  # A session opens with the store down too.
                raise LoginNeededError(str(error)) from None
            raise
        try:
            below = await self._below.open(call)
            return logged_out.as_promised(request, await below.exchange(request, call))
        except UnavailableError as error:
            # A link that could not open does not say why. A call that may have run stays failed.
            if isinstance(error, LoginNeededError) or logged_out.answer(request, []):
                await self._renew()
            raise

    async def _send_once_logged_in(self, request: Json, call: Call) -> Json:
        """Send a request as soon as its person, who has agreed to open the link, has logged in."""
        deadline = anyio.current_time() + _MAX_LOGIN_SECONDS
        while True:
            news = self._news
            try:
                return await self._send(request, call)
            except LoginNeededError:
                with anyio.CancelScope(deadline=deadline):
                    await news.wait()
                if not news.is_set():
                    raise

    async def _answer_logged_out(
        self, request: Json, call: Call, need: LoginNeededError, answer: str | None
    ) -> Json:
        """Answer in the server's place if that can be done, and else ask for the login."""
        if request["method"] in OPENING_METHODS:
            self._record_login(has_login=False)
        if request["method"] == "initialize":
            self._below.close()  # The server has yet to have this handshake.
        is_allowed = may_use(self._context, call.caller)
        if response := logged_out.answer(request, [self._tool] if is_allowed and need.link else []):
            return response
        if not is_allowed:  # The roles refuse it, and the guard records that.
            return await self._below.refuse(request, call)
        if answer is not None or need.link is None:  # They are asked only once.
            return logged_out.refusal(request, need)
        return self._prompt.ask(request, call, need, self._below.setup.handshake or {})

    async def _renew(self) -> None:
        """Make sure of a fresh token, or close the layers below and raise LoginNeededError."""
        try:
            await self._login.renew()
        except LoginNeededError:
            self._below.close()
            self._record_login(has_login=False)
            raise
        self._record_login(has_login=True)

    def _record_login(self, *, has_login: bool) -> None:
        had_login, self._has_login = self._has_login, has_login
        if had_login not in (None, has_login):
            self._announce()

    def _announce(self) -> None:
        """Tell the agent that every list has changed."""
        self._listeners.start_over()
        for changed in map(messages.list_changed, messages.LIST_CHANGED):
            self._listeners.publish(changed)
            if self._below.setup.handshake:
                self._context.background.spawn(self._side.notify, changed)

    async def _watch(self, logins: Logins, server: Server) -> None:
        """Follow the person's logins and logouts, on any replica, between the agent's requests."""
        with logins.watching(self._context.client.caller.name, server, self._wake):
            news = self._news
            while True:
                await news.wait()
                news, had_login = self._news, self._has_login
                with suppress(GatewayError):
                    await self._renew()
                    if had_login:  # The new one may allow more.
                        self._announce()
                    if completion := self._prompt.complete():
                        await self._side.notify(completion)
                    # Waiting for the next request would lose the notifications until then.
                    caller = self._context.client.caller
                    if self._below.setup.has_subscriptions and may_use(self._context, caller):
                        await self._below.open(Call(caller))

    def _wake(self) -> None:
        self._news.set()
        self._news = anyio.Event()


class _LoginListeners(Listeners):
    """Serves subscriptions that outlast a login, and follows the server's while there is one."""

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
