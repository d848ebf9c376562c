"""Chooses how each session of `serve` reaches a server that is a child process."""

from functools import partial

from mcp_gateway.config.resolved import Config
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.hosting.children.on_demand import OnDemandSupervisor, StartupCache
from mcp_gateway.hosting.children.shared import SharedChild, SharedChildLink
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.supervisor import Supervisor


class HostedChildren:
    """Gives a session a child of its own on demand, or a link to one that is shared."""

    def __init__(self, background: Background) -> None:
        """Shared children end with `background`."""
        self._background = background
        self._cache = StartupCache()
        self._shared: dict[str, SharedChild] = {}

    def supervise(self, context: Context, side: Channel, connect: Connect) -> Supervisor:
        """Make the supervisor that suits the context's server. This is a layer of the stack."""
        if context.server.url is not None:
            return Supervisor(context, side, connect)
        if context.server.shared:
            return Supervisor(context, side, partial(self._link_to_shared, connect))
        return OnDemandSupervisor(self._cache, context, side, connect)

    def follow_settings(self, config: Config) -> None:
        """End the shared children whose server a reload has changed or removed."""
        for name, child in list(self._shared.items()):
            server = config.servers.get(name)
            if server is None or not child.runs(server):
                self._shared.pop(name).retire()

    def _link_to_shared(self, connect: Connect, context: Context, side: Channel) -> Upstream:
        server = context.server
        child = self._shared.get(server.name)
        if child is None or not child.runs(server):
            if child is not None:
                child.retire()
            supervise = partial(OnDemandSupervisor, self._cache, connect=connect)
            child = SharedChild(context, supervise, self._background)
            self._shared[server.name] = child
        return SharedChildLink(child, side, context.background)
