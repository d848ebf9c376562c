"""Mcp-Param-* headers, in which a stateless HTTP call repeats the arguments that its schema marks.

An agent's are checked against its arguments, and a server's are made from the arguments as sent.
The rules themselves are the SDK's, imported only once a schema has such a mark.
"""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.codec import encode
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import Json, field, objects
from mcp_gateway.core.pages import list_all


class _SchemaWatcher:
    """Passes every request on, and keeps the marked schemas of the tools that are listed."""

    def __init__(self, send: Exchange, limits: Limits) -> None:
        self._send = send
        self._limits = limits
        self._marked: dict[str, Json] = {}
        self._has_listed = False

    async def exchange(self, request: Json, call: Call) -> Json:
        if call.era is Era.HANDSHAKE:
            return await self._send(request, call)
        if request["method"] == "tools/call":
            return await self._call_tool(request, call)
        response = await self._send(request, call)
        if request["method"] == "tools/list":
            self._learn(field(response, "result"))
        return response

    async def _call_tool(self, request: Json, call: Call) -> Json:
        raise NotImplementedError

    def _schema(self, request: Json) -> Json | None:
        return self._marked.get(str(field(request, "params").get("name")))

    async def _relist(self, call: Call) -> None:
        self._has_listed = True
        with suppress(GatewayError):  # The call itself will say what is wrong.
            self._learn(await list_all(self._send, "tools/list", call, self._limits))

    def _learn(self, page: Json) -> None:
        for tool in objects(page.get("tools")):
            name, schema = str(tool.get("name")), field(tool, "inputSchema")
            self._marked.pop(name, None)
            if b'"x-mcp-header"' in encode(schema) and len(self._marked) < self._limits.list_items:
                self._marked[name] = schema


class CheckParams(_SchemaWatcher):
    """Refuses a call whose headers and arguments disagree."""

    async def _call_tool(self, request: Json, call: Call) -> Json:
        if not self._has_listed or self._mismatch(request, call.headers):
            await self._relist(call)
        problem = self._mismatch(request, call.headers)
        if problem:
            return messages.error_response(request["id"], messages.HEADER_MISMATCH, problem)
        return await self._send(request, call)

    def _mismatch(self, request: Json, headers: Mapping[str, str]) -> str | None:
        schema = self._schema(request)
        if schema is None:
            return None
        from mcp.shared.inbound import validate_mcp_param_headers

        arguments = field(request, "params", "arguments")
        rejection = validate_mcp_param_headers(schema, arguments, headers)
        return rejection.message if rejection else None


class MirrorParams(_SchemaWatcher):
    """Gives a call the headers that its server expects."""

    async def _call_tool(self, request: Json, call: Call) -> Json:
        first = self._mirrored(request, call)
        response = await self._send(request, first)
        if messages.error_code(response) != messages.HEADER_MISMATCH:
            return response
        # The server refused it before running it, and the schema was unknown or has changed.
        await self._relist(call)
        second = self._mirrored(request, call)
        if second.headers == first.headers:
            return response
        return await self._send(request, second)

    def _mirrored(self, request: Json, call: Call) -> Call:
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
