"""Mcp-Param-* headers, in which a stateless HTTP call repeats the arguments that its schema marks.

An agent's are checked against its arguments, and a server's are made from the arguments as sent.
The rules themselves are the SDK's, imported only once a schema has such a mark.
"""

from contextlib import suppress
from dataclasses import replace

from mcp_gateway.config.schema import Limits
from mcp_gateway.core import messages
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Channel, Upstream
from mcp_gateway.core.messages import Json, field, is_stateless, objects
from mcp_gateway.core.pages import list_all


class _SchemaWatcher:
    """Passes everything on, and keeps the marked schemas of the tools that are listed."""

    def __init__(self, upstream: Upstream, limits: Limits) -> None:
        self._upstream = upstream
        self._limits = limits
        self._marked: dict[str, Json] = {}
        self._has_listed = False

    async def notify(self, notification: Json) -> None:
        await self._upstream.notify(notification)

    async def exchange(self, request: Json, channel: Channel) -> Json:
        if request["method"] == "tools/call" and is_stateless(request):
            return await self._call(request, channel)
        response = await self._upstream.exchange(request, channel)
        if request["method"] == "tools/list" and is_stateless(request):
            self._learn(field(response, "result"))
        return response

    async def _call(self, request: Json, channel: Channel) -> Json:
        raise NotImplementedError

    def _schema(self, request: Json) -> Json | None:
        return self._marked.get(str(field(request, "params").get("name")))

    async def _relist(self, like: Json) -> None:
        self._has_listed = True
        with suppress(GatewayError):  # The call itself will say what is wrong.
            self._learn(await list_all(self._upstream, "tools/list", like, self._limits))

    def _learn(self, page: Json) -> None:
        for tool in objects(page.get("tools")):
            self._marked.pop(name := str(tool.get("name")), None)
            is_marked = b'"x-mcp-header"' in encode(schema := field(tool, "inputSchema"))
            if is_marked and len(self._marked) < self._limits.list_items:
                self._marked[name] = schema


class CheckParams(_SchemaWatcher):
    """Refuses a call whose headers and arguments disagree."""

    async def _call(self, request: Json, channel: Channel) -> Json:
        if not self._has_listed or self._mismatch(request, channel):
            await self._relist(request)
        if problem := self._mismatch(request, channel):
            return messages.error_response(request["id"], messages.HEADER_MISMATCH, problem)
        return await self._upstream.exchange(request, channel)

    def _mismatch(self, request: Json, channel: Channel) -> str | None:
        if (schema := self._schema(request)) is None:
            return None
        from mcp.shared.inbound import validate_mcp_param_headers

        arguments = field(request, "params", "arguments")
        rejection = validate_mcp_param_headers(schema, arguments, channel.headers)
        return rejection.message if rejection else None


class MirrorParams(_SchemaWatcher):
    """Gives a call the headers that its server expects."""

    async def _call(self, request: Json, channel: Channel) -> Json:
        first = self._mirrored(request, channel)
        response = await self._upstream.exchange(request, first)
        if messages.error_code(response) != messages.HEADER_MISMATCH:
            return response
        # The server refused it before running it, and the schema was unknown or has changed.
        await self._relist(request)
        second = self._mirrored(request, channel)
        if second.headers == first.headers:
            return response
        return await self._upstream.exchange(request, second)

    def _mirrored(self, request: Json, channel: Channel) -> Channel:
        if (schema := self._schema(request)) is None:
            return channel
        from mcp.shared import inbound

        if inbound.find_invalid_x_mcp_header(schema):
            return channel
        arguments = field(request, "params", "arguments")
        made = inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), arguments)
        headers = {**channel.headers, **{name.lower(): value for name, value in made.items()}}
        return replace(channel, headers=headers)
