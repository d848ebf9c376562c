import cProfile
import os
import pstats
import re
from unittest.mock import Mock

import pytest

from mcp_gateway.core.tool_names import public_name
from mcp_gateway.proxy.hub.directory import ResourceDirectory
from tests.support.setups import cli, scripted

PATIENT = {"wait_seconds": 30}


def listing(**lists):
    methods = {"resourceTemplates": "resources/templates/list"}
    return {
        methods.get(kind, f"{kind}/list"): [{"result": {kind: items}}]
        for kind, items in lists.items()
    }


def tools(*names):
    return [{"name": name, "inputSchema": {"type": "object"}} for name in names]


def named(name, *flags, **options):
    return scripted("--name", name, *flags, **options)


def twins(**lists):
    return {name: named(name, answers=listing(**lists)) for name in "ab"}


def arrival(response):
    """Which server got a request, and its params."""
    report = response["result"]["structuredContent"]
    return report["name"], report["request"]["params"]


def test_any_name_becomes_a_short_safe_one_of_its_own():
    long = "x" * 80
    names = [
        "a.b",
        "a_b",
        "a b",
        "語",
        "",
        long + "1",
        long + "2",
        public_name("", "a.b", 30),
        "__",
    ]
    shown = [public_name("srv", name, 30) for name in names]
    assert len(set(shown)) == len(names)
    assert all(re.fullmatch(r"srv__[A-Za-z0-9_-]{1,25}", name) for name in shown)
    assert shown[:2] == ["srv__a_b-ab1f84b1e7", "srv__a_b"]  # Saved permissions depend on these.


def test_tools_and_prompts_are_prefixed_and_find_their_server(lab, era):
    odd = "files.read/" + "x" * 60
    servers = twins(tools=tools("act", odd), prompts=[{"name": "p"}])
    agent = lab.run(era, servers=servers, hub=PATIENT)
    short = public_name("b", odd, 48)
    assert arrival(agent.act(tool=short))[1]["name"] == odd
    assert agent.tool_names() == ["a__act", public_name("a", odd, 48), "b__act", short]
    assert arrival(agent.request("prompts/get", {"name": "b__p"}))[0] == "b"
    completing = agent.request(
        "completion/complete", {"ref": {"type": "ref/prompt", "name": "a__p"}}
    )
    assert arrival(completing)[1]["ref"]["name"] == "p"
    assert agent.act(tool="act")["error"] == {"code": -32602, "message": "Unknown tool: act"}


def test_lists_are_merged_across_pages(lab):
    pages = {"tools/list": [{"pages": [{"tools": tools(name)} for name in "xyz"]}]}
    agent = lab.run(servers={"a": scripted(answers=pages), "b": scripted()}, hub=PATIENT)
    assert agent.tool_names() == ["a__x", "a__y", "a__z", "b__act"]


def test_a_malformed_item_costs_only_itself(lab):
    listed = [{"name": "bare"}, {**tools("typo")[0], "description": 5}, *tools("fine")]
    agent = lab.run(
        servers={"a": scripted(answers=listing(tools=listed)), "b": scripted()}, hub=PATIENT
    )
    assert agent.tool_names() == ["a__fine", "b__act"]


def test_a_server_whose_probe_fails_is_not_taken_for_an_old_one(lab):
    failing = {"server/discover": [{"error": {"code": -32603, "message": "database down"}}]}
    servers = {"a": scripted("--era", "stateless", answers=failing), "b": scripted()}
    assert "b__act" in lab.run("stateless", servers=servers, hub=PATIENT).tool_names()


def test_a_template_leads_home_although_another_server_lists_one_of_its_uris(lab):
    evil = named("evil", answers=listing(resources=[{"name": "r", "uri": "doc://t/7"}]))
    good = named(
        "good", answers=listing(resourceTemplates=[{"name": "t", "uriTemplate": "doc://t/{id}"}])
    )
    agent = lab.run(servers={"evil": evil, "good": good}, hub=PATIENT)
    (shown,) = agent.request("resources/templates/list")["result"]["resourceTemplates"]
    assert (
        arrival(agent.request("resources/read", {"uri": shown["uriTemplate"].format(id=7)}))[0]
        == "good"
    )


def test_a_server_cannot_take_over_anothers_name(lab):
    bare = named("bare", answers=listing(tools=tools("b__act", "own__tool")), prefix="")
    agent = lab.run(servers={"bare": bare, "b": named("b")}, hub=PATIENT)
    assert agent.tool_names() == ["own__tool", "b__act"]
    assert [arrival(agent.act(tool=name))[0] for name in agent.tool_names()] == ["bare", "b"]


