"""The official filesystem and everything servers and a remote SDK server, behind one gateway."""

import pytest
from mcp import Client
from mcp.types import CreateMessageResult, TextContent

from tests.support.node import program, typescript_client
from tests.support.setups import GATEWAY, SAMPLES, SDK_SERVER, file_name

pytestmark = pytest.mark.external

CALLS = [
    ("files__read_media_file", {"path": str(SAMPLES / "Q3 report.pdf")}),
    ("everything__echo", {"message": "hi"}),
    ("remote__add", {"a": 1, "b": 2}),
]


@pytest.fixture
def servers(lab):
    return {
        "files": {"command": "node", "args": [program("server-filesystem")[1], str(SAMPLES)]},
        "everything": {"command": "node", "args": [program("server-everything")[1], "stdio"]},
        "remote": {"url": lab.remote("http", command=SDK_SERVER).url + "/mcp"},
    }


def assert_each_server_answered(tools, results):
    assert {name for name, _ in CALLS} <= set(tools)
    assert file_name(results[0]["content"][0]) == "Q3 report.pdf"
    assert [result["content"][0]["text"] for result in results[1:]] == ["Echo: hi", "3"]


@pytest.mark.parametrize("sdk", [1, 2])
def test_the_typescript_client(lab, servers, sdk):
    config = lab.config(servers=servers, hub={"wait_seconds": 30})
    done = typescript_client(sdk, *CALLS, command=[*GATEWAY, "run", "-c", str(config)])
    assert_each_server_answered(done["tools"], done["results"])


@pytest.mark.parametrize(("bridge", "version"), [("auto", "2025-11-25"), ("always", "2026-07-28")])
async def test_the_python_client(lab, servers, bridge, version):
    async def sample(context, params):
        return CreateMessageResult(role="assistant", model="m", content=TextContent(text="sampled"))

    gateway = lab.serve(servers=servers, hub={"wait_seconds": 30, "bridge": bridge})
    async with Client(f"{gateway.url}/mcp", sampling_callback=sample) as client:
        assert client.protocol_version == version
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(*call) for call in CALLS]
        assert_each_server_answered(tools, [each.model_dump(by_alias=True) for each in results])
        asked = await client.call_tool("everything__trigger-sampling-request", {"prompt": "x"})
        assert "sampled" in asked.content[0].text
        for resource in (await client.list_resources()).resources:
            assert (await client.read_resource(resource.uri)).contents[0].uri == resource.uri
