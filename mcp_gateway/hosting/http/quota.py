"""How many calls one client may have in flight, over all of its sessions."""

from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import LimitExceededError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json
from mcp_gateway.proxy.gateway import Gateway


class Quota:
    """Each call holds memory until it ends, so one client could use up everyone's."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._in_flight: dict[str, int] = {}

    async def exchange(self, send: Exchange, request: Json, call: Call) -> Json:
        name, limit = call.caller.name, self._gateway.config.settings.serve.max_calls
        earlier = self._in_flight.get(name, 0)
        if earlier >= limit:
            raise LimitExceededError(
                f"This client has too many calls in flight (serve.max_calls = {limit}). "
                "The call was not run: try again when one has ended."
            )
        self._in_flight[name] = earlier + 1
        try:
            return await send(request, call)
        finally:
            self._in_flight[name] -= 1
            if not self._in_flight[name]:
                self._in_flight.pop(name)
