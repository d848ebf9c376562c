"""The conversation with an agent whose files are converted."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from mcp_gateway.core import apps, messages, shapes
from mcp_gateway.core.call import Call, Notify
from mcp_gateway.core.eras import GREETINGS
from mcp_gateway.core.errors import MethodNotFoundError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import LISTS, Json, as_id, field, replaced, request_meta
from mcp_gateway.engine.profiles import AgentProfile
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.delivery import plain, stand_ins, tool
from mcp_gateway.proxy.delivery.progress import Progress
from mcp_gateway.proxy.delivery.tools import Tools

if TYPE_CHECKING:
    from mcp_gateway.proxy.delivery.file_work import FileWork

_OFFERED_LISTS = ("tools/list", "resources/list", "resources/templates/list")
_WITH_ARGUMENTS = ("tools/call", "prompts/get")
_WITH_BLOCKS = ("prompts/get", "resources/read")


class Converting:
    """Offers the gateway's own tool, and passes each call that is not plain to `files`."""

    def __init__(self, upstream: Upstream, context: Context) -> None:
        self._upstream = upstream
        self._context = context
        self._tools = Tools(upstream.exchange, context)
        # Whether the agent said in its handshake that it shows the pages of MCP Apps.
        self._shows_apps = False

    @cached_property
    def files(self) -> FileWork:
        from mcp_gateway.proxy.delivery.file_work import FileWork

        return FileWork(self._upstream, self._context, self._tools)

    async def exchange(self, request: Json, call: Call, agent: AgentProfile) -> Json:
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
                return await self.files.read(request, self.files.recipient(agent, call, progress))
            sent = await self._tools.in_servers_terms(request, call, agent)
            sent = stand_ins.undone(sent, self._context.client.nuls)
        if method in _WITH_ARGUMENTS and plain.has_marks(sent):
            sent = await self.files.with_files(sent, self.files.recipient(agent, call, progress))
        response = await self._upstream.exchange(sent, call)
        path = shapes.payload_path(response, method)
        if path is None or self._is_plain(field(response, *path), method, agent):
            return response
        await self._tools.know(call, agent)
        special = self._tools.special(request) if method == "tools/call" else None
        if method == "tools/call" and self._tools.is_from_a_page(request, call):
            return response
        is_for_an_app = bool(special and special.has_page) and self._shows_pages(call, agent)
        recipient = self.files.recipient(agent, call, progress)
        return await self.files.reshaped(response, path, recipient, is_for_an_app=is_for_an_app)

    async def notify_agent(self, notify: Notify, agent: AgentProfile, notification: Json) -> None:
        # This may run in the link's reader, which cannot also wait for a list of tools.
        path = shapes.payload_path(notification)
        if path and not self._is_plain(field(notification, *path), None, agent):
            call = Call(self._context.client.caller)
            # Behind the hub, a task's id starts with its server's name.
            call.report.server = str(notification["params"].get("taskId")).partition(":")[0]
            # What the guard masked in it is not known here, so any placeholder counts as a mask.
            call.report.redactions["unknown"] = 1
            recipient = self.files.recipient(agent, call)
            notification = await self.files.reshaped(notification, path, recipient)
        await notify(notification)

    def _is_plain(self, payload: Json, method: str | None, agent: AgentProfile) -> bool:
        if method in _WITH_BLOCKS and ("messages" in payload or "contents" in payload):
            return False
        return plain.is_plain(payload, agent, plain.text_limit(self._context.settings.files, agent))

    def _shows_pages(self, call: Call, agent: AgentProfile) -> bool:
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

    async def _list(self, request: Json, call: Call, agent: AgentProfile) -> Json:
        method = request["method"]
        try:
            response = await self._upstream.exchange(request, call)
        except MethodNotFoundError:
            response = None
        if response is None or messages.error_code(response) == messages.METHOD_NOT_FOUND:
            response = messages.own_answer(request, {LISTS[method]: []})
        if method != "tools/list" or "result" not in response:
            return response
        page = await self._tools.shown(field(response, "result"), request, call, agent)
        return {**response, "result": page}

    async def _is_for_the_added_tool(self, request: Json, call: Call, agent: AgentProfile) -> bool:
        name = field(request, "params").get("name")
        if not (isinstance(name, str) and name.startswith(tool.NAME)):
            return False
        await self._tools.know(call, agent)
        return name == self._tools.added_name
