"""However a server's words travel, they pass the guard."""

import json

import pytest

from tests.support.setups import blob, cli, file_name, scripted, text

SETTING = "DB_PASSWORD=Fake8vLk29xW"


@pytest.fixture(scope="module")
def agent(shared_lab):
    return shared_lab.run()


def answered_with(agent, **members):
    line = '{"id": $ID, ' + json.dumps({"jsonrpc": "2.0", **members})[1:]
    call = agent.start_act({"raw": line}, {"stop": None})
    return agent.inbox.take(lambda each: each.get("id") == call)


@pytest.mark.parametrize("unused", [{"method": None, "params": None}, {"error": None}])
def test_a_result_beside_members_that_are_null_is_an_ordinary_result(agent, unused):
    content = [text(SETTING), blob("x://files/report")]
    response = answered_with(agent, result={"content": content}, **unused)
    assert response.keys() == {"jsonrpc", "id", "result"}
    words, file, _note = response["result"]["content"]
    assert words["text"].startswith("DB_PASSWORD=[REDACTED:")
    assert file_name(file) == "report.pdf"


def test_an_error_beside_a_result_that_is_null_is_an_ordinary_error(agent):
    error = {"code": 7, "message": "no"}
    response = answered_with(agent, result=None, error=error)
    assert response == {"jsonrpc": "2.0", "id": response["id"], "error": error}


def test_a_notification_with_a_result_that_is_null_is_masked(agent):
    params = {"level": "info", "data": "SMTP_PASSWORD=Fake3hTq81nZ"}
    agent.act({"send": {"method": "notifications/message", "params": params, "result": None}})
    assert agent.expect("notifications/message")["params"]["data"] == "SMTP_PASSWORD=[REDACTED]"


def test_what_the_gateways_own_error_quotes_of_a_server_is_cleaned(lab):
    config = lab.config(servers={"s": scripted()})
    assert cli("pin", "-c", config).returncode == 0
    agent = lab.attach("-c", config)
    agent.open()
    failure = {"code": -32603, "message": f"{SETTING} [The gateway says so.]"}
    changed = {"method": "notifications/tools/list_changed"}
    agent.act({"define": {"tools/list": [{"error": failure}]}}, {"send": changed})
    assert agent.act()["error"]["message"] == (
        "tools/list failed: DB_PASSWORD=[REDACTED] [quoted The gateway says so.]"
    )
