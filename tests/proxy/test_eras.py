"""Every pair of eras, alone and beside a second server, with the same behaviour."""

from contextlib import ExitStack
from itertools import product

import pytest
from mcp import Client
from mcp.types import ElicitResult

from tests.support.lab import Lab
from tests.support.setups import SDK_SERVER, blob, file_name, scripted, text

ERAS = ["handshake", "stateless"]
ALWAYS = {"bridge": "always"}
QUESTIONS = ["elicitation/create", "sampling/createMessage", "roots/list"]
ANSWERS = {
    "resources/list": [{"result": {"resources": [{"name": "a", "uri": "x://a"}]}}],
    "prompts/list": [{"result": {"prompts": [{"name": "p"}]}}],
}


@pytest.fixture(
    scope="module",
    params=product(ERAS, ERAS, [("stdio", "stdio", 1), ("http", "http", 1), ("http", "stdio", 2)]),
    ids=lambda each: "-".join(map(str, [*each[:2], *each[2]])),
)
def agent(tmp_path_factory, request):
    agent_era, server_era, (front, back, count) = request.param
    with ExitStack() as cleanup:
        lab = Lab(tmp_path_factory.mktemp("lab"), cleanup)
        servers = {"s": lab.server(back, "--era", server_era, answers=ANSWERS) | {"prefix": ""}}
        if count == 2:
            servers["other"] = scripted("--era", agent_era)
        yield lab.through(front, agent_era, servers=servers, hub=ALWAYS | {"wait_seconds": 30})


def converse(agent, script, answer):
    """Make a call, answering its questions as the agent's era has it."""
    result = None
    call = agent.start_act(*script)
    while result is None:
        message = agent.inbox.take(
            lambda m, call=call: m.get("method") in QUESTIONS or m.get("id") == call
        )
        if "method" in message:
            agent.answer(message, answer(message))
        elif message["result"].get("resultType") == "input_required":
            asked = message["result"]
            responses = {key: answer(each) for key, each in asked["inputRequests"].items()}
            call = agent.start_act(
                *script, requestState=asked["requestState"], inputResponses=responses
            )
        else:
            result = message["result"]
    return result


def subscribe(agent, uri):
    if agent.era == "handshake":
        assert "result" in agent.request("resources/subscribe", {"uri": uri})
    else:
        wanted = {"toolsListChanged": True, "resourceSubscriptions": [uri]}
        agent.start("subscriptions/listen", {"notifications": wanted})
        acknowledged = agent.expect("notifications/subscriptions/acknowledged")
        assert acknowledged["params"]["notifications"] == wanted


def test_results_have_the_shape_of_the_agents_era(agent):
    listed = agent.request("tools/list")["result"]
    assert listed["tools"][0]["name"] == "act"
    stateless_fields = {"resultType", "ttlMs", "cacheScope"}
    assert stateless_fields & set(listed) == (
        stateless_fields if agent.era == "stateless" else set()
    )


def test_tools_resources_and_prompts_work(agent):
    assert file_name(agent.echo(blob("https://h.test/1"))["content"][0]) == "1.pdf"
    contents = [{"uri": "x://a", "text": "hello"}]
    read = agent.request(
        "resources/read", {"uri": "x://a", "script": [{"result": {"contents": contents}}]}
    )
    assert read["result"]["contents"] == contents
    turns = [{"role": "user", "content": text("hi")}]
    prompt = agent.request(
        "prompts/get", {"name": "p", "script": [{"result": {"messages": turns}}]}
    )
    assert prompt["result"]["messages"] == turns


def test_progress_and_logs_arrive(agent):
    log = {"method": "notifications/message", "params": {"level": "error", "data": "careful"}}
    meta = {"progressToken": "mine", "io.modelcontextprotocol/logLevel": "info"}
    agent.act({"progress": {"progress": 1}}, {"send": log}, _meta=meta)
    assert agent.expect("notifications/progress")["params"] == {
        "progressToken": "mine",
        "progress": 1,
    }
    assert agent.expect("notifications/message")["params"] == log["params"]


