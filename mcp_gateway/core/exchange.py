"""The one verb that every layer between an agent and a server speaks.

A request goes in. Its notifications and the server's own requests come out through a channel, and
then one response is returned. Cancelling the task cancels the call. Messages that belong to no
request use a side channel, which a layer is given when it is made.

Messages are plain JSON and are never changed in place. A request keeps the agent's id down to the
link, which remaps it. The gateway's own failures are `GatewayError`s.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from mcp_gateway.core.messages import METHOD_NOT_FOUND, Json, error_response

Notify = Callable[[Json], Awaitable[None]]
Ask = Callable[[Json], Awaitable[Json]]


async def _ignore(notification: Json) -> None:
    pass


async def _decline(request: Json) -> Json:
    return error_response(request["id"], METHOD_NOT_FOUND, "No agent is there to answer.")


@dataclass(frozen=True, slots=True)
class Channel:
    """The way back to the agent. By default it leads nowhere."""

    notify: Notify = _ignore
    ask: Ask = _decline
    # The request's Mcp-Param-* headers.
    headers: Mapping[str, str] = field(default_factory=dict)
    # Whoever cancels the call may first say why here, as params of notifications/cancelled.
    cancellation: Json = field(default_factory=dict)

    def through(self, notify: Notify | None = None, ask: Ask | None = None) -> "Channel":
        return Channel(notify or self.notify, ask or self.ask, self.headers, self.cancellation)


class Upstream(Protocol):
    """A server, as seen through any number of layers."""

    async def exchange(self, request: Json, channel: Channel) -> Json: ...

    async def notify(self, notification: Json) -> None: ...


# Makes the next layer down, given its side channel.
Connect = Callable[[Channel], Upstream]
