"""Converts a server's [oauth] table for the SDK."""

from mcp.client.oauth import RegisteredClient, ServerSettings

from mcp_gateway.config.resolved import Server


def server_settings(server: Server) -> ServerSettings:
    """Convert a server's [oauth] table to the SDK's settings."""
    oauth, client = server.oauth, None
    if oauth.issuer and oauth.client_id:
        client = RegisteredClient(
            issuer=oauth.issuer,
            client_id=oauth.client_id,
            client_secret=oauth.client_secret or None,
        )
    return ServerSettings(
        client=client,
        issuer=oauth.issuer or None,
        scopes=oauth.scopes,
        redirect_uri=oauth.redirect_uri or None,
        # With the issuer fixed, no other can be mistaken for it.
        allow_fixed_redirect_uri=bool(oauth.issuer),
    )
