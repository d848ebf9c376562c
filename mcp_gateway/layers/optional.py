"""Layers that stand only where they are needed. One that is absent is not even imported."""

from collections.abc import Callable

from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.layers.context import Connect, Context, Layer


def only_if(is_needed: Callable[[Context], bool], name: str) -> Layer:
    """`name` is the path of a layer's class, from this package."""
    module, _, attribute = name.rpartition(".")

    def connect_if_needed(context: Context, side: Channel, connect: Connect) -> Upstream:
        if not is_needed(context):
            return connect(context, side)
        # Unlike `import_module`, this shows in `python -X importtime`.
        loaded = __import__(f"{__package__}.{module}", fromlist=[attribute])
        layer: Layer = getattr(loaded, attribute)
        return layer(context, side, connect)

    return connect_if_needed


def is_hosted(context: Context) -> bool:
    return context.gateway.hosted is not None


def is_traced(context: Context) -> bool:
    return is_hosted(context) and bool(context.settings.serve.traces)


def has_store(context: Context) -> bool:
    return context.client.is_shared


def is_recorded(context: Context) -> bool:
    return context.gateway.recorded_as is not None


def needs_hub(context: Context) -> bool:
    """A lone server is reached as it is. Under `serve`, the follower makes the hubs."""
    return len(context.servers) > 1 and not is_hosted(context)


def takes_own_login(context: Context) -> bool:
    """A local agent's person is the user who runs it, whose login is the operator's."""
    return context.server.login != "operator" and not context.client.caller.is_local