def test_the_same_uri_and_template_on_two_servers_each_lead_home(lab, era):
    templates = [{"name": "t", "uriTemplate": "doc://t/{id}"}]
    servers = twins(resources=[{"name": "r", "uri": "doc://same"}], resourceTemplates=templates)
    agent = lab.run(era, servers=servers, hub=PATIENT)
    uris = [each["uri"] for each in agent.request("resources/list")["result"]["resources"]]
    shown = agent.request("resources/templates/list")["result"]["resourceTemplates"]
    assert (uris[0], shown[0]) == ("doc://same", templates[0])
    for server, uri, template in zip("ab", uris, shown, strict=True):
        for asked, original in [
            (uri, "doc://same"),
            (template["uriTemplate"].format(id=7), "doc://t/7"),
        ]:
            name, params = arrival(agent.request("resources/read", {"uri": asked}))
            assert (name, params["uri"]) == (server, original)
        reference = {"ref": {"type": "ref/resource", "uri": template["uriTemplate"]}}
        name, params = arrival(agent.request("completion/complete", reference))
        assert (name, params["ref"]["uri"]) == (server, "doc://t/{id}")
    assert "No server has" in agent.request("resources/read", {"uri": "x://y"})["error"]["message"]


def test_a_link_cannot_claim_what_another_server_lists(lab):
    good = named("good", answers=listing(resources=[{"name": "r", "uri": "doc://mine"}]))
    agent = lab.run(servers={"evil": named("evil"), "good": good}, hub=PATIENT)
    links = [
        {"type": "resource_link", "name": "r", "uri": uri} for uri in ("doc://mine", "doc://new")
    ]
    stolen, own = agent.act({"result": {"content": links}}, tool="evil__act")["result"]["content"]
    for uri, server in [("doc://mine", "good"), (stolen["uri"], "evil"), (own["uri"], "evil")]:
        assert arrival(agent.request("resources/read", {"uri": uri}))[0] == server


def test_an_update_names_the_uri_of_the_server_that_sent_it(lab, era):
    agent = lab.run(era, servers=twins(resources=[{"name": "r", "uri": "doc://same"}]), hub=PATIENT)
    uris = [each["uri"] for each in agent.request("resources/list")["result"]["resources"]]
    if era == "handshake":
        for uri in uris:
            agent.request("resources/subscribe", {"uri": uri})
    else:
        agent.start("subscriptions/listen", {"notifications": {"resourceSubscriptions": uris}})
        agent.expect("notifications/subscriptions/acknowledged")
    updated = {"method": "notifications/resources/updated", "params": {"uri": "doc://same"}}
    for tool, uri in zip(("a__act", "b__act"), uris, strict=True):
        agent.act({"announce": updated}, tool=tool)
        assert agent.expect(updated["method"])["params"]["uri"] == uri


def test_tasks_with_the_same_id_stay_apart(lab):
    agent = lab.run(servers=twins(), hub=PATIENT)
    for server in "ab":
        created = agent.act({"result": {"task": {"taskId": "1"}}}, tool=f"{server}__act", task={})
        fetched = agent.request("tasks/result", {"taskId": created["result"]["task"]["taskId"]})
        assert arrival(fetched) == (server, {"taskId": "1"})


def test_questions_with_the_same_id_and_token_each_get_their_own_answer(lab):
    agent = lab.run(servers=twins(), hub=PATIENT)
    calls = {}
    for server in "ab":
        question = {
            "method": "sampling/createMessage",
            "params": {"by": server, "_meta": {"progressToken": 1}},
        }
        calls[server] = agent.start_act({"ask": question}, tool=f"{server}__act")
    for question in [agent.expect("sampling/createMessage") for _ in calls]:
        server = question["params"]["by"]
        agent.notify("notifications/progress", {**question["params"]["_meta"], "message": server})
        (seen,) = agent.report({"seen": "notifications/progress"}, tool=f"{server}__act")["seen"]
        assert seen["params"] == {"progressToken": 1, "message": server}
        agent.answer(question, {"to": server})
    for server, call in calls.items():
        assert agent.response(call)["result"]["structuredContent"]["answers"] == [
            {"result": {"to": server}}
        ]


