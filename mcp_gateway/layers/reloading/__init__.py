"""Keeping an open connection in step with settings that `serve` reloads."""

from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.layers.context import Connect, Context
from mcp_gateway.layers.hub import hub_if_many


def hub_that_follows_reloads(context: Context, side: Channel, connect: Connect) -> Upstream:
    """Only `serve` reloads, so `run` gets the hub alone and imports none of the rest."""
    if context.gateway.hosted is None:
        return hub_if_many(context, side, connect)
    from mcp_gateway.layers.reloading.follower import Follower

    return Follower(context, side, connect)
