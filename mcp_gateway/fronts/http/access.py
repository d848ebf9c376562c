"""Who may make a request: the check of `Host` and `Origin`, and bearer tokens."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable, Mapping

from starlette.responses import Response

from mcp_gateway.config.serve import ClientSettings, ServeSettings
from mcp_gateway.core.call import Caller
from mcp_gateway.fronts.http.headers import Headers
from mcp_gateway.fronts.http.wire import Rejected
from mcp_gateway.state.client import Client

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return name if port.isdigit() else host


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


class SiteCheck:
    """Keeps web pages out. A page can point its own name at this machine, but not an address."""

    def __init__(self, settings: ServeSettings, own_names: Iterable[str]) -> None:
        self._hosts = {each.lower() for each in (*_LOOPBACK_NAMES, *own_names)}
        self._hosts |= {each.lower() for each in settings.allowed_hosts}
        self._origins = {each.lower().rstrip("/") for each in settings.allowed_origins}

    def refusal(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = _without_port(host)
        if not (name in self._hosts or host in self._hosts or _is_address(name)):
            return Rejected(421, "This Host is not in serve.allowed_hosts.").response
        if origin is not None and not self._allows(origin.lower(), host):
            return Rejected(403, "This Origin is not in serve.allowed_origins.").response
        return None

    def _allows(self, origin: str, host: str) -> bool:
        return origin in self._origins or origin in (f"http://{host}", f"https://{host}")


class Clients:
    """Without tokens, everyone is one client."""

    def __init__(self, settings: Mapping[str, ClientSettings]) -> None:
        self._anyone = None if settings else Client(Caller(is_local=False))
        self._by_digest = [
            (_digest(each.token), Client(Caller(name, is_local=False)))
            for name, each in settings.items()
        ]

    def authenticate(self, headers: Headers) -> Client:
        if self._anyone is not None:
            return self._anyone
        scheme, _, token = headers.get("authorization", "").partition(" ")
        # Digests have one length, and all are compared, so the time taken says nothing.
        given = _digest(token.strip())
        matches = [client for known, client in self._by_digest if hmac.compare_digest(known, given)]
        if scheme.lower() != "bearer" or not matches:
            challenge = {"www-authenticate": 'Bearer realm="mcp-gateway"'}
            raise Rejected(401, "A bearer token from [clients] is needed.", headers=challenge)
        return matches[0]


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
