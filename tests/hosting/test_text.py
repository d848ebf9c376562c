"""An agent's text reaches the server exactly, or not at all."""

import json

import pytest

from tests.support.http_agents import fetch

BROKEN = [b"caf\xe9", b"\xed\xa0\xbd", rb"cut \ud83d"]


def with_text(agent, text):
    message = agent.message("tools/call", {"name": "act", "arguments": {"text": "@"}})
    return message, json.dumps(message).encode().replace(b"@", text)


def test_text_that_is_not_unicode_is_refused_on_stdio(lab):
    agent = lab.run()
    for text in BROKEN:
        message, data = with_text(agent, text)
        agent.write(data + b"\n")
        assert "not UTF-8" in agent.response(message["id"])["error"]["message"]
    message, data = with_text(agent, "\ufffd".encode() + rb"\ud83d\ude00\\ud83d")
    agent.write(b"\xef\xbb\xbf" + data + b"\n")
    assert "result" in agent.response(message["id"])
    first, _ = agent.report({"seen": "tools/call"})["seen"]
    assert first["params"]["arguments"]["text"] == "\ufffd\U0001f600\\ud83d"


@pytest.mark.parametrize("era", ["handshake", "stateless"])
def test_text_that_is_not_unicode_is_refused_over_http(lab, era):
    agent = lab.through("http", era)
    for text in BROKEN:
        message, data = with_text(agent, text)
        response = fetch("POST", agent.url, data, agent.headers_for(message))
        assert (response.status, json.loads(response.data)["id"]) == (400, message["id"])
    assert len(agent.report({"seen": "tools/call"})["seen"]) == 1
