"""Sending a person's requests on with their login, or asking them for one."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Protocol

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.eras import GREETINGS
from mcp_gateway.core.errors import LoginNeededError, UnavailableError
from mcp_gateway.core.messages import Json, field
from mcp_gateway.hosting.logins import prompts, stand_in
from mcp_gateway.hosting.logins.below import Below
from mcp_gateway.hosting.logins.listening import Listening
from mcp_gateway.hosting.roles import may_use
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.records import record

# For a person who has agreed to open the link. Many agents give a call a minute.
_LOGIN_SECONDS = 50


class Login(Protocol):
    """One person's login to one server, as the layer needs it."""

    async def renew(self) -> None:
        """Make sure of a fresh token. Raises LoginNeededError, or UnavailableError."""

    def watching(self, wake: Callable[[], None]) -> AbstractContextManager[None]:
        """`wake` is called when the person may have logged in or out, on any replica."""


class PersonalLogin:
    """Looks for the login at each request, so one that is revoked stops working at once."""

    def __init__(self, login: Login, context: Context, side: Channel, connect: Connect) -> None:
        self._login = login
        self._context = context = replace(context, auth=self._login)
        self._side = side
        self._name = context.server.name
        self._below = Below(context, side, connect)
        self._prompts = prompts.Prompts(self._name)
        self._listening = Listening(self._send)
        # As far as the agent has been shown. None until it has been shown anything.
        self._has_login: bool | None = None
        self._has_handshake = False
        self._news = anyio.Event()
        context.background.spawn(self._watch)

    async def exchange(self, request: Json, call: Call) -> Json:
        if request["method"] == messages.LISTEN:
            await self._listening.serve(request, call)
        request, answer = prompts.take_answer(request)
        try:
            if answer == "accept":
                response = await self._send_once_logged_in(request, call)
            else:
                response = await self._send(request, call)
        except LoginNeededError as need:
            response = await self._without_login(request, call, need, was_asked=answer is not None)
        if "result" in response:
            self._below.remember(request)
            if request["method"] == "initialize":
                self._has_handshake = True
                self._prompts.capabilities = field(request, "params", "capabilities")
        return response

    async def notify(self, notification: Json) -> None:
        await self._below.notify(notification)

    async def _send(self, request: Json, call: Call) -> Json:
        if not may_use(self._context, call.caller):  # Renewing would keep their login alive.
            raise LoginNeededError(f"Your roles do not allow server {self._name}.")
        began = time.perf_counter()
        try:
            if stand_in.is_called(request, self._name):
                await self._send(call.new_request("tools/list"), call.aside())
                record(self._context, request, call, began, "ok")
                return stand_in.logged_in(request, self._name)
            await self._renew()
        except UnavailableError as error:
            record(self._context, request, call, began, error.outcome)
            if request["method"] in GREETINGS:  # A session opens with the store down too.
                raise LoginNeededError(str(error)) from None
            raise
        try:
            return stand_in.as_promised(request, call, await self._below.exchange(request, call))
        except UnavailableError as error:
            # A link that could not open does not say why. A call that may have run stays failed.
            if isinstance(error, LoginNeededError) or stand_in.answer(request, call, []):
                await self._renew()
            raise

    async def _send_once_logged_in(self, request: Json, call: Call) -> Json:
        deadline = anyio.current_time() + _LOGIN_SECONDS
        while True:
            news = self._news
            try:
                return await self._send(request, call)
            except LoginNeededError:
                with anyio.CancelScope(deadline=deadline):
                    await news.wait()
                if not news.is_set():
                    raise

    async def _without_login(
        self, request: Json, call: Call, need: LoginNeededError, *, was_asked: bool
    ) -> Json:
        if request["method"] in GREETINGS:
            self._note(has_login=False)
        if request["method"] == "initialize":
            self._below.close()  # The server has yet to have this handshake.
        is_allowed = may_use(self._context, call.caller)
        tools = [stand_in.tool(self._name)] if is_allowed and need.link else []
        response = stand_in.answer(request, call, tools)
        if response is not None:
            return response
        if not is_allowed:  # The roles refuse it, and the guard records that.
            return await self._below.refuse(request, call)
        if was_asked or need.link is None:
            return prompts.as_text(request, need)
        return self._prompts.ask(request, call, need)

    async def _renew(self) -> None:
        try:
            await self._login.renew()
        except LoginNeededError:
            self._below.close()
            self._note(has_login=False)
            raise
        self._note(has_login=True)

    def _note(self, *, has_login: bool) -> None:
        had_login, self._has_login = self._has_login, has_login
        if had_login not in (None, has_login):
            self._announce()

    def _announce(self) -> None:
        self._listening.start_over()
        for changed in map(messages.notification, messages.LIST_CHANGED.values()):
            self._listening.publish(changed)
            if self._has_handshake:
                self._context.background.spawn(self._side.notify, changed)

    async def _watch(self) -> None:
        with self._login.watching(self._wake):
            news = self._news
            while True:
                await news.wait()
                news, had_login = self._news, self._has_login
                with suppress(UnavailableError):
                    await self._renew()
                    if had_login:  # The new one may allow more.
                        self._announce()
                    for completion in self._prompts.completions():
                        await self._side.notify(completion)

    def _wake(self) -> None:
        self._news.set()
        self._news = anyio.Event()
