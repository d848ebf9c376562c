"""The conversation with an agent whose files are converted.

No tool is shown with an `outputSchema`. That lets a result go without `structuredContent`, which
some agents would send to the model in place of the converted file.
"""

from contextlib import suppress
from functools import partial

import anyio

from mcp_gateway.core import messages, shapes
from mcp_gateway.core.call import Call, Notify
from mcp_gateway.core.errors import GatewayError, InvalidParams, MethodNotFound
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import LISTS, Json, field, objects, replaced, without
from mcp_gateway.core.pages import list_all
from mcp_gateway.layers.context import Context
from mcp_gateway.layers.delivery import payloads, tool
from mcp_gateway.layers.delivery.agents import Agent
from mcp_gateway.layers.delivery.presenter import Presenter
from mcp_gateway.rules.files import blobs

_GREETINGS = ("initialize", "server/discover")
_OFFERED_LISTS = ("tools/list", "resources/list", "resources/templates/list")


class Converting:
    def __init__(self, upstream: Upstream, context: Context) -> None:
        self._upstream = upstream
        self._context = context
        self._tool_name: str | None = None

    async def exchange(self, request: Json, call: Call, agent: Agent) -> Json:
        method = request["method"]
        if method in _OFFERED_LISTS:
            return await self._list(request, call)
        name = field(request, "params").get("name") if method == "tools/call" else None
        if str(name).startswith(tool.NAME) and name == await self._own_name(call):
            return await self._call(request)
        call = call.through(partial(self.notify_agent, call.notify, agent))
        response = await self._upstream.exchange(request, call)
        if method in _GREETINGS and "result" in response:
            added: Json = {"tools": {}} | (
                {} if self._context.client.caller.is_local else {"resources": {}}
            )
            offered = added | field(response, "result", "capabilities")
            return replaced(response, ("result", "capabilities"), offered)
        return await self._convert(response, method, agent, call)

    async def notify_agent(self, notify: Notify, agent: Agent, notification: Json) -> None:
        # This may run in the link's reader, which cannot also wait for a list of tools.
        await notify(await self._convert(notification, None, agent, None))

    async def original(self, request: Json, uri: str) -> Json:
        document = self._context.client.files.at(uri).document
        if document.withheld:
            raise InvalidParams(document.withheld)
        file = document.file
        blob = await anyio.to_thread.run_sync(blobs.encode, file.data)
        named = {"mimeType": file.media_type, "blob": blob, "_meta": {"filename": file.name}}
        return _own_answer(request, {"contents": [{"uri": uri, **named}]})

    async def _convert(
        self, message: Json, answers: str | None, agent: Agent, call: Call | None
    ) -> Json:
        path = shapes.payload_path(message, answers)
        if path is None or not (payload := field(message, *path)):
            return message
        if payloads.has_files(payload):
            name = await self._own_name(call) if call else self._tool_name or tool.NAME
            converted = await payloads.convert(payload, agent, Presenter(self._context, name))
        else:
            converted = payloads.with_notes_in_sight(payload)
        return message if converted is payload else replaced(message, path, converted)

    async def _call(self, request: Json) -> Json:
        presenter = Presenter(self._context, request["params"]["name"])
        try:
            blocks = await presenter.more(*tool.parse(field(request, "params", "arguments")))
        except InvalidParams as error:
            # As a result it reaches the model, which can then mend its call.
            result = {"content": [messages.text_block(str(error))], "isError": True}
        else:
            result = payloads.with_masked_note({"content": blocks}, presenter)
        return messages.result_response(request, result)

    async def _list(self, request: Json, call: Call) -> Json:
        method = request["method"]
        try:
            response = await self._upstream.exchange(request, call)
        except MethodNotFound:
            response = None
        if response is None or messages.error_code(response) == messages.METHOD_NOT_FOUND:
            response = _own_answer(request, {LISTS[method]: []})
        if method != "tools/list" or "result" not in response:
            return response
        page = field(response, "result")
        tools = [without(each, "outputSchema") for each in objects(page.get("tools"))]
        # On the first page, because some agents read no other.
        if not field(request, "params").get("cursor"):
            self._tool_name = None if page.get("nextCursor") else _free_name(page)
            tools.append(tool.definition(await self._own_name(call)))
        return replaced(response, ("result", "tools"), tools)

    async def _own_name(self, call: Call) -> str:
        if self._tool_name is None:
            with suppress(GatewayError):  # The file at hand matters more than an unlikely clash.
                limits = self._context.settings.limits
                listing = await list_all(self._upstream.exchange, "tools/list", call, limits)
                self._tool_name = _free_name(listing)
        return self._tool_name or tool.NAME


def _free_name(listing: Json) -> str:
    return tool.free_name([each.get("name") for each in objects(listing.get("tools"))])


def _own_answer(request: Json, result: Json) -> Json:
    caching = messages.UNCACHED if messages.is_stateless(request) else {}
    return messages.result_response(request, {**result, **caching})
