"""Defines the tables of gateway.toml and their defaults. docs/configuration.md explains them."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import field

from mcp_gateway.config.sandbox import SandboxSettings
from mcp_gateway.config.serve import ClientSettings, InlineSettings, ServeSettings
from mcp_gateway.config.team import AuthSettings, RoleSettings
from mcp_gateway.core import lazy
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.table import Table
from mcp_gateway.engine.settings import FileSettings

SCOPE = lazy.regex(r"[!#-\[\]-~]+")
_DOCUMENT_URL = lazy.regex(r"https://[^\s/@#]+(/(?!\.\.?(/|\Z))[^\s/#]+)+/?")
_LOOPBACK_URL = lazy.regex(r"http://(127\.0\.0\.1|localhost|\[::1\]):\d{1,5}(/[^\s{}#]*)?")


class OAuthSettings(Table):
    """[servers.NAME.oauth]: who the gateway is to an authorization server, and what it asks for."""

    # A client that was registered beforehand. Its secret goes to that issuer alone.
    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    client_metadata_url: str | None = None
    redirect_uri: str | None = None
    # None leaves them to the server.
    scopes: tuple[str, ...] | None = None

    def find_problems(self) -> Iterator[str]:
        """Yield each mistake, starting with the key that it is about."""
        if self.client_id and not self.issuer:
            yield (
                "issuer: is missing. It names the one authorization server that may be given this "
                "client. Without client_id, `mcp-gateway login` shows the one that the server uses."
            )
        if self.client_secret and not self.client_id:
            yield "client_secret: needs a client_id."
        if self.issuer and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", self.issuer):
            yield "issuer: must be a URL such as https://login.example.com."
        if self.client_metadata_url and not _DOCUMENT_URL.fullmatch(self.client_metadata_url):
            yield "client_metadata_url: must be a URL such as https://example.com/client.json."
        if self.redirect_uri and not _LOOPBACK_URL.fullmatch(self.redirect_uri):
            yield "redirect_uri: must be on this machine, such as http://127.0.0.1:8765/callback."
        if self.redirect_uri and not self.issuer:
            yield "redirect_uri: needs an issuer, since it no longer tells issuers apart."
        if not all(map(SCOPE.fullmatch, self.scopes or ())):
            yield 'scopes: give each on its own, such as ["read", "write"].'


class StatusSettings(Table):
    """[status]: whether `run` keeps the counts that `status` shows."""

    record: bool = True


class ServerSettings(Table):
    """[servers.NAME] or [wrapped.NAME]: how to reach one server, and its rules."""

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
    """[redact]: what is masked, and which checks apply to what is sent."""

    secrets: tuple[str, ...] = ()
    secret_files: tuple[str, ...] = ()
    not_secrets: tuple[str, ...] = ()
    patterns: bool = True
    found: bool = True
    write_back_check: bool = True
    outbound_check: bool = True


class HubSettings(Table):
    """[hub]: how several servers are joined, and when eras are bridged."""

    # Providers allow 64, and agents add a prefix of their own.
    name_length: int = 48
    wait_seconds: float | None = None
    bridge: Literal["auto", "always"] = "auto"


class AuditSettings(Table):
    """[audit]: where each call is logged."""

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
