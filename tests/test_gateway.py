"""On every pair of transports the rules hold, and what no rule touches arrives equal."""

from contextlib import ExitStack
from itertools import product

import pytest

from tests.support.found import untagged
from tests.support.lab import Lab
from tests.support.setups import SECRET, blob, file_name, text

ODD = {"big": 2**80, "text": "é\0\u2028\U0001f600", "empty": [{}, [], "", None], "half": 0.5}
QUESTIONS = {
    "sampling/createMessage": {"messages": [{"role": "user", "content": text("hi")}], "x": ODD},
    "elicitation/create": {"message": "Name?", "requestedSchema": {"type": "object"}},
    "roots/list": {},
}
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


TRANSPORTS = ["stdio", "sse", "http"]
# HTTP+SSE has no stateless form.
ROUTES = [
    *product(["handshake"], TRANSPORTS, TRANSPORTS),
    *product(["stateless"], ["stdio", "http"], ["stdio", "http"]),
]


@pytest.fixture(scope="module", params=ROUTES, ids="-".join)
def agent(tmp_path_factory, request):
    era, front, back = request.param
    with ExitStack() as cleanup:
        lab = Lab(tmp_path_factory.mktemp("lab"), cleanup)
        yield lab.through(front, era, servers={"s": lab.server(back)})


def only_in(era, agent):
    if agent.era != era:
        pytest.skip(f"only the {era} era has this")


def test_files_are_named_and_secrets_masked(agent):
    file, words, _note = agent.echo(blob(f"https://h.test/{SECRET}"), text(SECRET))["content"]
    assert (file_name(file), untagged(words["text"])) == ("[REDACTED].pdf", "[REDACTED]")


def test_a_large_message_passes_both_ways(agent):
    large = "é\n" * 1_000_000
    assert agent.echo(text(large))["content"] == [text(large)]


def test_an_unknown_method_and_its_fields_pass_both_ways(agent):
    request = agent.message("future/method", {"odd": ODD, "_meta": {"x/y": 1}}, id="é-1")
    agent.send(request)
    arrived = agent.response("é-1")["result"]["structuredContent"]["request"]
    assert arrived | {"id": "é-1"} == request


def test_an_unknown_block_and_an_error_arrive_equal(agent):
    result = {"content": [{"type": "hologram", "x": ODD}], "resultType": "complete", "new": ODD}
    assert agent.act({"result": result})["result"] == result
    error = {"code": 7, "message": "no", "data": ODD}
    assert agent.act({"error": error})["error"] == error


def test_calls_run_at_once_and_each_gets_its_own_answer(agent):
    gate = f"gate-{id(agent)}"
    ids = {n: agent.start_act({"wait": gate}, {"result": {"n": n}}) for n in range(20)}
    agent.act({"release": gate})
    assert {n: agent.response(id)["result"]["n"] for n, id in ids.items()} == {n: n for n in ids}


def test_progress_and_logs_come_in_order_before_the_answer(agent):
    log = {"method": "notifications/message", "params": {"level": "info", "data": ODD}}
    meta = {"progressToken": "p", "io.modelcontextprotocol/logLevel": "debug"}
    steps = [{"progress": {"progress": 1}}, {"send": log}, {"progress": {"progress": 2}}]
    response = agent.act(*steps, _meta=meta)
    assert [each.get("params", each) for each in agent.inbox.items[-4:]] == [
        {"progressToken": "p", "progress": 1},
        log["params"],
        {"progressToken": "p", "progress": 2},
        response,
    ]


def test_cancelling_reaches_the_server_with_its_own_id(agent):
    id = agent.start_act(
        {"progress": {"progress": 0}}, {"wait": "never"}, _meta={"progressToken": 9}
    )
    agent.inbox.take(lambda each: each.get("params", {}).get("progressToken") == 9)
    agent.cancel(id)
    (cancelled,) = agent.report({"seen": "notifications/cancelled"})["seen"]
    calls = agent.report({"seen": "tools/call"})["seen"]
    (call,) = (each for each in calls if each["params"].get("_meta", {}).get("progressToken") == 9)
    assert cancelled["params"]["requestId"] == call["id"]
    assert not any(each.get("id") == id for each in agent.inbox.items)


@pytest.mark.parametrize("method", QUESTIONS)
def test_a_servers_question_and_its_answer_pass(agent, method):
    question = {"method": method, "params": QUESTIONS[method]}
    id = agent.start_act({"ask": question})
    if agent.era == "handshake":
        asked = agent.expect(method)
        agent.answer(asked, ODD)
        result = agent.response(id)["result"]
    else:
        interim = agent.response(id)["result"]
        asked = interim["inputRequests"]["q"]
        retry = {"requestState": interim["requestState"], "inputResponses": {"q": ODD}}
        result = agent.act({"ask": question}, **retry)["result"]
    assert asked["params"] == question["params"]
    assert result["structuredContent"]["answers"] == [{"result": ODD}]


def test_a_server_can_withdraw_its_question(agent):
    only_in("handshake", agent)
    agent.act({"send": {"id": "w", "method": "future/question"}})
    asked = agent.expect("future/question")
    agent.act({"send": {"method": "notifications/cancelled", "params": {"requestId": "w"}}})
    assert agent.expect("notifications/cancelled")["params"]["requestId"] == asked["id"]


def test_an_agents_notification_arrives(agent):
    only_in("handshake", agent)
    agent.notify("notifications/future", ODD)
    assert agent.report({"seen": "notifications/future"})["seen"][0]["params"] == ODD


def test_change_notifications_arrive(agent):
    updated = {"method": "notifications/resources/updated", "params": {"uri": "x://a"}}
    expected = updated["params"]
    if agent.era == "stateless":
        wanted = {"notifications": {"resourceSubscriptions": ["x://a"]}}
        meta = {"_meta": {SUBSCRIPTION: agent.start("subscriptions/listen", wanted, id="sub")}}
        assert agent.expect("notifications/subscriptions/acknowledged")["params"] == wanted | meta
        expected = expected | meta
    agent.act({"announce": updated})
    assert agent.expect(updated["method"])["params"] == expected


def test_a_task_keeps_its_id_and_its_later_progress(agent):
    only_in("handshake", agent)
    task = {"taskId": "t-1", "status": "working"}
    created = agent.act({"result": {"task": task}}, task={"ttl": 1}, _meta={"progressToken": "t"})
    assert created["result"] == {"task": task}
    progress = {"method": "notifications/progress", "params": {"progressToken": "t", "progress": 1}}
    script = [{"announce": progress}, {"result": task}]
    assert agent.request("tasks/get", {"taskId": "t-1", "script": script})["result"] == task
    assert agent.inbox.take(lambda each: each.get("params") == progress["params"])
