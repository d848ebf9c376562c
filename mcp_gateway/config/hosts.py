"""Tells whether two URLs lead to one host, however they are spelt."""

import socket
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from urllib.parse import unquote, urlsplit

_WEB_PORTS = (None, 80, 443)


@lru_cache(maxsize=1024)
def host_of(url: str) -> tuple[str, int | None]:
    """Return a URL's host and port in one spelling, with no look-up. Ports 80 and 443 are None."""
    try:
        parts = urlsplit(url)
        name, port = unquote(parts.hostname or ""), parts.port
    except ValueError:
        return "", None
    with suppress(UnicodeError):
        name = name.encode("idna").decode()
    return _address(name.lower().rstrip(".")), None if port in _WEB_PORTS else port


def _address(name: str) -> str:
    with suppress(OSError, ValueError):  # It takes 127.1 and 0x7f000001, as resolvers do.
        name = socket.inet_ntoa(socket.inet_aton(name))
    try:
        address = ip_address(name)
    except ValueError:
        return "localhost" if name.endswith(".localhost") else name
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return "localhost" if address.is_loopback or address.is_unspecified else str(address)
