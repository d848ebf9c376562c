"""The layer that applies the file and secret rules. Nothing from a server goes round it."""

from functools import partial

from mcp_gateway.cleaning.cleaner import Cleaner
from mcp_gateway.cleaning.rules import Rules
from mcp_gateway.errors import GatewayError
from mcp_gateway.exchange import Channel, Connect
from mcp_gateway.logs import log
from mcp_gateway.protocol.messages import Json


class Guard:
    def __init__(self, side: Channel, connect: Connect, rules: Rules) -> None:
        self._server = rules.server
        self._cleaner = Cleaner(rules)
        self._upstream = connect(self._guarded(side, None))

    async def exchange(self, request: Json, channel: Channel) -> Json:
        outgoing = self._cleaner.to_server(request)
        response = await self._upstream.exchange(outgoing, self._guarded(channel, request))
        return self._clean(response, request)

    async def notify(self, notification: Json) -> None:
        await self._upstream.notify(notification)

    def _guarded(self, channel: Channel, request: Json | None) -> Channel:
        return channel.through(partial(self._notify, channel, request), partial(self._ask, channel))

    async def _notify(self, channel: Channel, request: Json | None, notification: Json) -> None:
        try:
            clean = self._clean(notification, request)
        except GatewayError as error:
            log.warning("[%s] a notification was dropped: %s", self._server, error)
        else:
            await channel.notify(clean)

    async def _ask(self, channel: Channel, question: Json) -> Json:
        return await channel.ask(self._clean(question, None))

    def _clean(self, message: Json, request: Json | None) -> Json:
        try:
            return self._cleaner.to_agent(message, request)
        except GatewayError:
            raise
        except Exception as error:
            # Only the type: the exception's text may quote what could not be checked.
            cause = type(error).__name__
            raise GatewayError(
                f"A message from server {self._server} could not be checked ({cause})."
            ) from None
