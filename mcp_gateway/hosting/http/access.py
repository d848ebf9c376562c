"""From where a request may come: the check of `Host` and `Origin`."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.responses import Response

from mcp_gateway.config.serve import ServeSettings
from mcp_gateway.hosting.http.headers import Headers
from mcp_gateway.hosting.http.wire import HTTPError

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
        if settings.public_url is not None:
            self._hosts.add(_without_port(urlsplit(settings.public_url).netloc.lower()))
        self._origins = {each.lower().rstrip("/") for each in settings.allowed_origins}

    def refusal(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = _without_port(host)
        if not (name in self._hosts or host in self._hosts or _is_address(name)):
            return HTTPError(421, "This Host is not in serve.allowed_hosts.").response
        if origin is not None and not self._allows(origin.lower(), host):
            return HTTPError(403, "This Origin is not in serve.allowed_origins.").response
        return None

    def _allows(self, origin: str, host: str) -> bool:
        return origin in self._origins or origin in (f"http://{host}", f"https://{host}")
