import json
import random
import signal
import sys

import psutil
import pytest

from tests.support.setups import SCRIPTED, still_running

WITH_ANSWERS_FROM_A_FILE = """
import runpy, sys
sys.argv = [sys.argv[1], "--answers", open(sys.argv[2]).read()]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def changeable(lab, **settings):
    """An agent that has yet to greet a child, and a function that sets the next child's answers."""
    file = lab.folder / "answers.json"
    file.write_text("{}")
    args = ["-c", WITH_ANSWERS_FROM_A_FILE, SCRIPTED[1], str(file)]
    config = lab.config(servers={"s": {"command": SCRIPTED[0], "args": args, **settings}})

    def answer_with(answers):
        file.with_suffix(".new").write_text(json.dumps(answers))
        file.with_suffix(".new").replace(file)

    return lab.attach("-c", config), answer_with


def test_a_crashed_server_is_restarted_with_its_handshake_and_subscriptions(lab):
    agent = lab.run()
    agent.request("logging/setLevel", {"level": "error"})
    for method, uri in [
        ("subscribe", "x://kept"),
        ("subscribe", "x://gone"),
        ("unsubscribe", "x://gone"),
    ]:
        agent.request(f"resources/{method}", {"uri": uri})
    assert "exited with status 9" in agent.act({"exit": 9})["error"]["message"]
    agent.expect("notifications/tools/list_changed")

    def seen(method):
        return [each.get("params") for each in agent.report({"seen": method})["seen"]]

    assert len(seen("tools/call")) == 1  # The call that crashed it was not sent again.
    assert seen("initialize")[0]["clientInfo"] == agent.info
    assert seen("notifications/initialized") == [None]
    assert seen("logging/setLevel") == [{"level": "error"}]
    assert seen("resources/subscribe") == [{"uri": "x://kept"}]


def test_a_server_that_is_down_at_the_end_of_the_handshake_hears_of_it_later(lab):
    agent, answer_with = changeable(lab)
    agent.request("initialize", {"protocolVersion": "2025-11-25"})
    answer_with({"initialize": [{"exit": 1}]})
    agent.act({"exit": 1})
    agent.notify("notifications/initialized")
    assert "error" in agent.request("ping")
    answer_with({})
    agent.expect("notifications/tools/list_changed")
    assert len(agent.report({"seen": "notifications/initialized"})["seen"]) == 1


def test_a_subscription_that_cannot_be_restored_does_not_cost_the_server(lab):
    agent, answer_with = changeable(lab)
    agent.open()
    agent.request("resources/subscribe", {"uri": "x://a"})
    answer_with({"resources/subscribe": [{"raw": '{"jsonrpc":"2.0","id":$ID}'}, {"stop": None}]})
    agent.act({"exit": 1})
    assert "result" in agent.act()
    assert agent.process.logged("did not take resources/subscribe again")


def test_a_credential_in_the_refusal_of_a_new_handshake_is_masked(lab):
    agent, answer_with = changeable(lab)
    agent.open()
    refusal = {"code": -32603, "message": "cannot reach postgres://app:Fake8vLk29xW@db/shop"}
    answer_with({"initialize": [{"error": refusal}]})
    agent.act({"exit": 1})
    assert "app:[REDACTED]@db" in agent.process.logged("refused a new handshake")


def test_a_subscription_outlives_its_server(lab):
    agent = lab.run("stateless")
    wanted = {"toolsListChanged": True, "resourceSubscriptions": ["x://a"]}
    agent.start("subscriptions/listen", {"notifications": wanted}, id="sub")
    agent.expect("notifications/subscriptions/acknowledged")
    agent.act({"exit": 1})
    agent.expect("notifications/tools/list_changed")
    updated = {"method": "notifications/resources/updated", "params": {"uri": "x://a"}}
    agent.act({"announce": updated})
    assert list(agent.expect(updated["method"])["params"]["_meta"].values()) == ["sub"]
    assert str(agent.inbox.items).count("acknowledged") == 1


