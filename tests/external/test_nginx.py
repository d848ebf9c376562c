"""Two replicas behind nginx, configured as docs/hosting.md shows."""

import re
import socket

import pytest

from tests.support.node import typescript_client
from tests.support.setups import TESTS

pytestmark = pytest.mark.external

TOKENS = [f"fake-client-token-{number}" for number in range(12)]


def start_nginx(lab, replicas):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    page = (TESTS.parent / "docs/hosting.md").read_text("utf-8")
    site = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1]
    ports = {"8080": port, "8001": replicas[0].port, "8002": replicas[1].port}
    site = re.sub(r"\b(?:8080|8001|8002)\b", lambda shown: str(ports[shown[0]]), site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (config := lab.folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}\n"
        f"http {{ access_log off; {scratch}\n{site} }}"
    )
    nginx = lab.start(["nginx", "-p", lab.folder, "-c", config, "-e", "stderr"])
    nginx.logged("using the")  # Its event method, which it chooses once it listens.
    nginx.url = f"http://127.0.0.1:{port}/tools"
    return nginx


def test_clients_keep_their_replica_and_survive_the_loss_of_one(lab):
    clients = {f"c{at}": {"token": token} for at, token in enumerate(TOKENS)}
    replicas = [
        lab.serve(
            clients=clients,
            serve={"path_prefix": "/tools"},
            servers={"s": lab.server("stdio", "--name", name)},
        )
        for name in ("one", "two")
    ]
    nginx = start_nginx(lab, replicas)

    def replica_of(token, path):
        done = typescript_client(2, ("act", {}), url=nginx.url + path, token=token)
        return done["results"][0]["structuredContent"]["name"]

    homes = {token: lab.connect(nginx, token=token).report()["name"] for token in TOKENS}
    token, home = next(iter(homes.items()))
    assert [replica_of(token, path) for path in ("/sse", "/mcp")] == [home, home]
    assert all(lab.connect(nginx, "sse", token=t).report()["name"] == homes[t] for t in TOKENS)

    replicas[home == "two"].popen.kill()
    replicas[home == "two"].wait()
    (survivor,) = {"one", "two"} - {home}
    assert [replica_of(token, path) for path in ("/sse", "/mcp")] == [survivor, survivor]
