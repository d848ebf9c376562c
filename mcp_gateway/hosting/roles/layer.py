"""Holding one server to a caller's roles.

A server is closed to them, open for some tools, or wholly open. A closed one hears nothing, so its
child never starts. A method that is not named here needs the whole server.
"""

from mcp_gateway.config.resolved import Config
from mcp_gateway.core import messages
from mcp_gateway.core.call import Call, Caller, Channel, decline
from mcp_gateway.core.eras import GREETINGS, PROBE, Era
from mcp_gateway.core.errors import ToolDeniedError
from mcp_gateway.core.messages import LISTS, Json, field, objects, replaced, without
from mcp_gateway.hosting.roles.grant import Grant, ServerAccess
from mcp_gateway.hosting.roles.rate import count_call
from mcp_gateway.proxy.context import Connect, Context

_COUNTED = ("tools/call", "resources/read", "prompts/get")
_TASKS = ("tasks/get", "tasks/result", "tasks/update", "tasks/cancel")
_UPKEEP = ("ping", "logging/setLevel", "resources/unsubscribe")
_WITH_ANY_TOOL = ("tools/list", messages.LISTEN, *GREETINGS, *_TASKS, *_UPKEEP)


class Roles:
    """Each request is judged by the token that it came with, and the settings as they are now."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._side = side
        self._judge(context.gateway.config, context.client.caller)
        self._upstream = connect(context, Channel(self._on_notification, self._on_question))

    async def exchange(self, request: Json, call: Call) -> Json:
        method, access = request["method"], self._access_of(call.caller)
        if method == "tools/call":
            tool = field(request, "params").get("name")
            if not access.admits(tool):
                raise ToolDeniedError(f"Your roles do not allow the tool {tool}.")
        elif method == "tasks/list" and not access.has_every_tool:
            # Under the operator's login it shows everyone's tasks, and an id opens a task's result.
            return self._instead(request, call)
        elif not access.is_whole:
            if not (access.is_open and method in _WITH_ANY_TOOL):
                return self._instead(request, call)
            if method == messages.LISTEN:
                wanted = without(field(request, "params", "notifications"), "resourceSubscriptions")
                request = replaced(request, ("params", "notifications"), wanted)
        if self._limit is not None and method in _COUNTED:
            await count_call(self._context.gateway.counts, call.caller.name, self._limit)
        response = await self._upstream.exchange(request, call)
        result = field(response, "result")
        if method == "tools/list" and result:
            tools = [
                each for each in objects(result.get("tools")) if access.admits(each.get("name"))
            ]
            response = replaced(response, ("result", "tools"), tools)
        if result.get("cacheScope") == "public":  # The next person may not be allowed to see it.
            response = replaced(response, ("result", "cacheScope"), "private")
        return response

    async def notify(self, notification: Json) -> None:
        # A lax server would run a request that only lacks its id.
        if notification["method"].startswith("notifications/") and self._latest.is_open:
            await self._upstream.notify(notification)

    @property
    def _latest(self) -> ServerAccess:
        """By the caller's latest token, for what belongs to no request."""
        return self._access_of(self._context.client.caller)

    def _access_of(self, caller: Caller) -> ServerAccess:
        config = self._context.gateway.config
        if caller is not self._caller or config is not self._config:
            self._judge(config, caller)
        return self._access

    def _judge(self, config: Config, caller: Caller) -> None:
        self._config, self._caller = config, caller
        grant = Grant(config, caller)
        self._access = grant.on(self._context.server)
        self._limit = grant.calls_per_minute

    def _instead(self, request: Json, call: Call) -> Json:
        """What a server would answer that offers nothing."""
        method = request["method"]
        result: Json = {}
        capabilities = {"tools": {"listChanged": True}}
        if method in LISTS:
            result = {LISTS[method]: []}
        elif method == "initialize":
            result = {
                "protocolVersion": messages.agreed_version(request),
                "capabilities": capabilities,
                "serverInfo": messages.GATEWAY_INFO,
            }
        elif method == PROBE:
            result = {
                "supportedVersions": [messages.STATELESS_VERSION],
                "capabilities": capabilities,
            }
        elif method not in _UPKEEP:
            server = self._context.server.name
            raise ToolDeniedError(f"Your roles do not allow {method} here. That takes {server}/*.")
        if call.era is Era.STATELESS:
            result |= messages.UNCACHED
        return messages.result_response(request, result)

    async def _on_notification(self, notification: Json) -> None:
        access, is_of_resource = self._latest, notification["method"] == messages.RESOURCE_UPDATED
        if access.is_whole or (access.is_open and not is_of_resource):
            await self._side.notify(notification)

    async def _on_question(self, question: Json) -> Json:
        ask = self._side.ask if self._latest.is_open else decline
        return await ask(question)
