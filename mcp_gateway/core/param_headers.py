"""Checks and makes the Mcp-Param-* headers, in which a stateless HTTP call repeats some arguments.

A tool's schema says which, with `x-mcp-header`. An agent's headers are checked against its
arguments, and a server's are made from the arguments as sent. The rules themselves are the SDK's,
imported only once a schema has that keyword.
"""

from contextlib import suppress

from msgspec.structs import replace

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.codec import encode
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import Json, field
from mcp_gateway.core.tool_index import ToolIndex


def _header_schema(tool: Json) -> tuple[str, Json | None]:
    """Return a tool's name, and its schema if that asks for headers."""
    schema = field(tool, "inputSchema")
    return str(tool.get("name")), schema if b'"x-mcp-header"' in encode(schema) else None


class _SchemaWatcher:
    """Passes every request on, and indexes the schemas that ask for headers."""

    def __init__(self, send: Exchange, limits: Limits) -> None:
        self._send = send
        self._limits = limits
        self._schemas: ToolIndex[Json | None] = ToolIndex(limits)
        self._has_tried_to_load = False

    async def exchange(self, request: Json, call: Call) -> Json:
        if call.era is Era.HANDSHAKE:
            return await self._send(request, call)
        if request["method"] == "tools/call":
            return await self._call_tool(request, call)
        response = await self._send(request, call)
        if request["method"] == "tools/list":
            self._schemas.record(field(response, "result"), _header_schema, request)
        return response

    async def _call_tool(self, request: Json, call: Call) -> Json:
        raise NotImplementedError

    def _schema(self, request: Json) -> Json | None:
        return self._schemas.get(str(field(request, "params").get("name")))

    async def _load(self, call: Call) -> None:
        self._has_tried_to_load = True
        with suppress(GatewayError):  # The call itself will say what is wrong.
            await self._schemas.load(self._send, call, self._limits, _header_schema)


class ParamHeaderCheck(_SchemaWatcher):
    """Refuses a call whose headers and arguments disagree."""

    async def _call_tool(self, request: Json, call: Call) -> Json:
        if not self._has_tried_to_load or self._find_mismatch(request, call):
            await self._load(call)
            if problem := self._find_mismatch(request, call):
                return messages.error_response(request["id"], messages.HEADER_MISMATCH, problem)
        return await self._send(request, call)

    def _find_mismatch(self, request: Json, call: Call) -> str | None:
        schema = self._schema(request)
        if schema is None:
            return None
        from mcp.shared.inbound import validate_mcp_param_headers

        arguments = field(request, "params", "arguments")
        rejection = validate_mcp_param_headers(schema, arguments, call.headers)
        return rejection.message if rejection else None


class ParamHeaderMirror(_SchemaWatcher):
    """Gives a call the headers that its server expects."""

    async def _call_tool(self, request: Json, call: Call) -> Json:
        first = self._with_headers(request, call)
        response = await self._send(request, first)
        if messages.error_code(response) != messages.HEADER_MISMATCH:
            return response
        # The server refused it before running it, and the schema was unknown or has changed.
        await self._load(call)
        second = self._with_headers(request, call)
        return response if second.headers == first.headers else await self._send(request, second)

    def _with_headers(self, request: Json, call: Call) -> Call:
        schema = self._schema(request)
        if schema is None:
            return call
        from mcp.shared import inbound

        if inbound.find_invalid_x_mcp_header(schema):
            return call
        arguments = field(request, "params", "arguments")
        made = inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), arguments)
        headers = {**call.headers, **{name.lower(): value for name, value in made.items()}}
        return replace(call, headers=headers)
