import json
import signal

import psutil
import pytest

from tests.support.http_agents import begin, data_of_events, fetch
from tests.support.setups import SDK_SERVER, scripted, still_running

PROGRESS = {"progress": {"progress": 1}}
TOKEN = {"progressToken": 1}


@pytest.mark.parametrize("transport", ["sse", "http"])
def test_a_child_goes_with_its_session(lab, transport):
    agent = lab.connect(lab.serve(), transport)
    pid = agent.report()["pid"]
    if transport == "sse":
        agent.close()
    else:
        waiting = agent.start_act(PROGRESS, {"wait": "never"}, _meta=TOKEN)
        agent.expect("notifications/progress")
        assert fetch("DELETE", agent.url, headers=agent.headers).status == 200
        assert "error" in agent.response(waiting)
    assert still_running([pid]) == []


def test_an_idle_session_expires_with_its_child(lab, era):
    agent = lab.connect(lab.serve(serve={"idle_seconds": 2}), era=era)
    if era == "handshake":  # Or the child may be stopped a moment before its session is.
        agent.request("resources/subscribe", {"uri": "x://a"})
    pid = agent.report()["pid"]
    agent.close()
    assert still_running([pid]) == []
    request = agent.message("tools/list")
    status = fetch("POST", agent.url, request, agent.headers_for(request)).status
    assert status == {"handshake": 404, "stateless": 200}[era]


def test_sessions_are_capped(lab):
    gateway = lab.serve(serve={"max_sessions": 1})
    first = lab.connect(gateway)
    refused = fetch("GET", f"{gateway.url}/sse")
    assert refused.status == 503 and b"serve.max_sessions" in refused.data
    fetch("DELETE", first.url, headers=first.headers)
    assert lab.connect(gateway).tool_names() == ["act"]


def test_one_clients_idle_sessions_do_not_lock_another_out(lab):
    clients = {name: {"token": f"fake-token-of-{name}"} for name in "ab"}
    gateway = lab.serve(serve={"max_sessions": 2}, clients=clients)
    busy, idle = (lab.connect(gateway, token="fake-token-of-a") for _ in range(2))
    call = busy.start_act(PROGRESS, {"wait": "go"}, _meta=TOKEN)
    busy.expect("notifications/progress")
    idle.request("ping")
    assert lab.connect(gateway, token="fake-token-of-b").tool_names() == ["act"]
    assert fetch("POST", idle.url, idle.message("ping"), idle.headers).status == 404
    busy.act({"release": "go"})
    assert "result" in busy.response(call)


def test_idle_streams_get_keep_alives_and_a_slow_answer_stays_json(lab):
    gateway = lab.serve(serve={"keep_alive_seconds": 0.05})
    stream = begin("GET", f"{gateway.url}/sse").getresponse()
    assert any(line == b": keep-alive\n" for line in stream)

    agent = lab.connect(gateway, era="stateless")
    slow = agent.start_act({"wait": "go"})
    assert agent.http_response(slow).getheader("content-type") == "application/json"
    agent.act({"release": "go"})
    assert "result" in agent.response(slow)


def test_a_question_waits_for_a_stream_to_travel_on(lab):
    answers = {"initialize": [{"ask_later": {"method": "roots/list"}}]}
    agent = lab.visit(lab.serve(servers={"s": scripted(answers=answers)}))
    agent.open(stream=False)
    call = agent.start_act({"seen": None})
    agent.answer(agent.expect("roots/list"), {"roots": []})
    assert agent.response(call)["result"]["structuredContent"]["seen"][0]["result"] == {"roots": []}


def test_a_lost_connection_does_not_cancel_a_handshake_call(lab):
    agent = lab.connect(lab.serve())
    done = {"announce": {"method": "notifications/done"}}
    call = agent.start_act(PROGRESS, {"wait": "go"}, done, _meta=TOKEN)
    agent.expect("notifications/progress")
    agent.disconnect(call)
    agent.act({"release": "go"})
    assert agent.expect("notifications/done")


