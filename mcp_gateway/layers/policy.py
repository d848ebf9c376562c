"""Which of one server's tools an agent may see and call, and how long its lists may be."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.call import Call, Channel, Notify
from mcp_gateway.core.errors import ConfigError, GatewayError, Withheld
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import LISTS, Json, field, objects, replaced
from mcp_gateway.core.pages import ReadSoFar, list_all, next_cursor
from mcp_gateway.layers.context import Connect, Context
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.state.pins import Pins, definition

_MAX_OPEN_LISTS = 64


def is_allowed(server: Server, tool: str) -> bool:
    def matches(patterns: tuple[str, ...], name: str, fold: Callable[[str], str] = str) -> bool:
        return any(fnmatchcase(fold(name), fold(pattern)) for pattern in patterns)

    # A server may take "Delete " for "delete", so a denial ignores what an allowance does not.
    if matches(server.deny, tool.strip(), str.casefold):
        return False
    return server.allow is None or matches(server.allow, tool)


class Policy:
    """Applies the user's choices: `allow`, `deny`, the pins and the limits on lists."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        # The definitions that the server has shown since it last said that they had changed.
        self._shown: BoundedTable[str, Json] = BoundedTable(context.settings.limits.list_items)
        # What came before each cursor.
        self._read_so_far: BoundedTable[int, ReadSoFar] = BoundedTable(_MAX_OPEN_LISTS)
        watched = Channel(partial(self._on_notification, side.notify), side.ask)
        self._upstream = connect(context, watched)

    async def exchange(self, request: Json, call: Call) -> Json:
        method = request["method"]
        if method == "tools/call":
            await self._check_call(request, call)
            return await self._upstream.exchange(request, call)
        if method == messages.LISTEN:
            call = call.through(partial(self._on_notification, call.notify))
        response = await self._upstream.exchange(request, call)
        if not isinstance(response.get("result"), dict):
            return response
        if method in LISTS:
            self._count_page(request, response["result"])
        if method == "tools/list":
            return self._offered(response)
        if method in ("initialize", "server/discover"):
            return self._with_pinned_instructions(response)
        return response

    async def notify(self, notification: Json) -> None:
        if notification["method"] != "tools/call":  # With no id, a lax server would still run it.
            await self._upstream.notify(notification)

    def _pins(self, server: Server) -> Pins | None:
        lock = self._context.gateway.lock
        if lock is None or server.is_inline:
            return None
        try:
            servers = lock.read()
        except ConfigError as error:
            raise GatewayError(str(error)) from None
        return None if servers is None else servers.get(server.name, Pins())

    async def _check_call(self, request: Json, call: Call) -> None:
        name, server = field(request, "params").get("name"), self._context.server
        has_policy = server.allow is not None or server.deny
        if has_policy and not (isinstance(name, str) and is_allowed(server, name)):
            raise Withheld(f"The tool {name} is not allowed (servers.{server.name}.allow or deny).")
        pins = self._pins(server)
        if pins is None:
            return
        name = str(name)
        pinned = pins.tools.get(name)
        if pinned is not None and self._shown.get(name) != pinned:
            limits = self._context.settings.limits
            listing = await list_all(self._upstream.exchange, "tools/list", call, limits)
            self._offered({"result": listing})
        if pinned is None or self._shown.get(name) != pinned:
            raise Withheld(
                f"The tool {name} is new or has changed since it was pinned. "
                "The user can review and accept it with `mcp-gateway pin`."
            )

    def _offered(self, response: Json) -> Json:
        server = self._context.server
        pins = self._pins(server)
        if pins is None and server.allow is None and not server.deny:
            return response
        tools = objects(response["result"].get("tools"))
        tools = [tool for tool in tools if is_allowed(server, str(tool.get("name")))]
        if pins is not None:
            tools = [tool for tool in tools if self._is_pinned(tool, pins)]
        return replaced(response, ("result", "tools"), tools)

    def _is_pinned(self, tool: Json, pins: Pins) -> bool:
        cleaner = Cleaner(self._context.rules)  # A definition is pinned as the agent sees it.
        page = cleaner.to_agent({"result": {"tools": [tool]}}, {"method": "tools/list"})
        shown = definition(page["result"]["tools"][0])
        name = str(shown.get("name"))
        is_pinned = pins.tools.get(name) == shown
        if not is_pinned and self._shown.get(name) != shown:
            self._warn(f"the tool {name}")
        self._shown.put(name, shown)
        return is_pinned

    def _with_pinned_instructions(self, response: Json) -> Json:
        pins, result = self._pins(self._context.server), response["result"]
        if pins is None or not result.get("instructions"):
            return response
        cleaner = Cleaner(self._context.rules)
        shown = cleaner.to_agent({"result": {"instructions": result["instructions"]}})
        if shown["result"]["instructions"] == pins.instructions:
            return response
        self._warn("its instructions")
        return {**response, "result": messages.without(result, "instructions")}

    def _warn(self, what: str) -> None:
        server = self._context.server.name
        log.warning("[%s] withheld %s: new or changed. Run `mcp-gateway pin`.", server, what)

    def _count_page(self, request: Json, page: Json) -> None:
        method, cursor = request["method"], field(request, "params").get("cursor")
        earlier = self._read_so_far.get(hash((method, str(cursor)))) or ReadSoFar(method)
        read = earlier.plus(page, self._context.settings.limits)
        if next_cursor(page) is not None:
            self._read_so_far.put(hash((method, str(page["nextCursor"]))), read)

    async def _on_notification(self, notify: Notify, notification: Json) -> None:
        if notification["method"] == messages.LIST_CHANGED["tools"]:
            self._shown = BoundedTable(self._context.settings.limits.list_items)
        await notify(notification)
