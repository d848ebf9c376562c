"""Defines `exchange`, the method that every layer between an agent and a server has.

A request goes in, with its call. Its notifications and the server's own requests come out through
that call, and then one response is returned. Cancelling the task cancels the call. Messages that
belong to no request use a side channel, which a layer is given when it is made.

Messages are plain JSON and are never changed in place. A request keeps the agent's id down to the
link, which remaps it. The gateway's own failures are `GatewayError`s.
"""

from collections.abc import Awaitable, Callable
from typing import Protocol

from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.messages import Json

Exchange = Callable[[Json, Call], Awaitable[Json]]


class Upstream(Protocol):
    """A server, as seen through any number of layers."""

    async def exchange(self, request: Json, call: Call) -> Json:
        """Send a request towards the server, and return its response."""

    async def notify(self, notification: Json) -> None:
        """Send a notification towards the server."""


class Link(Upstream, Protocol):
    """One connection to a server. Once lost it stays so."""

    @property
    def relates_questions(self) -> bool:
        """Whether it shows which call a server's request belongs to."""

    @property
    def failure(self) -> GatewayError | None:
        """Why it was lost, if it has been."""

    async def wait_lost(self) -> GatewayError:
        """Wait until the connection is lost, and return why."""

    def close(self) -> None:
        """End the connection, and fail the calls in flight."""