def test_a_slow_reader_holds_back_only_itself_in_bounded_memory(lab, era):
    gateway = lab.serve()
    slow, other = lab.connect(gateway, era=era), lab.connect(gateway, era=era)
    before = psutil.Process(gateway.pid).memory_info().rss
    flood = {"repeat": {"times": 300, "step": {"progress": {"message": "x" * 1_000_000}}}}
    request = slow.message("tools/call", {"name": "act", "script": [flood], "_meta": TOKEN})
    unread = begin("POST", slow.url, request, slow.headers_for(request)).getresponse()
    for _ in range(50):
        assert "result" in other.act()
    assert psutil.Process(gateway.pid).memory_info().rss - before < 120_000_000
    last = json.loads(list(data_of_events(unread))[-1])
    assert "result" in last or "fell too far behind" in last["error"]["message"]


@pytest.mark.parametrize("transport", ["sse", "http"])
def test_sigterm_lets_a_running_call_finish(lab, transport):
    gateway = lab.serve()
    agent = lab.connect(gateway, transport)
    idle = lab.connect(gateway)
    call = agent.start_act({"ask": {"method": "elicitation/create"}})
    question = agent.expect("elicitation/create")
    gateway.popen.send_signal(signal.SIGTERM)
    gateway.logged("shutting down")
    assert fetch("GET", f"{gateway.url}/healthz").status == 503
    assert fetch("POST", idle.url, idle.message("ping"), idle.headers).status == 404
    agent.answer(question, {"action": "decline"})
    pid = agent.response(call)["result"]["structuredContent"]["pid"]
    assert gateway.wait() == 0 and still_running([pid]) == []
    assert "ERROR" not in gateway.log


@pytest.mark.parametrize(
    ("transport", "era"), [("sse", "handshake"), ("http", "handshake"), ("http", "stateless")]
)
def test_a_call_that_outlasts_the_shutdown_gets_an_error(lab, transport, era):
    gateway = lab.serve(serve={"shutdown_seconds": 0.1})
    agent = lab.connect(gateway, transport, era=era)
    call = agent.start_act(PROGRESS, {"wait": "never"}, _meta=TOKEN)
    agent.expect("notifications/progress")
    assert gateway.close() == 0
    assert "error" in agent.response(call)


@pytest.mark.parametrize("transport", ["sse", "http"])
def test_it_serves_under_a_path_prefix(lab, transport):
    gateway = lab.serve(serve={"path_prefix": "/tools/"})
    for folder in ("/tools", "", "/tools/servers/s"):
        assert lab.connect(gateway, transport, folder=folder).tool_names() == ["act"]


def test_an_outage_does_not_look_like_an_old_server(lab):
    agent = lab.visit(lab.serve(servers={"s": {"command": "no-such-program"}}), era="stateless")
    assert agent.http_response(agent.start("server/discover")).status == 502


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"mcp-param-region": "north"}, 200),
        ({"mcp-param-region": "south"}, 400),
        ({}, 400),
        ({"mcp-param-region": "north", "mcp-name": "add"}, 400),
        ({"mcp-param-region": "north", "mcp-protocol-version": "2025-11-25"}, 400),
    ],
)
def test_stateless_headers_are_checked_against_the_body(lab, sdk_gateway, headers, status):
    agent = lab.visit(sdk_gateway, era="stateless", headers=headers)
    call = agent.start("tools/call", {"name": "locate", "arguments": {"region": "north"}})
    assert agent.http_response(call).status == status


@pytest.fixture(scope="module")
def sdk_gateway(shared_lab):
    return shared_lab.serve(servers={"s": {"command": SDK_SERVER[0], "args": SDK_SERVER[1:]}})


def test_an_unknown_param_header_is_forwarded(lab):
    gateway = lab.serve(servers={"s": lab.server("http")})
    agent = lab.connect(gateway, era="stateless", headers={"mcp-param-zone": "b"})
    assert agent.report()["headers"]["mcp-param-zone"] == "b"
