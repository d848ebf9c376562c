"""The [servers.NAME.oauth] table. docs/login.md says what each key does."""

import re
from collections.abc import Iterator

from mcp_gateway.core import lazy
from mcp_gateway.core.table import Table

SCOPE = lazy.regex(r"[!#-\[\]-~]+")
_DOCUMENT_URL = lazy.regex(r"https://[^\s/@#]+(/(?!\.\.?(/|\Z))[^\s/#]+)+/?")
_LOOPBACK_URL = lazy.regex(r"http://(127\.0\.0\.1|localhost|\[::1\]):\d{1,5}(/[^\s{}#]*)?")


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

    def problems(self) -> Iterator[str]:
        """Each starts with the key that it is about."""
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
