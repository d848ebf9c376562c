"""What the layers of one connection stand on.

Settings are one immutable value, which the gateway may replace. So a layer keeps its context, and
reads what it needs from there for each call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Channel
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.engine.cleaning.rules import Rules
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.gateway import Gateway


@dataclass(eq=False)
class Context:
    """One agent's connection: to every server above the hub, and to one below it."""

    gateway: Gateway
    client: Client
    # It also knows the secrets that this connection has learned, such as session ids.
    redactor: Redactor
    # The connection's own tasks. Its links close with it.
    background: Background
    # As they were configured when it opened, or at the last reload.
    servers: Sequence[Server]
    # Called once a reload has replaced the settings, and `servers`.
    on_reload: list[Callable[[], None]] = field(default_factory=list)
    # One person's login to the one server, for its links.
    auth: object = None
    _rules: tuple[Config, Rules] | None = field(default=None, init=False)

    @classmethod
    def create(
        cls, gateway: Gateway, client: Client, background: Background, only: Server | None = None
    ) -> "Context":
        """Make a new connection's context.

        With `only`, it serves that server, configured or not.
        """
        servers = [only] if only else list(gateway.config.servers.values())
        if not servers:
            raise ConfigError(
                "No server is configured. Only clients of `serve` can name their own."
            )
        inline = only.findings if only and only.is_inline else ()
        redactor = gateway.redactor.fork(*(each.value for each in inline if not each.left))
        return cls(gateway, client, redactor, background, servers)

    @property
    def settings(self) -> Settings:
        return self.gateway.config.settings

    @property
    def server(self) -> Server:
        """The one server, with the settings that it has now."""
        (server,) = self.servers
        if server.is_inline:
            return server
        return self.gateway.config.servers.get(server.name, server)

    @property
    def rules(self) -> Rules:
        """The file and secret rules between the one server and this client."""
        config = self.gateway.config
        if self._rules is None or self._rules[0] is not config:
            self._rules = config, self._new_rules(config.settings)
        return self._rules[1]

    def redactor_for(self, *servers: Server) -> Redactor:
        """For text from one of these servers. It finds credentials if any has `found` on."""
        by_default = self.settings.redact.found
        if any(each.found or (by_default and each.found is None) for each in servers):
            return self.redactor.finding(self.client.found)
        return self.redactor

    def of(self, server: Server) -> "Context":
        return replace(self, servers=[server])

    def _new_rules(self, settings: Settings) -> Rules:
        return Rules(
            self.redactor_for(self.server),
            self.server.name,
            self.client.handles,
            self.client.masks if settings.redact.write_back_check else None,
            self.client.tags,
            self.server.command is not None and self.server.sandbox is None,
            settings.files.rewrite_uris,
            settings.limits.depth,
            settings.limits.blocks,
            self.client.quotations,
        )


# Makes the next layer down, given its side channel.
Connect = Callable[[Context, Channel], Upstream]
Layer = Callable[[Context, Channel, Connect], Upstream]
