"""The [servers.NAME.oauth] table. docs/login.md says what each key does."""

from dataclasses import dataclass

from mcp_gateway.config.table import Table


@dataclass(frozen=True, kw_only=True, repr=False)
class OAuthSettings(Table):
    """Who the gateway is to a server's authorization server, and what it asks for."""

    # A client that was registered beforehand. Its secret goes to that issuer alone.
    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    client_metadata_url: str | None = None
    redirect_uri: str | None = None
    # None leaves them to the server.
    scopes: tuple[str, ...] | None = None
