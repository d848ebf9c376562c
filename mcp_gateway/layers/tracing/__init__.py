"""Where spans stand in the stack. With serve.traces off there is no such layer."""

from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.layers.context import Connect, Context


def agents_span(context: Context, side: Channel, connect: Connect) -> Upstream:
    return _traced(context, connect(context, side), is_to_server=False)


def servers_span(context: Context, side: Channel, connect: Connect) -> Upstream:
    return _traced(context, connect(context, side), is_to_server=True)


def _traced(context: Context, upstream: Upstream, *, is_to_server: bool) -> Upstream:
    if not context.settings.serve.traces or context.gateway.hosted is None:
        return upstream
    from mcp_gateway.layers.tracing.spans import AgentsSpans, ServersSpans

    return (ServersSpans if is_to_server else AgentsSpans)(context, upstream)
