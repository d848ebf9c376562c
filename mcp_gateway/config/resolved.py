"""Holds settings as the gateway runs them: variables expanded, paths absolute, secrets found."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mcp_gateway.config.schema import ServerSettings, Settings
from mcp_gateway.core.logs import printable
from mcp_gateway.core.table import SettingsTable
from mcp_gateway.core.tool_names import public_name
from mcp_gateway.engine.secrets.discovery import Finding
from mcp_gateway.engine.secrets.redactor import Redactor


class Server(ServerSettings):
    """One server's final settings. `env` is the child's whole environment."""

    name: str
    findings: tuple[Finding, ...] = ()
    # Why it cannot be used. One server's bad settings must not cost the others.
    problem: str | None = None
    # Whether a client of `serve` named it.
    is_inline: bool = False
    # Whether the command line says how to reach it, and [wrapped.NAME] the rest.
    is_wrapped: bool = False
    config_file: Path | None = None
    # What its sandbox must hide of the agents' files and folders.
    agent_files: tuple[Path, ...] = ()
    # A ready httpx2.Auth for one person, in place of the operator's login.
    auth: Any = None

    @property
    def place(self) -> str:
        """Its table in gateway.toml."""
        return f"wrapped.{self.name}" if self.is_wrapped else f"servers.{self.name}"

    @property
    def tool_prefix(self) -> str:
        """What its tools' names start with, when there are several servers."""
        return self.name if self.prefix is None else self.prefix


class Config(SettingsTable):
    """All that one gateway runs on, as one immutable value."""

    settings: Settings
    servers: dict[str, Server]
    findings: tuple[Finding, ...]
    # The values to mask.
    secrets: tuple[str, ...]
    # The file that it was read from, if any.
    path: Path | None = None

    @property
    def wrapped(self) -> str | None:
        """The name of its one server, if that is wrapped."""
        return next((name for name, each in self.servers.items() if each.is_wrapped), None)

    @property
    def title(self) -> str | None:
        """What tells it from the user's other gateways. With no name and no file, nothing does."""
        if self.path is None:
            return None
        return self.wrapped or printable(str(self.path))  # A path need not be valid Unicode.

    def tool_name(self, server: Server, name: str) -> str:
        """Return the name by which an agent calls a server's tool."""
        if len(self.servers) == 1:
            return name
        return public_name(server.tool_prefix, name, self.settings.hub.name_length)

    def with_files(self, **changes: str) -> "Config":
        """Return a copy in which these keys of [files] are changed."""
        files = replace(self.settings.files, **changes)
        return replace(self, settings=replace(self.settings, files=files))

    def with_findings(self, findings: Iterable[Finding]) -> "Config":
        """Return a copy that also masks these credentials, which are none of its servers'."""
        settled = {*self.secrets, *self.settings.redact.not_secrets}
        new = {each.value: each for each in findings if each.value not in settled}
        return replace(
            self, findings=(*self.findings, *new.values()), secrets=(*self.secrets, *new)
        )

    def with_agent_files(self, paths: tuple[Path, ...]) -> "Config":
        """Return a copy whose sandboxes hide these paths."""
        servers = {
            name: each if each.sandbox is None else replace(each, agent_files=paths)
            for name, each in self.servers.items()
        }
        return replace(self, servers=servers)

    def governing_servers(self, server: Server) -> list[Server]:
        """List the servers whose rules hold for this one, so that naming a URL sheds none.

        One server answers at many paths, so every configured server at the same host counts.
        """
        if not server.is_inline:
            return [server]
        from mcp_gateway.core.destinations import host_of

        host = host_of(server.url or "")
        return [each for each in self.servers.values() if each.url and host_of(each.url) == host]

    def new_redactor(self) -> Redactor:
        """Make a redactor for the known secrets."""
        redact = self.settings.redact
        return Redactor(self.secrets, patterns=redact.patterns, not_secrets=redact.not_secrets)
