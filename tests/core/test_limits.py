"""A server tries each limit, while a well-behaved one beside it keeps answering."""

import gzip
import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.http_agents import fetch
from tests.support.lab import Lab
from tests.support.setups import PDF, b64, blob, file_name, scripted, text
from tests.support.web import canned

LIMITS = {
    "message_bytes": 300_000,
    "values": 60_000,
    "depth": 40,
    "blocks": 5,
    "list_items": 6,
    "list_pages": 3,
    "notifications_per_second": 50,
    "stderr_bytes_per_minute": 2000,
}
LOG = {"send": {"method": "notifications/message", "params": {"level": "info", "data": "x"}}}
FAR_TOO_DEEP = '{"jsonrpc":"2.0","id":$ID,"result":' + "[" * 50_000 + "]" * 50_000 + "}"


@pytest.fixture(scope="module", params=["stdio", "sse", "http"])
def agent(tmp_path_factory, request):
    with ExitStack() as cleanup:
        lab = Lab(tmp_path_factory.mktemp("lab"), cleanup)
        servers = {"bad": lab.server(request.param), "good": scripted()}
        yield lab.run(servers=servers, limits=LIMITS, hub={"wait_seconds": 30})


def assert_both_answer(agent):
    assert "result" in agent.act(tool="good__act") and "result" in agent.act(tool="bad__act")


@pytest.mark.parametrize(
    ("setting", "script"),
    [
        ("message_bytes", [{"large": {"size": 2_000_000, "id": "first"}}]),
        ("message_bytes", [{"large": {"size": 2_000_000, "id": "last"}}]),
        ("values", [{"many": 70_000}]),
        ("depth", [{"nested": 60}]),
        ("depth", [{"raw": FAR_TOO_DEEP}, {"stop": None}]),
        ("blocks", [{"result": {"content": [text("x")] * 6}}]),
        ("notifications_per_second", [{"repeat": {"times": 900, "step": {"progress": {}}}}]),
        ("notifications_per_second", [{"repeat": {"times": 900, "step": LOG}}]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_call_past_a_limit_names_it_and_the_next_works(agent, setting, script):
    response = agent.act(*script, tool="bad__act", _meta={"progressToken": str(script)[:40]})
    assert f"limits.{setting}" in response["error"]["message"]
    assert_both_answer(agent)


def test_commas_in_text_are_not_values(agent):
    result = {"content": [text('"a",' * 45_000 + "," * 20_000)]}
    assert agent.act({"result": result}, tool="good__act")["result"] == result


def test_an_agents_message_past_the_limit_is_refused(agent):
    response = agent.act(tool="good__act", padding="x" * 400_000)
    assert "limits.message_bytes" in response["error"]["message"]
    assert_both_answer(agent)


LONG_LISTS = {
    "list_items": [
        {"pages": [{"tools": [{"name": f"t{page}{n}"} for n in range(4)]} for page in "ab"]}
    ],
    "list_pages": [{"result": {"tools": [], "nextCursor": "again"}}],
}


@pytest.mark.parametrize("setting", LONG_LISTS)
def test_a_list_past_a_limit_costs_only_that_servers_tools(agent, setting):
    agent.act({"define": {"tools/list": LONG_LISTS[setting]}}, tool="bad__act")
    assert agent.tool_names() == ["good__act"]
    agent.process.logged(f"limits.{setting}")
    agent.act({"define": {"tools/list": []}}, tool="bad__act")
    assert agent.tool_names() == ["bad__act", "good__act"]


@pytest.mark.parametrize("setting", LONG_LISTS)
def test_a_lone_servers_list_is_counted_across_its_pages(lab, setting):
    agent = lab.run(
        servers={"s": scripted(answers={"tools/list": LONG_LISTS[setting]})}, limits=LIMITS
    )
    response = agent.request("tools/list")
    while "result" in response:
        response = agent.request("tools/list", {"cursor": response["result"]["nextCursor"]})
    assert f"limits.{setting}" in response["error"]["message"]


def test_stderr_past_its_limit_is_drained_but_not_logged(lab):
    agent = lab.run(limits=LIMITS)
    assert "result" in agent.act({"repeat": {"times": 5000, "step": {"stderr": "noise " * 20}}})
    agent.process.logged("limits.stderr_bytes_per_minute")
    agent.process.close()
    assert len(agent.process.log) < 4000


def test_a_compressed_body_counts_as_it_unpacks(lab):
    def respond(request):
        message = json.loads(request.body or "{}")
        padding = " " * (50_000_000 if message.get("method") == "bomb" else 0)
        body = f'{{"jsonrpc":"2.0","id":{message.get("id", 0)},{padding}"result":{{}}}}'
        headers = {"content-type": "application/json", "content-encoding": "gzip"}
        return 200, headers, gzip.compress(body.encode(), 9)

    with canned(respond) as (url, _):
        agent = lab.run(servers={"s": {"url": url}}, limits=LIMITS)
        assert "limits.message_bytes" in agent.request("bomb")["error"]["message"]
        assert agent.request("ping")["result"] == {}


def test_an_oversized_post_gets_413(lab, era):
    agent = lab.connect(lab.serve(limits=LIMITS), era=era)
    request = agent.message("tools/list", {"padding": "x" * 400_000})
    response = fetch("POST", agent.url, request, agent.headers_for(request))
    assert response.status == 413 and json.loads(response.data)["id"] == request["id"]
    assert agent.tool_names() == ["act"]


def test_a_25_mb_file_sent_twice_passes_the_defaults(lab):
    block = blob("https://h.test/big", PDF + bytes(25_000_000))
    result = lab.run().echo(block, structuredContent=block)
    assert file_name(result["content"][0]) == "big.pdf"
    assert result["structuredContent"]["resource"]["blob"] == b64(PDF + bytes(25_000_000))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    ("transport", "place"), [("stdio", "first"), ("stdio", "last"), ("http", "last")]
)
def test_a_200_mb_reply_is_refused_in_under_300_mb(lab, transport, place):
    agent = lab.run(servers={"s": lab.server(transport)})
    response = agent.act({"large": {"size": 200_000_000, "id": place}})
    assert "limits.message_bytes" in response["error"]["message"] and "result" in agent.act()
    status = Path(f"/proc/{agent.process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) < 300_000
