"""Parses and compares hosts and their ports, however they are spelt."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from urllib.parse import unquote, urlsplit

HTTPS_PORT = 443

_FORM = re.compile(r"(?:\[([0-9a-f:.]+)\]|((?:\*\.)?[a-z0-9_.-]{1,254}))(?::([0-9]{1,5}))?")
# A name's last label is no number, or a resolver would read 127.1 and 0x7f000001 as addresses.
_NAME = re.compile(r"(?:\*\.)?(?:[\w-]{1,63}\.)*(?!(?:\d+|0x[0-9a-f]*)\Z)[\w-]{1,63}")
_WEB_PORTS = (None, 80, 443)


@dataclass(frozen=True)
class Destination:
    """A host in its one usual spelling, and a port. In a setting it may start with `*.`."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = HTTPS_PORT) -> "Destination":
        """Parse host or host:port. Raises ValueError."""
        form = _FORM.fullmatch(text.lower()) if text.isascii() else None
        if form is None:
            raise ValueError("not a host")
        host, port = form[1] or form[2].removesuffix("."), int(form[3] or default_port)
        if not 0 < port < 1 << 16:
            raise ValueError("not a port")
        if form[1] or not _NAME.fullmatch(host):
            host = str(ip_address(host))
        return cls(host, port)

    def __str__(self) -> str:
        return self.authority(HTTPS_PORT)

    def authority(self, default_port: int | None = None) -> str:
        """Spell it as a URL would, without the port if that is the default."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == default_port else f"{host}:{self.port}"

    @property
    def is_address(self) -> bool:
        """Whether the host is an IP address, and not a name."""
        return not _NAME.fullmatch(self.host)

    def is_among(self, listed: Iterable["Destination"]) -> bool:
        """Tell whether any listed destination covers this one."""
        return any(each.port == self.port and self._is_at(each.host) for each in listed)

    def _is_at(self, host: str) -> bool:
        return host == self.host or (host.startswith("*.") and self.host.endswith(host[1:]))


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
