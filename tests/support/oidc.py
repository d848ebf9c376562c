"""npm's oidc-provider, a browser that walks its pages, and the official client signing in."""

import json
import re
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from tests.support.agents import PATIENCE
from tests.support.node import FOLDER

SCOPES = ["tools"]
# Nothing listens there: the browser stops when it is sent to it.
AGENTS_CALLBACK = "http://127.0.0.1:9/callback"


def start_issuer(lab, people, clients=(), seconds=3600):
    """`people` has each one's own claims. `clients` are registered in advance."""
    options = {"people": people, "clients": list(clients), "seconds": seconds}
    return lab.remote(command=["node", FOLDER / "issuer.js", json.dumps(options)])


def confidential_client(client_id, secret, redirect_uri):
    return {"client_id": client_id, "client_secret": secret, "redirect_uris": [redirect_uri]}


def browse(browser, url, person):
    """Follow a link with an httpx2.Client, signing in and consenting. Returns the last response."""
    response = browser.get(url)
    for _ in range(20):
        prompt = re.search(r'name="prompt" value="(\w+)"', response.text)
        if response.next_request is not None:
            if str(response.next_request.url).startswith(AGENTS_CALLBACK):
                return response
            response = browser.get(response.next_request.url)
        elif prompt:
            form = {"prompt": prompt[1], "login": person, "password": "fake"}
            response = browser.post(response.url, data=form)
        else:
            return response
    raise AssertionError("the pages never ended")


class Person:
    """An agent's storage for the official client's OAuth, and its user at a browser."""

    def __init__(self, name):
        self.name = name
        self.tokens = self.client_info = self._answer = None
        self.logins = 0

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client_info

    async def set_client_info(self, client_info):
        self.client_info = client_info

    @asynccontextmanager
    async def client(self, url, **options):
        """The official client, which is given nothing but the gateway's URL."""
        metadata = OAuthClientMetadata(
            redirect_uris=[AGENTS_CALLBACK], token_endpoint_auth_method="none"
        )
        auth = OAuthClientProvider(url, metadata, self, self._open, self._await_code)
        async with (
            httpx2.AsyncClient(auth=auth, timeout=PATIENCE) as http,
            Client(streamable_http_client(url, http_client=http), **options) as client,
        ):
            yield client

    async def _open(self, url):
        self.logins += 1
        with httpx2.Client(timeout=PATIENCE) as browser:
            last = browse(browser, url, self.name)
        assert last.next_request is not None, last.text
        self._answer = dict(parse_qsl(urlsplit(str(last.next_request.url)).query))

    async def _await_code(self):
        assert "code" in self._answer, self._answer
        return AuthorizationCodeResult(**self._answer)