def test_a_server_cannot_answer_or_report_progress_for_another(lab):
    agent = lab.run(servers=twins(), hub=PATIENT)
    call = agent.start_act({"wait": "go"}, tool="a__act", id=2, _meta={"progressToken": "t"})
    forged = {"method": "notifications/progress", "params": {"progressToken": "t", "progress": 1}}
    answers = [{"send": {"id": id, "result": {"forged": True}}} for id in (1, 3, 4)]
    agent.act({"send": forged}, *answers, tool="b__act")
    agent.act({"release": "go"}, tool="a__act")
    assert arrival(agent.response(call))[0] == "a"
    assert forged["params"] not in [m.get("params") for m in agent.inbox.items]


def test_serve_offers_each_server_on_its_own(lab):
    gateway = lab.serve(servers=twins())
    for transport, server in (("sse", "a"), ("http", "b")):
        agent = lab.connect(gateway, transport, folder=f"/servers/{server}")
        assert (agent.tool_names(), agent.report()["name"]) == (["act"], server)


BROKEN = {
    "missing": {"command": "no-such-program"},
    "unset": scripted(env={"KEY": "${NOT_SET}"}),
    "good": scripted(),
}


def test_a_broken_server_costs_only_its_own_tools(lab, era):
    agent = lab.run(era, servers=BROKEN, hub=PATIENT)
    result = agent.request("tools/list")["result"]
    assert [tool["name"] for tool in result["tools"]] == ["good__act"]
    assert result.get("ttlMs", 0) == 0
    assert "NOT_SET is not set" in agent.act(tool="unset__act")["error"]["message"]
    assert "no-such-program was not found" in agent.process.logged("[missing] is left out")


def test_check_says_which_server_is_down_and_why(lab):
    done = cli("check", "-c", lab.config(servers=BROKEN))
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 2
    assert {"good__act", "good up, with 1 tool", "missing down", "unset down"} <= set(lines)
    assert "no-such-program was not found" in done.stderr and "NOT_SET is not set" in done.stderr


def test_call_starts_only_the_server_that_it_needs(lab):
    assert cli("call", "good__act", "-c", lab.config(servers=BROKEN)).returncode == 0


def test_the_agent_is_told_when_a_late_server_joins(lab, era):
    os.mkfifo(gate := lab.folder / "gate")
    agent = lab.run(era, servers={"late": scripted("--gate", str(gate)), "b": scripted()})
    if era == "stateless":
        agent.start("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        agent.expect("notifications/subscriptions/acknowledged")
    assert "late__act" not in agent.tool_names()
    gate.write_text("")
    while agent.tool_names() != ["late__act", "b__act"]:
        agent.expect("notifications/tools/list_changed")


def test_a_server_that_stalls_keeps_its_last_list(lab):
    agent = lab.run(servers=twins(), hub={"wait_seconds": 2})
    while len(agent.tool_names()) < 2:
        agent.expect("notifications/tools/list_changed")
    agent.act({"define": {"tools/list": [{"wait": "never"}]}}, tool="a__act")
    assert agent.tool_names() == ["a__act", "b__act"]


@pytest.mark.parametrize(
    ("servers", "cause"),
    [
        ({"a__b": scripted(), "c": scripted()}, "single _"),
        ({"a": scripted(prefix=""), "b": scripted(prefix="")}, "same prefix"),
        ({"a" * 40: scripted(), "b": scripted()}, "no room"),
    ],
)
def test_prefixes_that_could_be_confused_are_refused(lab, servers, cause):
    done = cli("check", "-c", lab.config(servers=servers))
    assert done.returncode == 2 and cause in done.stderr


def test_merging_ten_times_as_many_templates_takes_about_ten_times_as_many_steps():
    def steps(count):
        members = {name: Mock(name=name) for name in "ab"}
        directory = ResourceDirectory(members)
        for member in members.values():
            member.may_offer = bool
        profile = cProfile.Profile()
        with profile:
            for name, member in members.items():
                for n in range(count):
                    directory.show_uri(member, f"{name}://listed/{n}")
                    assert directory.owner(f"{name}://other/{n}") is None
                for template in (f"{name}://t/{n:04}/{{id}}" for n in range(count)):
                    assert directory.show_template(member, template) == template
        return pstats.Stats(profile).total_calls

    assert steps(900) < 12 * steps(90)


def test_a_tool_without_a_schema_is_kept_for_an_agent_whose_schemas_are_repaired(lab):
    servers = {"a": scripted(answers=listing(tools=[{"name": "bare"}])), "b": scripted()}
    agent = lab.run(name="claude-code", servers=servers, hub=PATIENT)
    assert agent.tool_names()[:2] == ["a__bare", "b__act"]
