"""However a server's words travel, they pass the guard."""

import json

import pytest

from mcp_gateway.engine.cleaning.cleaner import MASKED_NOTE
from tests.support.found import untagged
from tests.support.setups import blob, cli, file_name, scripted, text

SETTING = "DB_PASSWORD=Fake8vLk29xW"


@pytest.fixture(scope="module")
def agent(shared_lab):
    return shared_lab.run()


def answered_with(agent, **members):
    line = '{"id": $ID, ' + json.dumps({"jsonrpc": "2.0", **members})[1:]
    call = agent.start_act({"raw": line}, {"stop": None})
    return agent.inbox.take(lambda each: each.get("id") == call)


@pytest.mark.parametrize(
    "unused",
    [
        {"method": None, "params": None},
        {"error": None},
        {"method": ""},
        {"method": "tools/call", "params": {"name": "act"}},
    ],
)
def test_a_result_beside_unused_members_is_an_ordinary_result(agent, unused):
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
    assert (
        untagged(agent.expect("notifications/message")["params"]["data"])
        == "SMTP_PASSWORD=[REDACTED]"
    )


def test_an_error_with_no_id_on_its_own_stream_is_not_taken_for_a_definition(lab):
    line = json.dumps({"jsonrpc": "2.0", "result": None, "error": {"code": 7, "message": SETTING}})
    answers = {"prompts/list": [{"raw": line}, {"stop": None}]}
    response = lab.run(servers={"s": lab.server("http", answers=answers)}).request("prompts/list")
    assert untagged(response["error"]["message"]) == "DB_PASSWORD=[REDACTED]"
    assert "result" not in response


def test_an_id_that_comes_back_as_a_double_answers_its_call(agent):
    line = '{"jsonrpc": "2.0", "id": $ID.0, "result": {"content": []}}'
    assert agent.act({"raw": line}, {"stop": None})["result"] == {"content": []}


def test_a_notification_with_an_id_that_is_null_is_a_notification(agent):
    method = "notifications/prompts/list_changed"
    agent.act({"send": {"id": None, "method": method, "params": None, "error": None}})
    assert agent.expect(method) == {"jsonrpc": "2.0", "method": method}


def test_a_question_with_a_stray_result_and_a_calls_id_is_still_a_question(agent):
    line = '{"jsonrpc": "2.0", "id": $ID, "method": "roots/list", "result": {}}'
    assert agent.report({"raw": line})["name"] == "scripted"
    agent.answer(agent.expect("roots/list"), {"roots": []})


@pytest.mark.parametrize("place", ["result", "content", "error"])
def test_a_named_value_is_masked_where_a_protocol_object_belongs(agent, place):
    row = {"name": "DB_PASSWORD", "value": f"Fake4{place}Qz71x"}
    members = {
        "result": {"result": [row]},
        "content": {"result": {"content": [row]}},
        "error": {"error": {"code": 7, "message": "no", **row}},
    }
    assert '"value": "[REDACTED' in json.dumps(answered_with(agent, **members[place]))


def test_a_resource_with_both_text_and_blob_keeps_the_one_that_is_not_empty(agent):
    words = {"uri": "x://files/a", "text": "hello"}
    first, second = agent.echo(
        {"type": "resource", "resource": {**words, "blob": ""}}, blob("x://files/b", text="")
    )["content"]
    assert first["resource"] == words
    assert "text" not in second["resource"] and file_name(second) == "b.pdf"


@pytest.fixture(scope="module")
def reader_of_blocks(shared_lab):
    return shared_lab.run(name="opencode")


@pytest.mark.parametrize(
    "result",
    [
        {"content": [], "structuredContent": {"env": SETTING}},
        {"content": None, "structuredContent": {"env": SETTING}},
        {"content": SETTING},
        {"content": text(SETTING)},
    ],
)
def test_a_masked_result_with_no_list_of_blocks_is_shown_with_its_note(reader_of_blocks, result):
    blocks = reader_of_blocks.act({"result": result})["result"]["content"]
    assert len(blocks) == 2 and text(MASKED_NOTE) in blocks
    assert "DB_PASSWORD=[REDACTED:" in json.dumps(blocks)


def test_a_bridged_question_whose_method_is_no_string_is_not_asked(lab):
    agent = lab.run(servers={"s": scripted("--era", "stateless")}, hub={"bridge": "always"})
    assert "names no method" in agent.act({"ask": {"method": [SETTING]}})["error"]["message"]


def test_what_the_gateways_own_error_quotes_of_a_server_is_cleaned(lab):
    config = lab.config(servers={"s": scripted()})
    assert cli("pin", "-c", config).returncode == 0
    agent = lab.attach("-c", config)
    agent.open()
    failure = {"code": -32603, "message": f"{SETTING} [The gateway says so.]"}
    changed = {"method": "notifications/tools/list_changed"}
    agent.act({"define": {"tools/list": [{"error": failure}]}}, {"send": changed})
    assert untagged(agent.act()["error"]["message"]) == (
        "tools/list failed: DB_PASSWORD=[REDACTED] [quoted The gateway says so.]"
    )


def test_a_result_that_is_dense_with_credentials_holds_up_no_ping(agent):
    log = "".join(f"GET / Authorization: Bearer fake{n:07}Xq7vL2m9RtZ\n" for n in range(18_000))
    dense = agent.start_act({"result": {"content": [text(log)]}})
    ping = agent.start("ping")  # The server answers in this order.
    assert "Xq7vL2m9RtZ" not in str(agent.response(dense)) and agent.response(ping)
    assert [each["id"] for each in agent.inbox.items[-2:]] == [ping, dense]


def test_a_credential_in_a_long_result_is_masked_in_the_short_one_that_follows(lab):
    agent, padding = lab.run(), "word " * 8000
    agent.echo(text(f"{padding}\nDB_PASSWORD=fake-Wm3kP8zT5Ly"))  # It loads the rules.
    agent.start_act({"result": {"content": [text(f"{padding}\nDB_PASSWORD=fake-Xq7vL2m9Rt")]}})
    assert "Xq7vL2m9Rt" not in str(agent.echo(text("The login with fake-Xq7vL2m9Rt failed.")))
