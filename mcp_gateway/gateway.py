r"""Who owns what, and which layers stand between an agent and its servers.

    agent - front - delivery - hub - guard - policy - eras - supervisor - link - server
                                   \ guard - ...

A front takes an agent's messages off stdio or HTTP, and gives each request its `Call`. The request
then goes down through `STACK`, and its response comes back up. Each layer speaks the one verb of
`core/exchange.py`, and knows nothing of the others. Below the hub, every layer stands once for each
server.

The `Gateway` owns the settings and the known secrets. A `Client` owns what is remembered of one
caller. A connection is one session, or one client's stateless requests: it has a stack of its own,
and owns its links, their children, and the secrets learned from them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.config.servers import resolve_path
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Caller, Channel
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.exchange import Link, Upstream
from mcp_gateway.core.logs import log
from mcp_gateway.documents.turns import Turns
from mcp_gateway.layers.context import Context, Layer
from mcp_gateway.layers.delivery.layer import Delivery
from mcp_gateway.layers.eras.switch import EraSwitch
from mcp_gateway.layers.guard import Guard
from mcp_gateway.layers.hosted import supervisor
from mcp_gateway.layers.optional import (
    has_store,
    is_hosted,
    is_recorded,
    is_traced,
    needs_hub,
    only_if,
    takes_own_login,
)
from mcp_gateway.layers.outbound import OutboundCheck
from mcp_gateway.layers.policy import Policy
from mcp_gateway.layers.roles import has_roles
from mcp_gateway.layers.starts import FailedStarts
from mcp_gateway.links.opening import open_link
from mcp_gateway.rules.secrets.tags import Tags
from mcp_gateway.state.audit import AuditLog, Observer
from mcp_gateway.state.client import Client
from mcp_gateway.state.pins import LockFile, lock_path
from mcp_gateway.state.tag_key import load_tag_key, load_tag_key_of

if TYPE_CHECKING:
    from mcp_gateway.links.people.auth import PersonalAuth
    from mcp_gateway.links.people.logins import Logins
    from mcp_gateway.state.shared.valkey import Valkey
    from mcp_gateway.state.store import Store


STACK: list[Layer] = [
    only_if(is_traced, "tracing.spans.AgentsSpans"),  # Times each request of the agent.
    only_if(has_store, "sharing.Sharing"),  # Lets any replica take the next request.
    only_if(is_recorded, "tally.Tally"),  # Counts calls, files and masks for `status`.
    Delivery,  # Gives the agent each file in a form that reaches its model.
    only_if(is_hosted, "reloading.follower.Follower"),  # Keeps a hub in step with reloads.
    only_if(needs_hub, "hub.hub.Hub"),  # Makes many servers one.
    only_if(takes_own_login, "login.layer.PersonalLogin"),  # Stands in until they have logged in.
    Guard,  # Names files and masks secrets. Nothing to or from a server goes round it.
    only_if(has_roles, "roles.layer.Roles"),  # Withholds what the caller's roles do not allow.
    Policy,  # Withholds the tools that are denied, or have changed since they were pinned.
    only_if(is_traced, "tracing.spans.ServersSpans"),  # Times each request to the server.
    EraSwitch,  # Bridges an agent and a server that share no era of the protocol.
    supervisor,  # Keeps a link to the server, and replaces one that is lost.
]


def connect(context: Context, side: Channel, layers: Sequence[Layer] = STACK) -> Upstream:
    """The top of a new stack. `side` takes the messages that belong to no request."""
    if not layers:
        return link(context, side)
    top, *below = layers
    return top(context, side, partial(connect, layers=below))


def link(context: Context, side: Channel) -> Link:
    """What the stack stands on: the server itself."""
    redactor = context.rules.redactor  # Its standard error may hold found credentials too.
    server = context.server
    if context.auth is not None:
        server = replace(server, auth=context.auth)
    return open_link(server, context.settings, redactor, side, context.background)


class Gateway:
    """What every client shares."""

    def __init__(self, config: Config) -> None:
        self.use(config)
        self.redactor = config.new_redactor()
        self.workers = Turns(config.settings.files.workers)
        self.observers: list[Observer] = []
        self.failed_starts: defaultdict[str, FailedStarts] = defaultdict(FailedStarts)
        self.recorded_as: str | None = None
        self.hosted: Layer | None = None
        # Reads the settings anew. Under `serve` there is none: a reload brings them.
        self.load_config: Callable[[], Config] | None = None
        self._open_files(config)

    @cached_property
    def shared(self) -> "Valkey | None":
        """The store that replicas share, if there is one."""
        serve = self.config.settings.serve
        if serve.store is None or serve.store_key is None:
            return None
        from mcp_gateway.state.shared.valkey import Valkey

        return Valkey(serve.store, serve.store_key)

    @cached_property
    def counts(self) -> "Store":
        """Where callers' calls are counted."""
        if self.shared is None:
            from mcp_gateway.state.store import MemoryStore

            return MemoryStore()
        from mcp_gateway.state.shared.store import SharedStore

        return SharedStore(self.shared, "counts")

    @cached_property
    def logins(self) -> "Logins":
        from mcp_gateway.links.people.logins import Logins

        return Logins(lambda: self.config, self.shared)

    def login_for(self, context: Context) -> "PersonalAuth":
        from mcp_gateway.links.people.auth import PersonalAuth

        return PersonalAuth(self.logins, context.client.caller, context.server, context.redactor)

    def new_client(self, caller: Caller, scope: str = "") -> Client:
        """Make what remembers a caller. Under another `scope`, the same one is a client apart."""
        if caller.is_local:
            return Client(caller, Tags(load_tag_key))
        if self.shared is None:
            return Client(caller, Tags(partial(load_tag_key_of, caller.name, scope)))
        from mcp_gateway.state.shared.client import SharedClient

        return SharedClient(
            self.shared, caller, scope, lambda: self.config.settings.files.store_bytes
        )

    def reload(self, config: Config) -> None:
        """Take new settings, secrets and files. If it raises ConfigError, it has taken none."""
        try:
            redactor = config.new_redactor()
        except ValueError as error:
            raise ConfigError(f"The secrets cannot be masked: {error}.") from None
        self._open_files(config)
        self.use(config)
        self.redactor.adopt(redactor)
        for starts in self.failed_starts.values():  # The new settings may be their mend.
            starts.clear()

    def latest_config(self) -> Config | None:
        try:
            return self.load_config() if self.load_config else self.config
        except ConfigError as error:
            log.warning("no may_receive applies, since the settings are not valid: %s", error)
            return None

    def use(self, config: Config) -> None:
        """The settings that calls read from now on. The known secrets stay as they are."""
        self.config = config
        self.outbound = OutboundCheck(config)

    def new_context(
        self, client: Client, background: Background, only: Server | None = None
    ) -> Context:
        """For a new connection. With `only`, it serves that server alone, configured or not."""
        servers = [only] if only else list(self.config.servers.values())
        if not servers:
            raise ConfigError(
                "No server is configured. Only clients of `serve` can name their own."
            )
        inline = only.findings if only and only.is_inline else ()
        redactor = self.redactor.fork(*(each.value for each in inline if not each.left))
        return Context(self, client, redactor, background, servers)

    def _open_files(self, config: Config) -> None:
        lock = None
        observers = [each for each in self.observers if not isinstance(each, AuditLog)]
        if config.path is not None:
            lock = LockFile(lock_path(config.path, config.wrapped))
            lock.read()  # A damaged one stops the gateway now, rather than every call.
            if config.settings.audit.file is not None:
                path = resolve_path(config.settings.audit.file, config.path.parent)
                observers.append(AuditLog(path))
        self.lock, self.observers = lock, observers
