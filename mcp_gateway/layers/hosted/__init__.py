"""Running fewer children under `serve`, where there would be one for each session and server.

`run` has one agent, which expects its servers to stay up, and imports none of the rest.
"""

from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.layers.context import Connect, Context
from mcp_gateway.layers.supervisor import Supervisor


def supervisor(context: Context, side: Channel, connect: Connect) -> Upstream:
    hosted = context.gateway.hosted
    if hosted is None or context.server.url is not None:
        return Supervisor(context, side, connect)
    return hosted(context, side, connect)