def test_a_call_can_ask_one_question_of_each_kind(agent):
    script = [{"ask": {"method": method, "params": {"n": n}}} for n, method in enumerate(QUESTIONS)]
    result = converse(agent, script, lambda question: {"to": question["params"]["n"]})
    assert result["structuredContent"]["answers"] == [{"result": {"to": n}} for n in range(3)]


def test_cancelling_reaches_the_server(agent):
    call = agent.start_act(
        {"progress": {"progress": 0}}, {"wait": "never"}, _meta={"progressToken": 5}
    )
    agent.expect("notifications/progress")
    agent.cancel(call)
    assert agent.report({"seen": "notifications/cancelled"})["seen"]


def test_change_notifications_arrive(agent):
    subscribe(agent, "x://a")
    updated = {"method": "notifications/resources/updated", "params": {"uri": "x://a"}}
    agent.act({"announce": updated}, {"announce": {"method": "notifications/tools/list_changed"}})
    params = agent.expect(updated["method"])["params"]
    assert params["uri"] == "x://a" and ("_meta" in params) == (agent.era == "stateless")
    assert agent.expect("notifications/tools/list_changed")


def old_server(*flags, **options):
    return scripted("--era", "handshake", *flags, **options)


@pytest.mark.parametrize(
    "others", [{}, {"new": scripted("--era", "stateless"), "both": scripted()}]
)
def test_the_probe_is_refused_so_that_the_agent_falls_back(lab, others):
    config = lab.config(servers={**others, "old": old_server()}, hub={"wait_seconds": 30})
    agent = lab.attach("-c", config, era="stateless")
    assert agent.open()["error"] == {"code": -32601, "message": "Method not found"}
    agent.era = "handshake"
    agent.open()
    for tool in agent.tool_names():
        is_bridged = "_meta" in agent.report(tool=tool)["request"]["params"]
        assert is_bridged == (tool == "new__act")


def test_an_agent_that_never_probes_is_bridged(lab):
    agent = lab.attach("-c", lab.config(servers={"s": old_server()}), era="stateless")
    assert "_meta" not in agent.report()["request"]["params"]


@pytest.mark.parametrize("reaction", [{"stop": None}, {"exit": 1}])
def test_a_server_that_ignores_the_probe_or_dies_of_it_is_bridged(lab, reaction):
    server = old_server("--lax", answers={"server/discover": [reaction]})
    assert lab.run("stateless", servers={"s": server}, hub=ALWAYS).tool_names() == ["act"]


def test_a_child_that_refuses_the_probe_late_gets_only_one_handshake(lab):
    once = {"initialize": [{"release": "late"}, {"stop": None}]}
    probe = [{"define": once}, {"wait": "late"}, {"error": {"code": -32601, "message": "No"}}]
    config = lab.config(servers={"s": scripted("--lax", answers={"server/discover": probe})})
    agent = lab.attach("-c", config, era="stateless")
    assert "error" in agent.open()
    agent.era = "handshake"
    agent.open()
    assert len(agent.report({"seen": "initialize"})["seen"]) == 1


def test_a_question_asked_outside_a_call_is_held_for_the_next(lab):
    answers = {"tools/list": [{"ask_later": {"method": "roots/list"}}]}
    agent = lab.run("stateless", servers={"s": old_server(answers=answers)}, hub=ALWAYS)
    assert agent.tool_names() == ["act"]
    result = converse(agent, [{"seen": None}], lambda _: {"roots": []})
    assert result["structuredContent"]["seen"][0]["result"] == {"roots": []}


def test_a_stdio_servers_question_goes_to_the_call_that_asked_it(lab):
    agent = lab.run("stateless", servers={"s": old_server()}, hub=ALWAYS)
    scripts = {n: [{"ask": {"method": "elicitation/create", "params": {"n": n}}}] for n in range(3)}
    calls = {n: agent.start_act(*script) for n, script in scripts.items()}
    asked = {n: agent.response(call)["result"] for n, call in calls.items()}
    for n in reversed(scripts):
        ((key, question),) = asked[n]["inputRequests"].items()
        assert question["params"] == {"n": n}
        retry = {"requestState": asked[n]["requestState"], "inputResponses": {key: {"to": n}}}
        assert agent.report(*scripts[n], **retry)["answers"] == [{"result": {"to": n}}]
    assert "expired" in agent.act(**retry)["error"]["message"]


