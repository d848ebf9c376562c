"""What the layers of one connection stand on.

Settings are one immutable value, which the gateway may replace. So a layer keeps its context, and
reads what it needs from there for each call.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.documents.turns import Turns
from mcp_gateway.layers.outbound import OutboundCheck
from mcp_gateway.layers.starts import FailedStarts
from mcp_gateway.rules.cleaning.rules import Rules
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.state.audit import Observer
from mcp_gateway.state.client import Client
from mcp_gateway.state.pins import LockFile

if TYPE_CHECKING:
    from mcp_gateway.layers.login.layer import Login
    from mcp_gateway.state.store import Store


class Shared(Protocol):
    """What every client shares: the gateway, as a layer sees it."""

    config: Config
    redactor: Redactor
    outbound: OutboundCheck
    workers: Turns
    observers: list[Observer]
    lock: LockFile | None
    # Under `run`, its name in the record that `status` reads.
    recorded_as: str | None
    # Under `serve`, what supervises a child.
    hosted: "Layer | None"
    failed_starts: defaultdict[str, FailedStarts]

    @property
    def counts(self) -> "Store": ...

    def latest_config(self) -> Config | None:
        """Read the settings as they are now written, which blocks. None if they are not valid."""

    def login_for(self, context: "Context") -> "Login":
        """The caller's own login to the context's one server."""


@dataclass(eq=False)
class Context:
    """One agent's connection: to every server above the hub, and to one below it."""

    gateway: Shared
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
