import pytest

from tests.support.agents import Agent
from tests.support.http_agents import fetch
from tests.support.masking import arrived, read_through
from tests.support.setups import SCRIPTED, SECRET, blob, cli, text

ANA, BEN = "fake-token-of-a", "fake-token-of-b"
CLIENTS = {"a": {"token": ANA}, "b": {"token": BEN}}
HELLO = Agent().message("initialize", {"protocolVersion": "2025-11-25"})


def bearer(token):
    return {"authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def gateway(shared_lab):
    serve = {"allowed_hosts": ["mcp.corp.test"], "allowed_origins": ["https://app.corp.test"]}
    return shared_lab.serve(clients=CLIENTS, serve=serve)


@pytest.mark.parametrize(
    ("method", "path"), [("POST", "mcp"), ("GET", "sse"), ("POST", "messages")]
)
@pytest.mark.parametrize("headers", [{}, bearer(ANA[:-1]), {"authorization": f"Basic {ANA}"}])
def test_a_request_needs_a_clients_token(gateway, method, path, headers):
    response = fetch(method, f"{gateway.url}/{path}", HELLO, headers)
    assert response.status == 401 and response.getheader("www-authenticate").startswith("Bearer")


def test_health_needs_no_token(gateway):
    assert fetch("GET", f"{gateway.url}/healthz").data == b"ok\n"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.test"}, 421),
        ({"host": "MCP.corp.test:8443"}, 200),
        ({"origin": "https://evil.test"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://app.corp.test"}, 200),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_host_origin_and_type_are_checked(gateway, headers, status):
    assert fetch("POST", f"{gateway.url}/mcp", HELLO, bearer(ANA) | headers).status == status


def test_an_allowed_origin_passes_the_browsers_preflight(gateway):
    asking = {"origin": "https://app.corp.test", "access-control-request-method": "POST"}
    response = fetch("OPTIONS", f"{gateway.url}/mcp", headers=asking)
    assert response.getheader("access-control-allow-origin") == asking["origin"]


def test_it_will_not_listen_beyond_loopback_without_tokens():
    done = cli("serve", "--host", "0.0.0.0", "--port", "0", "--", *SCRIPTED)
    assert done.returncode == 2 and "--allow-anonymous" in done.stderr


def test_a_port_in_use_is_a_clear_error(gateway):
    done = cli("serve", "--port", gateway.port, "--", *SCRIPTED)
    assert done.returncode == 2 and "already in use" in done.stderr


def test_a_clients_token_never_goes_upstream(lab, era):
    gateway = lab.serve(clients=CLIENTS, servers={"s": lab.server("http")})
    agent = lab.connect(gateway, token=ANA, era=era, headers={"cookie": "a=b"})
    assert not {"authorization", "cookie"} & set(agent.report()["headers"])


def test_a_session_belongs_to_the_token_that_opened_it(lab, gateway):
    streamable, sse = lab.connect(gateway, token=ANA), lab.connect(gateway, "sse", token=ANA)
    stolen = streamable.headers | bearer(BEN)
    for method in ("POST", "GET", "DELETE"):
        assert fetch(method, streamable.url, sse.message("ping"), stolen).status == 404
    assert fetch("POST", sse.endpoint, sse.message("ping"), bearer(BEN)).status == 404
    assert "result" in streamable.act()


@pytest.mark.parametrize(
    ("transport", "era"), [("sse", "handshake"), ("http", "handshake"), ("http", "stateless")]
)
@pytest.mark.parametrize("second_token", [ANA, BEN])
def test_agents_with_the_same_ids_see_nothing_of_each_other(
    lab, gateway, transport, era, second_token
):
    agents = {
        name: lab.connect(gateway, transport, token=token, era=era)
        for name, token in (("first", ANA), ("second", second_token))
    }
    gate = str(lab.folder)
    for name, agent in agents.items():
        question = {"method": "sampling/createMessage", "params": {"from": name}}
        steps = [{"progress": {"message": name}}, {"wait": gate}, {"ask": question}]
        agent.start_act(*steps, id=1, _meta={"progressToken": 1})
        assert agent.expect("notifications/progress")["params"] == {
            "progressToken": 1,
            "message": name,
        }
    for name, agent in agents.items():
        agent.act({"release": gate})
        if era == "handshake":
            agent.answer(agent.expect("sampling/createMessage"), {"by": name})
        assert name in str(agent.response(1))
    assert "second" not in str(agents["first"].inbox.items)
    assert "first" not in str(agents["second"].inbox.items)


def test_handles_and_masks_belong_to_the_client(lab, gateway):
    first, again, other = (lab.connect(gateway, token=token) for token in (ANA, ANA, BEN))
    result = first.echo(blob("https://h.test/7"), text(f"KEY={SECRET}"))
    read = {"uri": result["content"][0]["resource"]["uri"]}
    assert "https://h.test/7" in str(again.request("resources/read", read))
    assert "no longer knows" in other.request("resources/read", read)["error"]["message"]
    line = read_through(first, f"KEY={SECRET}")
    assert arrived(again, path=".env", content=line)["content"] == f"KEY={SECRET}"
    assert read_through(other, f"KEY={SECRET}") != line
    assert other.call("act", path=".env", content=line)["isError"]


def test_stateless_requests_share_a_child_only_within_a_client(lab, gateway):
    pids = [lab.connect(gateway, token=t, era="stateless").report()["pid"] for t in (ANA, ANA, BEN)]
    assert pids[0] == pids[1] != pids[2]
