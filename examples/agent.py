"""A complete agent: Anthropic's API, with the tools of any MCP server behind the gateway.

pip install anthropic
export ANTHROPIC_API_KEY=...
python examples/agent.py MODEL "Sum up report.pdf" npx -y @modelcontextprotocol/server-filesystem .
"""

import os
import sys
from typing import Any

import anyio
from anthropic import AsyncAnthropic
from mcp import Client, MCPError, StdioServerParameters

from mcp_gateway.providers import tool_messages, user_message

MAX_TURNS = 20


async def call(server: Client, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        result = await server.call_tool(name, arguments)
    except MCPError as error:  # Every call needs an answer, and the model may mend its mistake.
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def answer(model: str, question: str, command: list[str]) -> str | None:
    # The gateway types and names the files, and masks the credentials that it finds here.
    gateway = StdioServerParameters(
        command=sys.executable,
        args=["-m", "mcp_gateway", "run", "--deliver", "native", "--", *command],
        env={name: value for name, value in os.environ.items() if name != "ANTHROPIC_API_KEY"},
    )
    async with Client(gateway) as server, AsyncAnthropic() as provider:
        tools: list[Any] = [
            {
                "name": each.name,
                "description": each.description or "",
                "input_schema": each.input_schema,
            }
            for each in (await server.list_tools()).tools
        ]
        history: list[Any] = [user_message("anthropic", [question])]
        for _ in range(MAX_TURNS):
            reply = await provider.messages.create(
                model=model, max_tokens=4096, tools=tools, messages=history
            )
            history.append({"role": "assistant", "content": reply.content})
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                return "".join(block.text for block in reply.content if block.type == "text")
            results = [(each.id, await call(server, each.name, each.input)) for each in calls]
            # Converting a file blocks.
            history += await anyio.to_thread.run_sync(tool_messages, "anthropic", results)
    return None


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    if (text := anyio.run(answer, sys.argv[1], sys.argv[2], sys.argv[3:])) is None:
        sys.exit(f"There was no answer after {MAX_TURNS} turns.")
    print(text)
