"""Serves the example tools. Run it with `python -m mcp_gateway.demo.server --token VALUE`."""

import argparse
import base64
import io

from mcp.server.mcpserver import MCPServer
from mcp.types import BlobResourceContents, CallToolResult, EmbeddedResource, TextContent
from openpyxl import Workbook
from PIL import Image, ImageDraw

_DOTENV = "DB_HOST=db.internal\nDB_PASSWORD=fake-Xq7vL2m9Rt"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _file(uri: str, declared_type: str, real_format: str) -> EmbeddedResource:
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
    """Make the server, which leaks `token`. Each tool's docstring is its row's title in `demo`."""
    server = MCPServer("example", log_level="WARNING")
    tool = server.tool(structured_output=False)

    @tool
    def dotenv() -> str:
        """A .env file"""
        return _DOTENV

    @tool
    def spreadsheet() -> EmbeddedResource:
        """A spreadsheet"""
        return _workbook("file:///exports/budget.xlsx")

    @tool
    def no_extension() -> EmbeddedResource:
        """No extension"""
        return _file("https://crm.example/files/12345", "application/pdf", "PDF")

    @tool
    def wrong_extension() -> EmbeddedResource:
        """A wrong extension"""
        return _file("file:///exports/report.bin", "application/pdf", "PDF")

    @tool
    def token_in_uri() -> EmbeddedResource:
        """A token as the name"""
        return _file(f"https://crm.example/sse/{token}", "application/pdf", "PDF")

    @tool
    def nul_in_name() -> EmbeddedResource:
        """NUL in the name"""
        return _file("https://crm.example/a%00b.pdf", "application/pdf", "PDF")

    @tool
    def wrong_type() -> EmbeddedResource:
        """A wrong type"""
        return _file("file:///exports/chart", "image/png", "JPEG")

    @tool
    def credential_in_error() -> CallToolResult:
        """A credential in an error"""
        return CallToolResult(content=[TextContent(text=f"401: bad key {token}")], is_error=True)

    return server


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--token", required=True)
    build(parser.parse_args().token).run()
