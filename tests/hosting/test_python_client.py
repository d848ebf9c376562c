"""The official Python client and server, with the gateway between them."""

import base64

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ElicitResult

from tests.support.setups import GATEWAY, SDK_SERVER

TEN_MB = 10_000_000


async def introduce(context, params):
    return ElicitResult(action="accept", content={"name": "Tester"})


@pytest.mark.parametrize(
    ("front", "mode", "back", "version"),
    [
        ("stdio", "auto", "http", "2026-07-28"),
        ("stdio", "legacy", "stdio", "2025-11-25"),
        ("http", "auto", "stdio", "2026-07-28"),
        ("http", "legacy", "sse", "2025-11-25"),
        ("sse", "legacy", "http", "2025-11-25"),
    ],
)
async def test_a_whole_conversation(lab, front, mode, back, version):
    server = {"command": SDK_SERVER[0], "args": SDK_SERVER[1:]}
    if back != "stdio":
        server = {
            "url": lab.remote(back, command=SDK_SERVER).url + {"sse": "/sse", "http": "/mcp"}[back]
        }
    if front == "stdio":
        arguments = [*GATEWAY[1:], "run", "-c", str(lab.config(servers={"s": server}))]
        target = StdioServerParameters(command=GATEWAY[0], args=arguments)
    else:
        url = lab.serve(servers={"s": server}).url
        target = (
            sse_client(f"{url}/sse", max_sse_event_size=None) if front == "sse" else f"{url}/mcp"
        )
    steps = []

    async def on_progress(progress, total, message):
        steps.append(progress)

    async with Client(target, mode=mode, elicitation_callback=introduce) as client:
        assert client.protocol_version == version
        assert (await client.call_tool("greet")).content[0].text == "Hello, Tester"
        await client.call_tool("count", progress_callback=on_progress)
        assert (await client.read_resource("notes://today")).contents[0].text == "Nothing planned."
        assert (await client.get_prompt("review", {"topic": "x"})).messages[
            0
        ].content.text == "Review x."
        result = await client.call_tool("export", {"uri": "https://h.test/7", "size": TEN_MB})
    resource = result.content[0].resource
    assert resource.meta == {"filename": "7.pdf"}
    assert base64.b64decode(resource.blob) == b"%PDF-1.7\n" + bytes(TEN_MB)
    assert steps == [1, 2]
