"""Who owns what, and which layers stand between an agent and its servers."""

from dataclasses import dataclass, field
from functools import partial

from mcp_gateway.background import Background
from mcp_gateway.cleaning.rules import Rules
from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.exchange import Channel, Upstream
from mcp_gateway.files.handles import Handles
from mcp_gateway.links.link import Link
from mcp_gateway.links.stderr import Diagnostics
from mcp_gateway.links.stdio import StdioTransport
from mcp_gateway.links.transport import Transport
from mcp_gateway.relay.guard import Guard
from mcp_gateway.relay.param_headers import MirrorParams
from mcp_gateway.secrets.redactor import Redactor
from mcp_gateway.secrets.write_back import MaskMemory


@dataclass(eq=False)
class Client:
    """What the gateway remembers for one client, across all of its connections."""

    name: str = "default"
    # Whether it runs on this machine as this user, as under `run` and `call`.
    is_local: bool = True
    handles: Handles = field(default_factory=Handles)
    masks: MaskMemory = field(default_factory=MaskMemory)


class Gateway:
    """What every client shares."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.redactor = config.new_redactor()


class Connection:
    """One agent's links to its servers. They close with `background`."""

    def __init__(
        self, gateway: Gateway, client: Client, background: Background, only: Server | None = None
    ) -> None:
        """With `only`, it serves that server alone, whether or not it is a configured one."""
        self._settings = gateway.config.settings
        self._servers = [only] if only else list(gateway.config.servers.values())
        self._client = client
        self.background = background
        self.redactor: Redactor = gateway.redactor.fork()

    def connect(self, side: Channel) -> Upstream:
        return self._guarded(self._servers[0], side)

    def _guarded(self, server: Server, side: Channel) -> Upstream:
        settings = self._settings
        rules = Rules(
            self.redactor,
            server.name,
            self._client.handles,
            self._client.masks if settings.redact.write_back_check else None,
            settings.files.rewrite_uris,
            settings.limits.depth,
            settings.limits.blocks,
        )
        return Guard(side, partial(self._reach, server), rules)

    def _reach(self, server: Server, side: Channel) -> Upstream:
        link = self.open_link(server, side)
        return link if server.url is None else MirrorParams(link, self._settings.limits)

    def open_link(self, server: Server, side: Channel) -> Link:
        limits = self._settings.limits
        diagnostics = Diagnostics(server.name, self.redactor, limits.stderr_bytes_per_minute)
        transport: Transport
        if server.url is None:
            transport = StdioTransport(server, diagnostics, limits.message_bytes)
        else:
            from mcp_gateway.links.remote import RemoteTransport  # HTTP is slow to import.

            transport = RemoteTransport(server, self.redactor, limits.message_bytes)
        return Link(server.name, transport, diagnostics, side, self.background)
