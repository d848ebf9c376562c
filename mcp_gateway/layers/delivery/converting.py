"""The conversation with an agent whose files are converted."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import anyio

from mcp_gateway.core import apps, messages, shapes
from mcp_gateway.core.call import Call, Notify
from mcp_gateway.core.eras import GREETINGS
from mcp_gateway.core.errors import GatewayError, InvalidParams, MethodNotFound, Refused
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import LISTS, Json, as_id, field, replaced, request_meta
from mcp_gateway.layers.agents import ANY_AGENT, Agent
from mcp_gateway.layers.context import Context
from mcp_gateway.layers.delivery import payloads, reading, sending, tool
from mcp_gateway.layers.delivery.presenter import contents_of
from mcp_gateway.layers.delivery.recipient import Progress, Recipient, text_limit
from mcp_gateway.layers.delivery.shelf import Shelf
from mcp_gateway.layers.delivery.tools import Tools
from mcp_gateway.layers.records import record
from mcp_gateway.state.files import OWN_SERVER, id_in

_OFFERED_LISTS = ("tools/list", "resources/list", "resources/templates/list")
_WITH_ARGUMENTS = ("tools/call", "prompts/get")
_WITH_BLOCKS = ("prompts/get", "resources/read")


class Converting:
    """Answers what concerns the gateway's own files, and reshapes what the servers answer."""

    def __init__(self, upstream: Upstream, context: Context) -> None:
        self._upstream = upstream
        self._context = context
        self._tools = Tools(upstream.exchange, context)
        # Whether the agent said in its handshake that it shows the pages of MCP Apps.
        self._shows_apps = False

    async def exchange(self, request: Json, call: Call, agent: Agent) -> Json:
        method = request["method"]
        if method in _OFFERED_LISTS:
            return await self._list(request, call, agent)
        if method in GREETINGS:
            return await self._greet(request, call)
        progress, notify = None, call.notify
        token = as_id(request_meta(request).get("progressToken"))
        if token is not None:
            progress = Progress(token, notify)
            notify = progress.relay
        call = call.through(partial(self.notify_agent, notify, agent))
        sent = request
        if method == "tools/call":
            if await self._is_for_the_added_tool(request, call, agent):
                return await self._read(request, self._recipient(agent, call, progress))
            sent = await self._tools.in_servers_terms(request, call, agent)
        if method in _WITH_ARGUMENTS and sending.has_marks(sent):
            sent = await self._with_files(sent, self._recipient(agent, call, progress))
        response = await self._upstream.exchange(sent, call)
        path = shapes.payload_path(response, method)
        if path is None or self._is_plain(field(response, *path), method, agent):
            return response
        await self._tools.know(call, agent)
        special = self._tools.special(request) if method == "tools/call" else None
        if method == "tools/call" and self._tools.is_from_a_page(request, call):
            return response
        is_for_an_app = bool(special and special.has_page) and self._shows_pages(call, agent)
        recipient = self._recipient(agent, call, progress)
        recipient.arguments = field(sent, "params", "arguments")
        new = await payloads.reshaped(
            field(response, *path), recipient, is_for_an_app=is_for_an_app
        )
        return replaced(response, path, new)

    async def notify_agent(self, notify: Notify, agent: Agent, notification: Json) -> None:
        # This may run in the link's reader, which cannot also wait for a list of tools.
        path = shapes.payload_path(notification)
        if path and not self._is_plain(field(notification, *path), None, agent):
            call = Call(self._context.client.caller)
            # Behind the hub, a task's id starts with its server's name.
            call.report.server = str(notification["params"].get("taskId")).partition(":")[0]
            # What the guard masked in it is not known here, so any placeholder counts as a mask.
            call.report.redactions["unknown"] = 1
            new = await payloads.reshaped(field(notification, *path), self._recipient(agent, call))
            notification = replaced(notification, path, new)
        await notify(notification)

    async def original(self, request: Json, uri: str, call: Call, agent: Agent | None) -> Json:
        with self._recorded(request, call):
            stored = await Shelf(self._recipient(agent or ANY_AGENT, call)).find(id_in(uri))
            if stored.document.withheld:
                raise InvalidParams(stored.document.withheld)
            contents = await anyio.to_thread.run_sync(contents_of, stored)
        return _own_answer(request, {"contents": [{**contents, "uri": uri}]})

    def _recipient(self, agent: Agent, call: Call, progress: Progress | None = None) -> Recipient:
        return Recipient(self._context, agent, call, self._tools.added_name, progress)

    def _is_plain(self, payload: Json, method: str | None, agent: Agent) -> bool:
        if method in _WITH_BLOCKS and ("messages" in payload or "contents" in payload):
            return False
        return payloads.is_plain(payload, agent, text_limit(self._context.settings.files, agent))

    def _shows_pages(self, call: Call, agent: Agent) -> bool:
        """Keeping a page's data costs nothing where the model does not get it in place of text."""
        is_declared = apps.is_declared(field(call.envelope, messages.CLIENT_CAPABILITIES))
        return self._shows_apps or is_declared or not agent.prefers_structured

    async def _greet(self, request: Json, call: Call) -> Json:
        self._shows_apps = apps.is_declared(field(request, "params", "capabilities"))
        response = await self._upstream.exchange(request, call)
        if "result" not in response:
            return response
        added: Json = {"tools": {}}
        if not self._context.client.caller.is_local:
            added["resources"] = {}
        offered = added | field(response, "result", "capabilities")
        return replaced(response, ("result", "capabilities"), offered)

    async def _list(self, request: Json, call: Call, agent: Agent) -> Json:
        method = request["method"]
        try:
            response = await self._upstream.exchange(request, call)
        except MethodNotFound:
            response = None
        if response is None or messages.error_code(response) == messages.METHOD_NOT_FOUND:
            response = _own_answer(request, {LISTS[method]: []})
        if method != "tools/list" or "result" not in response:
            return response
        page = await self._tools.shown(field(response, "result"), request, call, agent)
        return {**response, "result": page}

    async def _is_for_the_added_tool(self, request: Json, call: Call, agent: Agent) -> bool:
        name = field(request, "params").get("name")
        if not (isinstance(name, str) and name.startswith(tool.NAME)):
            return False
        await self._tools.know(call, agent)
        return name == self._tools.added_name

    async def _read(self, request: Json, recipient: Recipient) -> Json:
        arguments = field(request, "params", "arguments")
        try:
            with self._recorded(request, recipient.call.aside(), if_invalid="tool_error"):
                result = await reading.answer(arguments, self._upstream.exchange, recipient)
        except InvalidParams as error:
            # As a result it reaches the model, which can then mend its call.
            text = self._context.redactor.text(str(error))
            result = {"content": [messages.text_block(text)], "isError": True}
        return messages.result_response(request, result)

    async def _with_files(self, request: Json, recipient: Recipient) -> Json:
        began = time.perf_counter()
        try:
            return await sending.with_files(request, recipient)
        except Refused as error:
            record(self._context, request, recipient.call, began, error.outcome, OWN_SERVER)
            raise

    @contextmanager
    def _recorded(self, request: Json, call: Call, if_invalid: str = "refused") -> Iterator[None]:
        began, outcome = time.perf_counter(), "cancelled"
        try:
            yield
            outcome = "ok"
        except InvalidParams:
            outcome = if_invalid
            raise
        except Exception as error:
            outcome = error.outcome if isinstance(error, GatewayError) else GatewayError.outcome
            raise
        finally:
            record(self._context, request, call, began, outcome, OWN_SERVER)


def _own_answer(request: Json, result: Json) -> Json:
    caching = messages.UNCACHED if messages.is_stateless(request) else {}
    return messages.result_response(request, {**result, **caching})
