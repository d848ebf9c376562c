"""An ordinary server on the official SDK. Given a transport, it prints its port and serves."""

import base64
import os
import socket
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.shared.exceptions import MCPError
from mcp.types import BlobResourceContents, EmbeddedResource
from pydantic import BaseModel, Field


async def keep_to_one_era(ctx, call_next):
    other_opening = {"handshake": "server/discover", "stateless": "initialize"}
    if ctx.method == other_opening.get(os.environ.get("ONLY_ERA")):
        raise MCPError(-32601, "Method not found")
    return await call_next(ctx)


server = MCPServer("sdk", log_level="WARNING", middleware=[keep_to_one_era])


class Name(BaseModel):
    name: str


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool(structured_output=False)
def export(uri: str, size: int = 0) -> EmbeddedResource:
    blob = base64.b64encode(b"%PDF-1.7\n" + bytes(size)).decode()
    return EmbeddedResource(
        resource=BlobResourceContents(uri=uri, mime_type="application/pdf", blob=blob)
    )


@server.tool()
def whoami() -> str:
    return f"key={os.environ.get('SERVICE_TOKEN')}"


@server.tool()
async def count(ctx: Context) -> str:
    for step in (1, 2):
        await ctx.report_progress(step, 2)
    return "counted"


def ask_name() -> Elicit[Name]:
    return Elicit("Who is there?", Name)


@server.tool()
def greet(person: Annotated[Name, Resolve(ask_name)]) -> str:
    return f"Hello, {person.name}"


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.resource("notes://today")
def today() -> str:
    return "Nothing planned."


@server.prompt()
def review(topic: str) -> str:
    return f"Review {topic}."


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        import uvicorn

        listener = socket.create_server(("127.0.0.1", 0))
        print(f"port {listener.getsockname()[1]}", file=sys.stderr, flush=True)
        app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])
