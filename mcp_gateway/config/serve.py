"""The tables that only `serve` reads. docs/hosting.md says what each key does."""

from dataclasses import dataclass

from mcp_gateway.config.table import Table


@dataclass(frozen=True, kw_only=True, repr=False)
class ClientSettings(Table):
    """[clients.NAME]"""

    token: str


@dataclass(frozen=True, kw_only=True)
class ServeSettings(Table):
    """[serve]"""

    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    path_prefix: str = ""
    max_sessions: int = 1000
    # A session has a stream and a few calls open, and its children need descriptors too.
    max_connections: int = 5000
    max_calls: int = 1000
    # A stalled request is closed within twice this.
    request_seconds: float = 25
    idle_seconds: float = 1800
    # Under the 60 s after which nginx and most load balancers drop a quiet connection.
    keep_alive_seconds: float = 15
    # Under the 30 s that Kubernetes allows.
    shutdown_seconds: float = 25


@dataclass(frozen=True, kw_only=True)
class InlineSettings(Table):
    """[inline]"""

    enabled: bool = False
    allow_networks: tuple[str, ...] = ()
