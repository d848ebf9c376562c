"""Each case of tests/cases/shapes.json, through a running gateway."""

import json
import re

import pytest
from mcp.types import CallToolResult

from tests.support.reading import TOOL, images, words
from tests.support.setups import cases, scripted
from tests.support.shapes import entries, made

CASES = cases("shapes")["cases"]
RESULTS = [case for case in CASES if "result" in case]
SCHEMAS = [case for case in CASES if "schema" in case]
GET_ONLY_THE_DATA = ("claude-code", "codex-mcp-client")


@pytest.fixture(scope="module")
def agent(shared_lab):
    """A stateless one, so that it can give another name in each request."""
    return shared_lab.run("stateless", servers={"s": scripted()})


def seen(result, client):
    if client in GET_ONLY_THE_DATA and "structuredContent" in result:
        return json.dumps(result["structuredContent"])
    return words(result)


def in_reach(agent, first):
    """The result, and all that the model gets by asking for each part and link that is offered."""
    results, asked = [first], set()
    for result in results:
        for call in re.findall(
            rf'{TOOL} with (\{{"file": "[^"]+"(?:, "part": \d+)?\}})', words(result)
        ):
            if call not in asked:
                asked.add(call)
                results.append(agent.call(TOOL, **json.loads(call)))
    return results


def assert_deliverable(result):
    CallToolResult.model_validate(result)
    shown = words(result)
    assert len(shown) < 100_000 and not re.search(r"[\w+/-]{1000}|[\0\ud800-\udfff]", shown)
    assert len(re.findall("[\x01-\x08\x0e-\x1f\ufffd]", shown)) <= 100
    assert len(images(result)) <= 20
    assert sum(len(block.get("data", "")) for block in result["content"]) <= 5_000_000
    assert all(i.format in ("PNG", "JPEG") and max(i.size) <= 2000 for i in images(result))


@pytest.mark.parametrize("case", RESULTS, ids=lambda case: case["why"])
def test_the_model_gets_what_the_server_meant(agent, case):
    agent.info["name"] = case["client"]
    sent, want = made(case["result"]), case["want"]
    reading = [{"result": {"contents": made(case.get("resources", []))}}]
    result = agent.act({"define": {"resources/read": reading}}, {"result": sent})["result"]
    if want.get("unchanged"):
        assert result == {"resultType": "complete", **sent}
        return
    assert result.get("isError") == sent.get("isError")
    results = in_reach(agent, result)
    for each in results:
        assert_deliverable(each)
    reached = "\n".join(seen(each, case["client"]) for each in results)
    assert all(phrase in seen(result, case["client"]) for phrase in want.get("reads", []))
    assert all(phrase in reached for phrase in want.get("reaches", []))
    assert entries(sent) <= entries(reached)
    assert len(json.dumps(result)) <= want.get("bytes", 10_000_000)
    pictures = [image for each in results for image in images(each)]
    if "images" in want:
        assert images(result) and len(pictures) == want["images"]
    if "tall" in want:
        width, height = want["tall"]
        assert {image.width for image in pictures} == {width}
        assert sum(image.height for image in pictures) >= height


@pytest.mark.parametrize("case", SCHEMAS, ids=lambda case: case["why"])
def test_a_schema_is_repaired_and_its_tool_still_works(agent, case):
    agent.info["name"], want = case["client"], case["want"]
    listed = [{"result": {"tools": [{"name": "t", "inputSchema": case["schema"]}]}}]
    schema = agent.request("tools/list", {"script": listed})["result"]["tools"][0]["inputSchema"]
    assert schema["type"] == "object" and list(schema["properties"]) == want["properties"]
    assert schema.get("required", []) == want["required"]
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    written = json.dumps(schema)
    assert written.count('"array"') == written.count('"items"')
    assert not (want.get("inlined") and "$ref" in written)
    arrived = agent.call("t", **want["call"])["structuredContent"]["request"]["params"]
    assert arrived["arguments"] == want["call"]
