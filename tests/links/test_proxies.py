import select
import socket
import socketserver
import threading
import urllib.request

import httpx2
import pytest

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.http_client import HttpClient, new_login_client
from mcp_gateway.links.http_transports import is_excepted
from tests.support.agents import PATIENCE
from tests.support.oauth_server import listening


class Socks(socketserver.BaseRequestHandler):
    """Relays to a port of this machine, and notes which."""

    def handle(self):
        self.request.settimeout(PATIENCE)
        self.request.recv(3)
        self.request.sendall(self.server.greeting)
        if not (wanted := self.request.recv(10)):
            return
        self.server.ports.append(port := int.from_bytes(wanted[-2:]))
        with socket.create_connection(("127.0.0.1", port)) as target:
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            other = {self.request: target, target: self.request}
            while ready := select.select([*other], [], [], PATIENCE)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)


@pytest.fixture
def socks(monkeypatch):
    for name in urllib.request.getproxies_environment():
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name}_proxy".upper(), raising=False)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        proxy.ports, proxy.greeting = [], b"\5\0"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        yield proxy
        proxy.shutdown()


@pytest.fixture
def server():
    with listening(lambda request: request.reply(200, "hello")) as url:
        yield Server(name="s", url=url)


async def reach(server):
    client = HttpClient(server, Redactor(), Settings())
    try:
        async with client.open("GET", {}) as response:
            assert await response.aread() == b'"hello"'
    finally:
        await client.close()
    async with new_login_client(server) as login_client:
        assert (await login_client.get(server.url)).json() == "hello"


async def test_a_server_and_its_login_are_reached_through_socks(socks, server):
    await reach(server)
    assert socks.ports == [httpx2.URL(server.url).port] * 2


async def test_a_proxy_that_speaks_no_socks_is_named(socks, server):
    socks.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
    with pytest.raises(UnavailableError, match="proxy"):
        await reach(server)


async def test_a_proxy_that_cannot_be_used_spares_its_exceptions(socks, server, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://127.0.0.1:1")
    with pytest.raises(UnavailableError, match="may be http, https, socks5"):
        await reach(server)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    await reach(server)


def test_the_systems_exceptions_and_this_machine_go_direct(monkeypatch):
    monkeypatch.setattr(urllib.request, "getproxies_environment", dict)
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: host == "intranet.test")
    direct = ["https://intranet.test/mcp", "http://localhost:8", "http://[::1]", "http://127.0.0.1"]
    assert all(is_excepted(httpx2.URL(each)) for each in direct)
    assert not is_excepted(httpx2.URL("https://crm.test/mcp"))
