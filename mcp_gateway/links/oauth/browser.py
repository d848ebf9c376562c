"""Signs in through the user's browser, and signs out. Only the `login` command does either."""

import threading
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    PreRegistrationRequiredError,
    StepContext,
    authorize_in_browser,
)

from mcp_gateway.config.resolved import Server
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.oauth import stored
from mcp_gateway.links.oauth.tokens import NewClient, open_login
from mcp_gateway.system.folders import make_private_folder

_USE_A_HEADER = "If it takes a token, give that in an Authorization header instead."
_HINTS = {
    "access_denied": "Run the command again, and allow the access.",
    "application_error": "Check the server's ca_file and the proxy variables.",
    "client_issuer_mismatch": "Check oauth.issuer.",
    "issuer_mismatch": "If you have set oauth.issuer, spell it exactly so.",
    "port_unavailable": "Close what uses that port, or change oauth.redirect_uri.",
    "expired": "Run the command again.",
    "network_error": "Check the URL and the network; for a private CA, set ca_file.",
}


class _ExtraScopeSteps(OAuthSteps):
    """Adds scopes to those that the login has, or would be given."""

    def __init__(self, scopes: Sequence[str]) -> None:
        self._scopes = scopes

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        return await super().select_scopes(replace(ctx, additional_scopes=self._scopes), discovery)


async def sign_in(
    server: Server,
    redactor: Redactor,
    new_client: NewClient,
    show_link: Callable[[str], None],
    more_scopes: Sequence[str],
) -> None:
    """Have the user authorize the gateway, and store the login. Raises UnavailableError."""

    async def open_url(link: str) -> None:
        show_link(link)
        # A browser in the terminal blocks until it is closed.
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    handler = partial(authorize_in_browser, open_url=open_url)
    url, steps = server.url or "", _ExtraScopeSteps(more_scopes)
    with _explain_errors(server):
        make_private_folder(stored.folder(url))
        await open_login(server, redactor, new_client, handler, steps).authorize()
        stored.signed_in_file(url).touch(mode=0o600)


async def sign_out(server: Server, redactor: Redactor, new_client: NewClient) -> bool:
    """Forget the login, and return whether the authorization server revoked its tokens too."""
    with _explain_errors(server):
        stored.signed_in_file(server.url or "").unlink(missing_ok=True)
        return await open_login(server, redactor, new_client).delete_tokens()


@contextmanager
def _explain_errors(server: Server) -> Iterator[None]:
    """Turn the SDK's errors into an UnavailableError that says what to do."""
    url = server.url or ""
    try:
        yield
    except PreRegistrationRequiredError as error:
        raise UnavailableError(_registration_hint(server, error)) from None
    except OAuthError as error:
        if error.reason == "store_failed":
            raise UnavailableError(
                f"The login cannot be stored. {stored.reset_hint(url)}"
            ) from None
        raise UnavailableError(f"{error}. {_HINTS.get(error.reason, _USE_A_HEADER)}") from None
    except OSError as error:
        raise UnavailableError(f"{error.strerror}. {stored.reset_hint(url)}") from None


def _registration_hint(server: Server, error: PreRegistrationRequiredError) -> str:
    table = f"[{server.place}.oauth] in {server.config_file}"
    if server.config_file is None:
        table = "[wrapped.NAME.oauth] in your gateway.toml, and add --name NAME to this command"
    cause = "It admits only applications that it knows"
    if server.oauth.client_metadata_url:
        cause += ", and does not say that it supports both metadata documents and `iss`"
    return (
        f"{cause}. Register one at {error.issuer}, with the "
        f"redirect URI {error.redirect_uri} and any port. Then put that issuer, the client_id and "
        f"any client_secret under {table}. {_USE_A_HEADER}"
    )
