"""Signing in through the user's browser, and signing out. Only the `login` command does either."""

import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from mcp.client.oauth import OAuthError, PreRegistrationRequiredError, authorize_in_browser

from mcp_gateway.core.errors import Unavailable
from mcp_gateway.links.login import stored
from mcp_gateway.links.login.tokens import NewClient, open_login
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.system.private import make_private_folder

_USE_A_HEADER = "If it takes a token, give that in an Authorization header instead."
_MENDS = {
    "access_denied": "Run the command again, and allow the access.",
    "application_error": "Check the server's ca_file and the proxy variables.",
    "expired": "Run the command again.",
    "network_error": "Check the URL and the network; for a private CA, set ca_file.",
}


async def sign_in(
    url: str, redactor: Redactor, new_client: NewClient, show_link: Callable[[str], None]
) -> None:
    async def open_url(link: str) -> None:
        show_link(link)
        # A browser in the terminal blocks until it is closed.
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    handler = partial(authorize_in_browser, open_url=open_url)
    with _explained(url):
        make_private_folder(stored.folder(url))
        await open_login(url, redactor, new_client, handler).authorize()
        stored.marker(url).touch(mode=0o600)


async def sign_out(url: str, redactor: Redactor, new_client: NewClient) -> bool:
    """Whether the authorization server revoked the tokens too."""
    with _explained(url):
        stored.marker(url).unlink(missing_ok=True)
        return await open_login(url, redactor, new_client).delete_tokens()


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except PreRegistrationRequiredError:
        raise Unavailable(f"It admits only applications that it knows. {_USE_A_HEADER}") from None
    except OAuthError as error:
        if error.reason == "store_failed":
            raise Unavailable(f"The login cannot be stored. {stored.how_to_reset(url)}") from None
        raise Unavailable(f"{error}. {_MENDS.get(error.reason, _USE_A_HEADER)}") from None
    except OSError as error:
        raise Unavailable(f"{error.strerror}. {stored.how_to_reset(url)}") from None
