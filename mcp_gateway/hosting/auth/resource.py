"""Telling a client where to sign in: the challenge, and protected resource metadata (RFC 9728)."""

from urllib.parse import quote

from starlette.responses import JSONResponse, Response

from mcp_gateway.config.serve import ServeSettings
from mcp_gateway.config.team import AuthSettings
from mcp_gateway.hosting.http.paths import METADATA


class Resource:
    """The gateway as its clients name it to the issuer. A `route` is /mcp, /sse or one server's."""

    def __init__(self, auth: AuthSettings, serve: ServeSettings) -> None:
        self._auth = auth
        self._base = serve.public_base

    def challenge(self, route: str, cause: str | None = None) -> dict[str, str]:
        # Under the prefix, since a proxy may pass on nothing else.
        fields = {"resource_metadata": f"{self._base}{METADATA}{quote(route)}"}
        if self._auth.scopes:
            fields["scope"] = " ".join(self._auth.scopes)
        if cause is not None:
            fields |= {"error": "invalid_token", "error_description": cause}
        listed = ", ".join(f'{name}="{value}"' for name, value in fields.items())
        return {"www-authenticate": f"Bearer {listed}"}

    def metadata(self, route: str) -> Response:
        metadata = {
            "resource": self._name_of(route),
            "authorization_servers": [self._auth.issuer],
            "bearer_methods_supported": ["header"],
        }
        if self._auth.scopes:
            metadata["scopes_supported"] = self._auth.scopes
        return JSONResponse(metadata)

    def _name_of(self, route: str) -> str:
        """A client refuses a name that does not cover its URL, and asks for it as the audience."""
        url = f"{self._base}{quote(route)}"
        covering = [
            audience
            for audience in self._auth.audiences
            if f"{url}/".startswith(f"{audience.rstrip('/')}/")
        ]
        return max(covering, key=len, default=url)
