"""Choosing, for each request, whether to convert. A request that needs none goes straight on."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from mcp_gateway.core import messages
from mcp_gateway.core.exchange import Channel, Connect, Notify
from mcp_gateway.core.messages import Json, field, replaced
from mcp_gateway.layers.delivery.agents import Agent, agent_for
from mcp_gateway.layers.delivery.recipient import Recipient
from mcp_gateway.state.files import URI_PREFIX

if TYPE_CHECKING:
    from mcp_gateway.layers.delivery.converting import Converting

_DEPEND_ON_THE_AGENT = ("server/discover", "tools/list", "resources/read")


class Delivery:
    def __init__(self, side: Channel, connect: Connect, recipient: Recipient) -> None:
        self._recipient = recipient
        self._deliver = recipient.settings.files.deliver
        # A stateless request names its own.
        self._session_agent = agent_for(self._deliver, None)
        # Whom a notification that belongs to no request is for.
        self._latest_agent = self._session_agent
        self._upstream = connect(side.through(partial(self._notify_aside, side.notify)))

    async def exchange(self, request: Json, channel: Channel) -> Json:
        method, is_stateless = request["method"], messages.is_stateless(request)
        if method == "initialize":
            self._session_agent = self._agent(field(request, "params", "clientInfo"))
        agent = self._session_agent
        if is_stateless:
            agent = self._agent(field(request, "params", "_meta", messages.CLIENT_INFO))
        self._latest_agent = agent
        if method == "resources/read":
            uri = field(request, "params").get("uri")
            if isinstance(uri, str) and uri.startswith(URI_PREFIX):
                return await self._converting.original(request, uri)
        if agent is not None:
            response = await self._converting.exchange(request, channel, agent)
        else:
            response = await self._upstream.exchange(request, channel)
        if is_stateless and method in _DEPEND_ON_THE_AGENT and self._is_one_of_many(response):
            return replaced(response, ("result", "cacheScope"), "private")
        return response

    async def notify(self, notification: Json) -> None:
        await self._upstream.notify(notification)

    @cached_property
    def _converting(self) -> Converting:
        from mcp_gateway.layers.delivery.converting import Converting

        return Converting(self._upstream, self._recipient)

    def _agent(self, client_info: Json) -> Agent | None:
        return agent_for(self._deliver, client_info.get("name"))

    def _is_one_of_many(self, response: Json) -> bool:
        """Whether a shared cache could give this answer to an agent that is due another."""
        is_public = field(response, "result").get("cacheScope") == "public"
        return is_public and self._deliver == "auto" and not self._recipient.is_local

    async def _notify_aside(self, notify: Notify, notification: Json) -> None:
        if self._latest_agent is None:
            await notify(notification)
        else:
            await self._converting.notify_agent(notify, self._latest_agent, notification)
