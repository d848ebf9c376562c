"""Many servers as one. A server that is down or slow costs only its own part."""

from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.layers.context import Connect, Context


def hub_if_many(context: Context, side: Channel, connect: Connect) -> Upstream:
    """A lone server is reached as it is, and the hub is not even imported."""
    if len(context.servers) == 1:
        return connect(context, side)
    from mcp_gateway.layers.hub.hub import Hub

    return Hub(context, side, connect)
