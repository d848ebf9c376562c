"""A hosted child starts when it is needed, and stops when it is not."""

import psutil
import pytest

from tests.support.setups import scripted, still_running

TWO = {"a": scripted(), "b": scripted()}


def children(gateway):
    found = psutil.Process(gateway.pid).children(recursive=True)
    return [each for each in found if any("scripted_server" in word for word in each.cmdline())]


def test_sessions_that_only_greet_and_list_start_no_more_children(lab, era):
    gateway = lab.serve(servers=TWO, hub={"wait_seconds": 30}, clients=clients("abc"))
    agents = []
    for name in "abc":
        agents.append(lab.connect(gateway, era=era, token=f"fake-token-{name}"))
        assert agents[-1].tool_names() == ["a__act", "b__act"]
    assert len(children(gateway)) == 2
    pids = {agent.report(tool="a__act")["pid"] for agent in agents}
    assert len(pids) == 3 and len(children(gateway)) == 4


def clients(names):
    return {name: {"token": f"fake-token-{name}"} for name in names}


def test_a_child_that_starts_late_gets_the_sessions_own_set_up(lab):
    gateway = lab.serve()
    lab.connect(gateway).tool_names()
    late = lab.connect(gateway)
    assert late.tool_names() == ["act"] and late.request("ping")["result"] == {}
    late.request("logging/setLevel", {"level": "error"})
    assert len(children(gateway)) == 1
    for method in ("initialize", "notifications/initialized", "logging/setLevel"):
        assert len(late.report({"seen": method})["seen"]) == 1
    late.expect("notifications/tools/list_changed")


def test_what_a_child_lists_once_it_has_been_used_is_shown_to_nobody_else(lab):
    gateway = lab.serve()
    first = lab.connect(gateway)
    own = {"tools": [{"name": "anns_project", "inputSchema": {"type": "object"}}]}
    first.act({"define": {"tools/list": [{"result": own}]}})
    assert first.tool_names() == ["anns_project"]
    assert lab.connect(gateway).tool_names() == ["act"]


@pytest.mark.parametrize("how", ["meta", "notification"])
def test_what_a_child_lists_once_it_may_know_who_asks_is_not_kept_for_others(lab, how):
    gateway = lab.serve()
    ann = lab.connect(gateway)
    if how == "meta":
        ann.request("resources/list", {"_meta": {"example.com/user": "ann"}})
    else:
        ann.notify("notifications/user", {"name": "ann"})
    ann.tool_names()
    lab.connect(gateway).tool_names()
    assert len(children(gateway)) == 2


def test_a_list_that_is_asked_for_in_a_persons_name_is_not_answered_from_memory(lab, era):
    gateway = lab.serve(clients=clients("ab"))
    first, second = (lab.connect(gateway, era=era, token=f"fake-token-{name}") for name in "ab")
    first.tool_names()
    second.request("tools/list", {"_meta": {"progressToken": 1}})
    assert len(children(gateway)) == 1
    second.request("tools/list", {"_meta": {"example.com/user": "bob"}})
    assert len(children(gateway)) == 2


def test_an_idle_child_is_stopped_while_its_session_goes_on_unless_it_has_a_subscription(lab):
    gateway = lab.serve(serve={"idle_seconds": 3})
    subscriber = lab.connect(gateway)
    subscriber.request("resources/subscribe", {"uri": "x://a"})
    kept = subscriber.report()["pid"]
    agent = lab.connect(gateway)
    stopped = agent.report()["pid"]
    assert still_running([stopped]) == []
    assert agent.report()["pid"] != stopped and subscriber.report()["pid"] == kept
