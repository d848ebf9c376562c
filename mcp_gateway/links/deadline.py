"""The time that a server has for each call."""

from collections.abc import Callable
from functools import partial
from math import inf

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.errors import TimedOut
from mcp_gateway.core.exchange import Channel
from mcp_gateway.core.messages import Json
from mcp_gateway.links.link import Link

# Both wait for something to happen, however long that takes.
_UNLIMITED = (messages.LISTEN, "tasks/result")


class _Clock:
    def __init__(self, seconds: float) -> None:
        self._seconds = self._left = seconds
        self._pauses = 0
        self.scope = anyio.CancelScope(deadline=anyio.current_time() + seconds)

    def restart(self) -> None:
        self._left = self._seconds
        if not self._pauses:
            self.scope.deadline = anyio.current_time() + self._seconds

    def pause(self) -> None:
        if not self._pauses:
            self._left, self.scope.deadline = self.scope.deadline - anyio.current_time(), inf
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self.scope.deadline = anyio.current_time() + self._left


class Deadline:
    def __init__(
        self, side: Channel, connect: Callable[[Channel], Link], server: str, seconds: float
    ) -> None:
        self._server = server
        self._seconds = seconds
        self._clocks: set[_Clock] = set()
        self._side = side
        self._open_questions = 0
        self.link = connect(side.through(ask=self._ask_on_side))

    async def exchange(self, request: Json, channel: Channel) -> Json:
        if request["method"] in _UNLIMITED:
            return await self.link.exchange(request, channel)
        self._clocks.add(clock := _Clock(self._seconds))
        for _ in range(self._open_questions):
            clock.pause()
        timed = channel.through(partial(_notify, channel, clock), partial(_ask, channel, clock))
        try:
            with clock.scope:
                return await self.link.exchange(request, timed)
        finally:
            self._clocks.remove(clock)
        raise TimedOut(
            f"Server {self._server} gave no answer or progress for {self._seconds:g} s, so the "
            f"call was cancelled (servers.{self._server}.timeout_seconds)."
        )

    async def _ask_on_side(self, question: Json) -> Json:
        """A question that names no call may be holding up any of them."""
        if question["method"] not in messages.FOR_A_PERSON:
            return await self._side.ask(question)
        self._open_questions += 1
        for clock in self._clocks:
            clock.pause()
        try:
            return await self._side.ask(question)
        finally:
            self._open_questions -= 1
            for clock in self._clocks:
                clock.resume()

    async def notify(self, notification: Json) -> None:
        await self.link.notify(notification)


async def _notify(channel: Channel, clock: _Clock, notification: Json) -> None:
    if notification["method"] == messages.PROGRESS:
        clock.restart()
    await channel.notify(notification)


async def _ask(channel: Channel, clock: _Clock, question: Json) -> Json:
    if question["method"] not in messages.FOR_A_PERSON:
        return await channel.ask(question)
    clock.pause()
    try:
        return await channel.ask(question)
    finally:
        clock.resume()
