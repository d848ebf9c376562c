"""Gets tokens from the SDK's OAuth client, on a store that makes each one a known secret."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

import httpx2
from mcp.client.oauth import (
    AuthorizationHandler,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    RegisteredClient,
    ServerSettings,
    StoredTokens,
    StoreKey,
    Tokens,
    UserAuth,
)

from mcp_gateway.config.resolved import Server
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.messages import field
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.oauth import stored

NewClient = Callable[[], httpx2.AsyncClient]

# A server chooses these, and they go into a command that the user is told to run.
_HARMLESS_SCOPE = re.compile(r"[\w.:/@+=-]{1,200}", re.ASCII)
_MAX_SCOPES = 30
# The SDK's reason when a login was made with another client or issuer than the settings name.
_SETTINGS_CHANGED = "settings_changed"


class _LoginStore(FileOAuthStore):
    """The SDK's private SQLite file, with each token that passes added to the known secrets.

    The SDK locks a login while it is renewed, so of several gateways only one spends the refresh
    token. If that gateway is killed, its lock expires 75 s after it was taken.
    """

    def __init__(self, url: str, redactor: Redactor) -> None:
        super().__init__(stored.folder(url), encryption_key=None)
        self._url = url
        self._redactor = redactor

    async def get(self, key: StoreKey) -> str | None:
        value = await super().get(key)
        self._learn(key, value)
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        self._learn(key, value)
        state = json.loads(value) if key.kind == "tokens" and value else {}
        # A gateway that lacks the client's secret cannot renew. That must not stop one that has it.
        if field(state, "failure").get("reason") == _SETTINGS_CHANGED:
            value = json.dumps({**state, "failure": None})
        return await super().compare_and_set(key, expected, value, ttl)

    def _learn(self, key: StoreKey, value: str | None) -> None:
        if key.kind != "tokens" or value is None:
            return
        with suppress(ValueError):  # The SDK makes no use of a damaged value either.
            tokens = StoredTokens.model_validate_json(value).tokens
            self._redactor.learn(*secrets_in(tokens), source=("login", self._url))


def secrets_in(tokens: Tokens | None) -> list[str]:
    """List the access token, the refresh token and the client's secret, where they exist."""
    if tokens is None:
        return []
    client_secret = tokens.client.client_secret if tokens.client else None
    return [each for each in (tokens.access_token, tokens.refresh_token, client_secret) if each]


def open_login(
    server: Server,
    redactor: Redactor,
    new_client: NewClient,
    handler: AuthorizationHandler | None = None,
    steps: OAuthSteps | None = None,
) -> UserAuth:
    """Open the user's login to a server. Without `handler`, nothing can open a browser."""
    url = server.url or ""
    app = OAuthApp(
        "mcp-gateway",
        store=_LoginStore(url, redactor),
        authorization_handler=handler,
        client_metadata_url=server.oauth.client_metadata_url or None,
        server_settings={url: server_settings(server)},
        steps=steps,
        http_client_factory=new_client,
    )
    return app.auth(url, user_id="local")


def wanted_scopes(challenge: Challenge | None) -> list[str]:
    """List those scopes of a challenge that are safe to put in a command."""
    scopes = challenge.scopes if challenge else ()
    return list(filter(_HARMLESS_SCOPE.fullmatch, scopes))[:_MAX_SCOPES]


async def access_token(server: Server, login: UserAuth, rejection: httpx2.Response | None) -> str:
    """Return a fresh token that is not the rejected one. Raises UnavailableError."""
    try:
        if rejection is None:
            return await login.get_access_token()
        return await login.get_access_token(
            rejected_token=rejection.request.headers["authorization"].removeprefix("Bearer "),
            challenge=Challenge.from_response(rejection, login.server_url),
        )
    except OAuthError as error:
        if isinstance(error, AuthorizationRequiredError) and error.reason == "insufficient_scope":
            command = stored.login_command(server, wanted_scopes(error.challenge))
            problem = f"needs a new sign-in that allows more. Run: {command}"
        elif error.reason == _SETTINGS_CHANGED:
            problem = (
                "has a login that was made with other [oauth] settings. Give it the same, "
                f"or run: {stored.login_command(server)}"
            )
        elif isinstance(error, AuthorizationRequiredError):
            problem = f"needs a new sign-in. Run: {stored.login_command(server)}"
        elif error.reason == "store_failed":
            problem = f"has a login that cannot be read. {stored.reset_hint(login.server_url)}"
        elif isinstance(error, OAuthUnavailableError):
            problem = f"has a login that cannot be renewed just now: {error}. Try again later."
        else:
            problem = f"has a login that failed: {error}. Run: {stored.login_command(server)}"
        raise UnavailableError(f"Server {server.name} {problem}") from None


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
