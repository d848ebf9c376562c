"""Settings as the gateway runs them: variables expanded, paths absolute, secrets found."""

from dataclasses import dataclass
from pathlib import Path

from mcp_gateway.config.schema import ServerSettings, Settings
from mcp_gateway.secrets.discovery import Finding
from mcp_gateway.secrets.redactor import Redactor


@dataclass(frozen=True, kw_only=True, repr=False)
class Server(ServerSettings):
    """`env` is the child's whole environment."""

    name: str
    findings: tuple[Finding, ...] = ()
    # Why it cannot be used. One server's bad settings must not cost the others.
    problem: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Config:
    settings: Settings
    servers: dict[str, Server]
    findings: tuple[Finding, ...]
    # The values to mask.
    secrets: tuple[str, ...]
    # The file that it was read from, if any.
    path: Path | None = None

    def new_redactor(self) -> Redactor:
        return Redactor(self.secrets, patterns=self.settings.redact.patterns)
