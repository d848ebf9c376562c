"""Resolves a host that a client or a sandboxed server has named, and judges its addresses."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

import anyio

Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Inside a cloud these lead to its metadata service, and not every Python calls them private.
_METADATA = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


async def addresses_of(name: str) -> list[str]:
    """Resolve a name, to nothing if that fails. Check these addresses, and dial them, not it."""
    try:
        found = await anyio.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def is_permitted(address: str, allowed: Iterable[Network] = ()) -> bool:
    """Tell whether an address is public, or in a network that the operator has listed."""
    parsed = _unwrapped(ip_address(address.partition("%")[0]))
    if any(parsed in network for network in allowed):
        return True
    if isinstance(parsed, IPv6Address) and (parsed not in _GLOBAL_UNICAST or parsed.teredo):
        return False
    return parsed.is_global and not parsed.is_multicast and not any(parsed in n for n in _METADATA)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