def test_a_server_that_keeps_crashing_is_tried_less_and_less(lab):
    agent = lab.run()
    errors = [agent.act({"exit": 1})["error"]["message"] for _ in range(8)]
    assert "tries again" not in errors[0] + errors[1] and "tries again in" in errors[-1]
    assert all("exited with status 1" in each for each in errors)


@pytest.mark.parametrize("transport", ["sse", "http"])
def test_an_expired_session_is_reopened(lab, transport):
    agent = lab.run(servers={"s": lab.server(transport)})
    agent.act({"forget": None})
    agent.expect("notifications/tools/list_changed")
    assert len(agent.report({"seen": "tools/call"})["seen"]) == 1


def test_calls_that_find_their_session_gone_are_all_sent_to_the_new_one(lab):
    agent = lab.run(servers={"s": lab.server("http")})
    agent.act({"forget": "quietly"})
    calls = [agent.message("tools/call", {"name": "act"}) for _ in range(4)]
    agent.write("".join(f"{json.dumps(each)}\n" for each in calls).encode())
    assert [agent.response(each["id"]).get("error") for each in calls] == [None] * 4
    assert len(agent.report({"seen": "tools/call"})["seen"]) == 4 + 1


@pytest.mark.parametrize("transport", ["sse", "http"])
def test_a_session_is_renewed_whatever_status_its_server_forgets_it_with(lab, transport):
    agent = lab.run(servers={"s": lab.server(transport)})
    for refusal in [(400, "Bad Request: No valid session ID provided"), (503, "Session not found")]:
        agent.act({"refuse_with": refusal}, {"forget": "quietly"}, tool="forget")
        assert len(agent.report({"seen": "tools/call"})["seen"]) == 1
    agent.act({"refuse_with": (503, "The session backend went away")}, {"forget": "quietly"})
    assert "ended the session" in agent.act()["error"]["message"]  # It may have run.
    assert len(agent.report({"seen": "tools/call"})["seen"]) == 1


@pytest.mark.parametrize("transport", ["stdio", "sse", "http"])
def test_a_list_that_breaks_off_is_asked_for_again(lab, transport):
    agent = lab.run(servers={"s": lab.server(transport)})
    fault = {"exit": 1} if transport == "stdio" else {"hang_up": None}
    agent.act({"define": {"tools/list": [{"define": {"tools/list": []}}, fault]}})
    assert agent.tool_names() == ["act"]


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_handshakes_do_not_restart_a_child_that_exits_at_once_without_a_pause(lab, front):
    server = {"command": sys.executable, "args": ["-c", "pass"]}
    if front == "stdio":
        agent = lab.attach("-c", lab.config(servers={"s": server}))
    else:
        agent = lab.visit(lab.serve(servers={"s": server}))
    for _ in range(7):
        if front == "stdio":  # Its probe makes the gateway start over for the handshake.
            agent.era = "stateless"
            agent.request("server/discover")
            agent.era = "handshake"
        error = agent.open()["error"]["message"]
    assert "exited with status 0" in error and "tries again in" in error


def test_a_call_that_may_have_run_is_not_sent_again(lab, era):
    agent = lab.run(era, servers={"s": lab.server("http")})
    assert "before it answered" in agent.act({"hang_up": None})["error"]["message"]
    assert len(agent.report({"seen": "tools/call"})["seen"]) == 2


def test_a_remote_server_that_comes_back_is_used_again(lab, era):
    first = lab.remote()
    agent = lab.run(era, servers={"s": {"url": f"{first.url}/mcp"}})
    first.popen.kill()
    first.wait()
    assert "Server s" in agent.act()["error"]["message"]
    second = lab.remote("--port", first.port)
    assert agent.report()["pid"] == second.pid


