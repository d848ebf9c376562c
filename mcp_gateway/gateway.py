r"""Who owns what, and which layers stand between an agent and its servers.

front - delivery - hub - guard - policy - era switch - supervisor - deadline - link - transport
                       \ guard - ...
"""

import time
from dataclasses import dataclass, field
from functools import partial

import anyio

from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.config.servers import resolve_path
from mcp_gateway.core.background import Background
from mcp_gateway.core.errors import ConfigError, Unavailable
from mcp_gateway.core.exchange import Channel, Upstream
from mcp_gateway.core.param_headers import MirrorParams
from mcp_gateway.layers.delivery.layer import Delivery
from mcp_gateway.layers.delivery.recipient import Recipient
from mcp_gateway.layers.eras.switch import EraSwitch
from mcp_gateway.layers.guard import Guard
from mcp_gateway.layers.outbound import OutboundCheck
from mcp_gateway.layers.policy import Policy
from mcp_gateway.layers.supervisor import Supervisor
from mcp_gateway.links.deadline import Deadline
from mcp_gateway.links.link import Link
from mcp_gateway.links.stderr import Diagnostics
from mcp_gateway.links.stdio import StdioTransport
from mcp_gateway.links.transport import Transport
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.rules.cleaning.rules import Rules
from mcp_gateway.rules.files.handles import Handles
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.rules.secrets.write_back import MaskMemory
from mcp_gateway.state.audit import AuditLog, Observer
from mcp_gateway.state.files import Store
from mcp_gateway.state.pins import LockFile, lock_path


@dataclass(eq=False)
class Client:
    """What the gateway remembers for one client, across all of its connections."""

    name: str = "default"
    # Whether it runs on this machine as this user, as under `run` and `call`.
    is_local: bool = True
    handles: Handles = field(default_factory=Handles)
    masks: MaskMemory = field(default_factory=MaskMemory)
    store: Store = field(default_factory=Store)


class Gateway:
    """What every client shares."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.redactor = config.new_redactor()
        self.workers = anyio.CapacityLimiter(config.settings.files.workers)
        self.check_outbound = OutboundCheck(config)
        self.observers: list[Observer] = []
        self.lock: LockFile | None = None
        if config.path is not None:
            self.lock = LockFile(lock_path(config.path))
            self.lock.read()  # A damaged one stops the gateway now, rather than every call.
            if config.settings.audit.file is not None:
                path = resolve_path(config.settings.audit.file, config.path.parent)
                self.observers.append(AuditLog(path))


class Connection:
    """One agent's links to its servers. They close with `background`."""

    def __init__(
        self, gateway: Gateway, client: Client, background: Background, only: Server | None = None
    ) -> None:
        """With `only`, it serves that server alone, whether or not it is a configured one."""
        self._gateway = gateway
        self._settings = gateway.config.settings
        self._servers = [only] if only else list(gateway.config.servers.values())
        self._client = client
        self.background = background
        inline = only.findings if only and only.is_inline else ()
        self.redactor: Redactor = gateway.redactor.fork(*(f.value for f in inline if not f.left))
        if not self._servers:
            raise ConfigError(
                "No server is configured. Only clients of `serve` can name their own."
            )

    def connect(self, side: Channel) -> Upstream:
        client, workers = self._client, self._gateway.workers
        recipient = Recipient(
            self._settings, workers, client.store, client.is_local, client.masks, self.redactor
        )
        return Delivery(side, self._merged, recipient)

    def open_link(self, server: Server, side: Channel) -> Link:
        if server.problem:
            raise Unavailable(f"Server {server.name} cannot start: {server.problem}")
        limits = self._settings.limits
        diagnostics = Diagnostics(server.name, self.redactor, limits.stderr_bytes_per_minute)
        transport: Transport
        if server.url is None:
            transport = StdioTransport(server, diagnostics, limits.bounds)
        else:
            from mcp_gateway.links.remote import RemoteTransport  # HTTP is slow to import.

            transport = RemoteTransport(server, self.redactor, self._settings)
        return Link(
            server.name,
            transport,
            diagnostics,
            side,
            self.background,
            limits.notifications_per_second,
        )

    def _merged(self, side: Channel) -> Upstream:
        if len(self._servers) == 1:
            return self._guarded(self._servers[0], side)
        from mcp_gateway.layers.hub.hub import Hub, Seat

        seats = [
            Seat(server.tool_prefix, self._rules(server), partial(self._guarded, server))
            for server in self._servers
        ]
        # An agent that started this process has been waiting since then.
        started = anyio.current_time() - (time.process_time() if self._client.is_local else 0)
        return Hub(side, seats, self._settings, self.background, started)

    def _rules(self, server: Server) -> Rules:
        settings = self._settings
        return Rules(
            self.redactor,
            server.name,
            self._client.handles,
            self._client.masks if settings.redact.write_back_check else None,
            settings.files.rewrite_uris,
            settings.limits.depth,
            settings.limits.blocks,
        )

    def _guarded(self, server: Server, side: Channel) -> Upstream:
        gateway = self._gateway
        return Guard(
            side,
            partial(self._within_policy, server),
            self._rules(server),
            partial(gateway.check_outbound, server),
            self._client.name,
            gateway.observers,
        )

    def _within_policy(self, server: Server, side: Channel) -> Upstream:
        lock = None if server.is_inline else self._gateway.lock
        connect, cleaner = partial(self._in_either_era, server), Cleaner(self._rules(server))
        return Policy(side, connect, server, self._settings.limits, lock, cleaner)

    def _in_either_era(self, server: Server, side: Channel) -> Upstream:
        def supervise(side: Channel) -> Supervisor:
            reach = partial(self._reach, server)
            return Supervisor(side, reach, server.name, self.redactor, self.background)

        return EraSwitch(
            side,
            supervise,
            self.background,
            is_child=server.url is None,
            always_bridge=self._settings.hub.bridge == "always",
        )

    def _reach(self, server: Server, side: Channel) -> tuple[Link, Upstream]:
        timed = Deadline(side, partial(self.open_link, server), server.name, server.timeout_seconds)
        mirrored = timed if server.url is None else MirrorParams(timed, self._settings.limits)
        return timed.link, mirrored
