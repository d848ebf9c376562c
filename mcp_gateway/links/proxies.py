"""Whether a request goes through the user's proxy.

httpx2 takes the proxy from the environment or the system's settings. It ignores the system's
exceptions, and fails on a proxy that it cannot use even for a host that is excepted.
"""

import ssl
import urllib.request
from contextlib import AsyncExitStack
from ipaddress import ip_address

import httpx2


def is_excepted(url: httpx2.URL) -> bool:
    if urllib.request.proxy_bypass(url.netloc.decode()):
        return True
    # The system's proxy is never meant for this machine, whatever its exceptions say.
    return not urllib.request.getproxies_environment() and _is_loopback(url.host)


class AnyOrigin(httpx2.AsyncBaseTransport):
    """For a client that does not know where it will go: it decides for each request."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._clients = AsyncExitStack()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        client = httpx2.AsyncClient(verify=self._tls, trust_env=not is_excepted(request.url))
        await self._clients.enter_async_context(client)
        return await client.send(request, stream=True)

    async def aclose(self) -> None:
        await self._clients.aclose()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
