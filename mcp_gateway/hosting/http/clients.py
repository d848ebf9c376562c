"""Whose a request is, and the `Client` that each caller is remembered in."""

import hashlib
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from cachetools import TTLCache

from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Caller
from mcp_gateway.hosting.http.headers import Headers
from mcp_gateway.hosting.http.paths import route_of
from mcp_gateway.hosting.http.wire import HTTPError
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.gateway import Gateway

if TYPE_CHECKING:
    from mcp_gateway.hosting.auth.sign_in import SignIn

_REMEMBERED_SECONDS = 8 * 3600
_CHALLENGE = {"www-authenticate": 'Bearer realm="mcp-gateway"'}


class Clients:
    """The holders of [clients]' tokens, and people who sign in. With neither, everyone is one."""

    def __init__(self, gateway: Gateway, background: Background) -> None:
        self._gateway = gateway
        self._background = background
        # A client is remembered while it is in the settings, has a session, or has called lately.
        self._by_name: WeakValueDictionary[str, Client] = WeakValueDictionary()
        self._recent: TTLCache[str, Client] = TTLCache(
            gateway.config.settings.serve.max_sessions, _REMEMBERED_SECONDS
        )
        self._by_digest: dict[bytes, Client] = {}
        self._anyone: Client | None = self._client(Caller(is_local=False))
        self.sign_in: SignIn | None = None
        self.follow_settings()

    def follow_settings(self) -> set[str]:
        """Returns the clients whose token no longer works. An open gateway can only be closed."""
        settings, earlier = self._gateway.config.settings, self._by_digest
        self._by_digest = {
            _digest(each.token): self._client(Caller(name, is_local=False))
            for name, each in settings.clients.items()
        }
        revoked = {
            client.caller.name
            for digest, client in earlier.items()
            if self._by_digest.get(digest) is not client
        }
        if self._anyone is not None and (settings.clients or settings.auth):
            revoked.add(self._anyone.caller.name)
            self._anyone = None
        if settings.auth is None:
            self.sign_in = None
        else:
            from mcp_gateway.hosting.auth.sign_in import SignIn

            self.sign_in = SignIn(settings, self._background, self.sign_in)
        return revoked

    @property
    def admits_nobody(self) -> bool:
        return not (self._anyone or self._by_digest or self.sign_in)

    @property
    def remembered(self) -> list[Client]:
        return list(self._by_name.values())

    def known(self, headers: Headers) -> Client | None:
        """The client, if its token needs no check. Its `caller` is then this token's."""
        if self._anyone is not None:
            return self._anyone
        digest = _digest(_bearer(headers))  # The time that finding it takes says nothing.
        caller = self.sign_in.recall(digest) if self.sign_in else None
        if caller is None:
            return self._by_digest.get(digest)
        return self._client(caller)

    async def person(self, headers: Headers, path: str) -> Client:
        """For a request whose token is not `known`."""
        sign_in, token = self.sign_in, _bearer(headers)
        if sign_in is None:
            raise token_needed()
        caller = await sign_in.check(token, _digest(token), route_of(path))
        if self.sign_in is not sign_in:  # A reload came between.
            return await self.person(headers, path)
        client = self._recent[caller.name] = self._client(caller)
        return client

    def _client(self, caller: Caller) -> Client:
        client = self._by_name.get(caller.name)
        if client is None:
            client = self._by_name[caller.name] = self._gateway.new_client(caller)
        client.caller = caller
        return client


def token_needed() -> HTTPError:
    return HTTPError(401, "A bearer token from [clients] is needed.", headers=_CHALLENGE)


def _bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
