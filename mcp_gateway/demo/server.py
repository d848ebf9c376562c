"""Serves the example tools. Run it with `python -m mcp_gateway.demo.server --token VALUE`."""

import argparse
import base64
import io
from collections.abc import Callable

from mcp.server.mcpserver import MCPServer
from mcp.types import BlobResourceContents, CallToolResult, EmbeddedResource, TextContent
from openpyxl import Workbook
from PIL import Image, ImageDraw

_DOTENV = "DB_HOST=db.internal\nDB_PASSWORD=fake-Xq7vL2m9Rt"
_PDF = "application/pdf"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _file(uri: str, declared_type: str = _PDF, real_format: str = "PDF") -> EmbeddedResource:
    page = Image.new("RGB", (240, 80), "white")
    ImageDraw.Draw(page).text((20, 30), "An example file.", "black")
    output = io.BytesIO()
    page.save(output, real_format)
    return _embedded(uri, declared_type, output)


def _workbook(uri: str) -> EmbeddedResource:
    workbook, output = Workbook(), io.BytesIO()
    for row in (["Team", "Budget"], ["Design", 1200]):
        workbook.worksheets[0].append(row)
    workbook.save(output)
    return _embedded(uri, _XLSX, output)


def _embedded(uri: str, declared_type: str, content: io.BytesIO) -> EmbeddedResource:
    blob = base64.b64encode(content.getvalue()).decode()
    return EmbeddedResource(
        resource=BlobResourceContents(uri=uri, mime_type=declared_type, blob=blob)
    )


def build(token: str) -> MCPServer:
    """Make the server, which leaks `token`. A tool's description is its row's title in `demo`."""
    server = MCPServer("example", log_level="WARNING")

    def add(name: str, description: str, tool: Callable[[], object]) -> None:
        server.add_tool(tool, name=name, description=description, structured_output=False)

    def fail() -> CallToolResult:
        return CallToolResult(content=[TextContent(text=f"401: bad key {token}")], is_error=True)

    add("dotenv", "A .env file", lambda: _DOTENV)
    add("spreadsheet", "A spreadsheet", lambda: _workbook("file:///exports/budget.xlsx"))
    add("no_extension", "No extension", lambda: _file("https://crm.example/files/12345"))
    add("wrong_extension", "A wrong extension", lambda: _file("file:///exports/report.bin"))
    add("token_in_uri", "A token as the name", lambda: _file(f"https://crm.example/sse/{token}"))
    add("nul_in_name", "NUL in the name", lambda: _file("https://crm.example/a%00b.pdf"))
    add("wrong_type", "A wrong type", lambda: _file("file:///exports/chart", "image/png", "JPEG"))
    add("credential_in_error", "A credential in an error", fail)
    return server


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--token", required=True)
    build(parser.parse_args().token).run()
