"""Defines the tables that only `serve` reads."""

from mcp_gateway.core.table import Table


class ClientSettings(Table):
    """[clients.NAME]: a client of `serve` that has a fixed token."""

    token: str


class ServeSettings(Table):
    """[serve]: the hosted gateway's address, store and limits."""

    # Where clients reach it, through any proxy.
    public_url: str | None = None
    # What replicas share. None keeps it in this process.
    store: str | None = None
    store_key: str | None = None
    traces: bool = False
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

    @property
    def prefix(self) -> str:
        """`path_prefix` as /a/b, or empty."""
        return f"/{self.path_prefix.strip('/')}".rstrip("/")

    @property
    def public_base(self) -> str:
        """What a client puts before a route such as /mcp. Only with a public_url."""
        assert self.public_url is not None
        scheme, _, host, *_ = self.public_url.split("/")
        return f"{scheme}//{host}{self.prefix}"


class InlineSettings(Table):
    """[inline]: whether a client may name a server by its URL, and in which networks."""

    enabled: bool = False
    allow_networks: tuple[str, ...] = ()