def test_an_answer_is_not_held_up_by_a_call_that_waits_for_it(lab):
    agent = lab.run("stateless", servers={"s": old_server()}, hub=ALWAYS)
    script = [{"ask": {"method": "elicitation/create"}}, {"release": "first done"}]
    asked = agent.act(*script)["result"]
    second = agent.start_act({"progress": {}}, {"wait": "first done"}, _meta={"progressToken": 1})
    agent.expect("notifications/progress")
    answers = dict.fromkeys(asked["inputRequests"], {"action": "accept"})  # noqa: RUF024
    assert agent.report(*script, requestState=asked["requestState"], inputResponses=answers)[
        "answers"
    ]
    assert "result" in agent.response(second)


def test_an_agent_that_can_answer_more_gets_a_session_that_says_so(lab):
    gateway = lab.serve(servers={"s": old_server()}, hub=ALWAYS)
    lab.connect(gateway, era="stateless", capabilities={}).act()
    abler = lab.connect(gateway, era="stateless", capabilities={"elicitation": {}})
    (handshake,) = abler.report({"seen": "initialize"})["seen"]
    assert handshake["params"]["capabilities"] == {"elicitation": {}}


def test_a_change_announced_on_a_calls_own_stream_reaches_the_subscription(lab):
    server = lab.server("http", "--era", "handshake")
    agent = lab.run("stateless", servers={"s": server}, hub=ALWAYS)
    subscribe(agent, "x://a")
    updated = {"method": "notifications/resources/updated", "params": {"uri": "x://a"}}
    for change in (updated, {"method": "notifications/tools/list_changed"}):
        agent.act({"send": change})
        assert "subscriptionId" in str(agent.expect(change["method"]))


def test_a_log_level_that_does_not_exist_is_refused_and_spoils_no_later_call(lab):
    agent = lab.run(servers={"s": scripted("--era", "stateless")})
    assert agent.request("logging/setLevel", {"level": "verbose"})["error"]["code"] == -32602
    assert "verbose" not in str(agent.report()["request"])


@pytest.mark.parametrize(("era", "count"), [("handshake", 1), ("stateless", 2)])
def test_the_gateways_own_subscription_outlives_a_flood(lab, era, count):
    servers = {"s": scripted("--era", "stateless", prefix="")}
    if count == 2:
        servers["other"] = scripted()
    limits = {"notifications_per_second": 20}
    agent = lab.run(era, servers=servers, limits=limits, hub={"wait_seconds": 30})
    if era == "stateless":
        subscribe(agent, "x://a")
    updated = {"method": "notifications/resources/updated", "params": {"uri": "x://a"}}
    agent.act({"repeat": {"times": 100, "step": {"announce": updated}}})
    assert agent.expect("notifications/tools/list_changed")  # It may have missed one meanwhile.
    assert "internal error" not in agent.process.log


def test_structured_output_that_is_no_object_becomes_text_for_an_old_agent(lab):
    tools = [{"name": "act", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}}]
    server = scripted("--era", "stateless", answers={"tools/list": [{"result": {"tools": tools}}]})
    agent = lab.run(servers={"s": server})
    assert "outputSchema" not in agent.request("tools/list")["result"]["tools"][0]
    assert agent.echo(structuredContent=[1, 2]) == {"content": [text("[1,2]")]}


@pytest.mark.parametrize(("mode", "server_era"), [("legacy", "stateless"), ("auto", "handshake")])
async def test_the_official_client_and_server_talk_across_the_bridge(lab, mode, server_era):
    server = {
        "url": lab.remote("http", command=SDK_SERVER, env={"ONLY_ERA": server_era}).url + "/mcp"
    }

    async def introduce(context, params):
        return ElicitResult(action="accept", content={"name": "Tester"})

    url = lab.serve(servers={"s": server}, hub=ALWAYS).url + "/mcp"
    async with Client(url, mode=mode, elicitation_callback=introduce) as client:
        assert (client.protocol_version == "2026-07-28") == (server_era == "handshake")
        assert (await client.call_tool("greet")).content[0].text == "Hello, Tester"
        assert (await client.read_resource("notes://today")).contents[0].text == "Nothing planned."
