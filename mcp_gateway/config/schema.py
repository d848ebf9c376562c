"""The keys of gateway.toml and their defaults. docs/configuration.md says what each does."""

from typing import Literal

from msgspec import field

from mcp_gateway.config.oauth import OAuthSettings
from mcp_gateway.config.sandbox import SandboxSettings
from mcp_gateway.config.serve import ClientSettings, InlineSettings, ServeSettings
from mcp_gateway.config.status import StatusSettings
from mcp_gateway.config.team import AuthSettings, RoleSettings
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.table import Table
from mcp_gateway.engine.settings import FileSettings


class ServerSettings(Table):
    """[servers.NAME]"""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    transport: Literal["http", "sse"] | None = None
    headers: dict[str, str] = field(default_factory=dict)
    ca_file: str | None = None
    oauth: OAuthSettings = OAuthSettings()
    login: Literal["operator", "per-person"] = "operator"
    prefix: str | None = None
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    timeout_seconds: float = 300
    shared: bool = False
    # None leaves it to redact.found.
    found: bool | None = None
    may_receive: tuple[str, ...] = ()
    sandbox: SandboxSettings | None = None


class RedactSettings(Table):
    """[redact]"""

    secrets: tuple[str, ...] = ()
    secret_files: tuple[str, ...] = ()
    not_secrets: tuple[str, ...] = ()
    patterns: bool = True
    found: bool = True
    write_back_check: bool = True
    outbound_check: bool = True


class HubSettings(Table):
    """[hub]"""

    # Providers allow 64, and agents add a prefix of their own.
    name_length: int = 48
    wait_seconds: float | None = None
    bridge: Literal["auto", "always"] = "auto"


class AuditSettings(Table):
    """[audit]"""

    file: str | None = None


class Settings(Table):
    """The whole file."""

    env_file: str | None = None
    servers: dict[str, ServerSettings] = field(default_factory=dict)
    wrapped: dict[str, ServerSettings] = field(default_factory=dict)
    redact: RedactSettings = RedactSettings()
    files: FileSettings = FileSettings()
    hub: HubSettings = HubSettings()
    clients: dict[str, ClientSettings] = field(default_factory=dict)
    auth: AuthSettings | None = None
    roles: dict[str, RoleSettings] = field(default_factory=dict)
    serve: ServeSettings = ServeSettings()
    inline: InlineSettings = InlineSettings()
    audit: AuditSettings = AuditSettings()
    status: StatusSettings = StatusSettings()
    limits: Limits = Limits()