def hasty(lab, transport="stdio"):
    """An agent whose server has a short deadline, once that server has started."""
    agent = lab.attach(
        "-c", lab.config(servers={"s": lab.server(transport) | {"timeout_seconds": 2}})
    )
    assert any("result" in agent.open() for _ in range(10))
    return agent


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_call_past_its_deadline_is_cancelled_at_the_server(lab, transport):
    agent = hasty(lab, transport)
    assert "servers.s.timeout_seconds" in agent.act({"wait": "never"})["error"]["message"]
    assert len(agent.report({"seen": "notifications/cancelled"})["seen"]) == 1


def test_progress_extends_the_deadline(lab):
    agent = hasty(lab)
    working = agent.start_act({"beat_until": "done"}, _meta={"progressToken": 1})
    assert "error" in agent.act({"wait": "never"})  # It began later, and has timed out.
    agent.act({"release": "done"})
    assert "result" in agent.response(working)


def test_the_deadline_waits_while_a_person_is_asked(lab):
    agent = hasty(lab)
    asking = agent.start_act({"ask": {"method": "elicitation/create"}})
    question = agent.expect("elicitation/create")
    assert "error" in hasty(lab).act({"wait": "never"})  # Meanwhile a whole deadline passes.
    agent.answer(question, {"action": "accept"})
    assert "result" in agent.response(asking)


def test_a_question_whose_call_was_cancelled_holds_up_no_deadline(lab):
    agent = hasty(lab)
    asking = agent.start_act({"ask_later": {"method": "elicitation/create"}}, {"wait": "never"})
    agent.expect("elicitation/create")
    during = agent.start_act({"wait": "never"})
    agent.cancel(asking)
    for response in (agent.response(during), agent.act({"wait": "never"})):
        assert "timeout_seconds" in response["error"]["message"]


@pytest.mark.parametrize(("era", "seed"), [("handshake", 0), ("stateless", 1)])
def test_under_random_faults_every_call_gets_one_answer_and_nothing_is_left(lab, era, seed):
    rng = random.Random(seed)
    kinds = {"a": "stdio", "b": "stdio", "c": "http", "d": "sse"}
    servers = {
        name: lab.server(kind, "--name", name) | {"timeout_seconds": 3}
        for name, kind in kinds.items()
    }
    faults = {
        "stdio": [{"exit": 1}, {"wait": "never"}, {"raw": "{broken"}],
        "http": [{"hang_up": None}, {"wait": "never"}, {"forget": None}],
        "sse": [{"hang_up": None}, {"wait": "never"}, {"forget": None}],
    }
    gateway = lab.serve(
        "--log-level=debug", servers=servers, hub={"bridge": "always"}, serve={"idle_seconds": 4}
    )
    process = psutil.Process(gateway.pid)
    at_rest = process.num_fds()
    agent = lab.connect(gateway, era=era, capabilities={})
    children, outcomes = set(), []
    for _ in range(6):
        calls = {}
        for _ in range(25):
            name = rng.choice(list(kinds))
            fault = [rng.choice(faults[kinds[name]])] if rng.random() < 0.06 else []
            calls[agent.start_act(*fault, tool=f"{name}__act", mark=len(calls))] = (
                name,
                len(calls),
            )
        children |= {child.pid for child in process.children()}
        if rng.random() < 0.5 and (living := process.children()):
            rng.choice(living).send_signal(signal.SIGKILL)
        for call, expected in calls.items():
            outcomes.append("result" in (response := agent.response(call)))
            if outcomes[-1]:
                report = response["result"]["structuredContent"]
                assert (report["name"], report["request"]["params"]["mark"]) == expected
    ids = [message["id"] for message in agent.inbox.items if "method" not in message]
    assert len(ids) == len(set(ids)) and set(outcomes) == {True, False}

    children |= {child.pid for child in process.children()}
    agent.close()
    gateway.logged("session ended")
    assert still_running(children) == []
    assert len(process.net_connections()) == 1 and process.num_fds() <= at_rest + 2
    assert "internal error" not in gateway.log
