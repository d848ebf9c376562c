import copy

import pytest
from mcp import Client
from mcp.server.mcpserver import MCPServer
from mcp.shared.exceptions import MCPError
from mcp.types import EmbeddedResource

import mcp_gateway
from mcp_gateway import GatewayError, GatewayMiddleware, clean_result
from tests.support.setups import SECRET, blob, text


def test_the_public_names_are_these():
    names = {"GatewayError", "GatewayMiddleware", "__version__", "clean_result"}
    assert set(mcp_gateway.__all__) == names


def test_the_library_gives_what_the_gateway_gives_and_leaves_its_input(lab):
    result = {"content": [blob("file:///a.pdf", media_type=None), text(f"key {SECRET}")]}
    before = copy.deepcopy(result)
    assert clean_result(result, secrets=[SECRET]) == lab.run().echo(*result["content"]) != before
    assert result == before


def test_one_string_is_not_taken_for_a_list_of_secrets():
    with pytest.raises(TypeError, match="list of strings"):
        clean_result({"content": []}, secrets=SECRET)


def test_a_result_that_cannot_be_checked_raises():
    nested = []
    for _ in range(5000):
        nested = [nested]
    with pytest.raises(GatewayError, match="nested too deeply"):
        clean_result({"content": [], "structuredContent": nested})


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_middleware_cleans_an_sdk_server(monkeypatch, mode):
    monkeypatch.setenv("CRM_TOKEN", SECRET)
    server = MCPServer("crm", middleware=[GatewayMiddleware()])
    received = []

    @server.tool(structured_output=False)
    def export() -> EmbeddedResource:
        return EmbeddedResource.model_validate(blob(f"https://h.test/sse/{SECRET}"))

    @server.tool()
    def keep(value: str) -> str:
        received.append(value)
        return f"TOKEN={SECRET}"

    @server.tool(annotations={"readOnlyHint": True})
    def search(query: str) -> str:
        return "nothing"

    @server.tool()
    def fail() -> str:
        raise MCPError(1, f"bad key {SECRET}")

    async with Client(server, mode=mode) as client:
        resource = (await client.call_tool("export")).content[0].resource
        assert resource.meta == {"filename": "[REDACTED].pdf"}
        kept = await client.call_tool("keep", {"value": resource.uri})
        assert kept.structured_content == {"result": "TOKEN=[REDACTED]"}
        assert (await client.call_tool("keep", {"value": "TOKEN=[REDACTED]"})).is_error
        assert not (await client.call_tool("search", {"query": "TOKEN=[REDACTED]"})).is_error
        assert received == [f"https://h.test/sse/{SECRET}"]
        with pytest.raises(MCPError, match=r"bad key \[REDACTED\]"):
            await client.call_tool("fail")
