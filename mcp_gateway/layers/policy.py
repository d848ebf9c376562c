"""Which of one server's tools an agent may see and call, and how long its lists may be."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Limits
from mcp_gateway.core import messages
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import ConfigError, GatewayError, Withheld
from mcp_gateway.core.exchange import Channel, Connect
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import LISTS, Json, field, objects, replaced
from mcp_gateway.core.pages import check_length, list_all
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.state.pins import LockFile, Pins, definition

_MAX_OPEN_LISTS = 64


def is_allowed(server: Server, tool: str) -> bool:
    def matches(patterns: tuple[str, ...], name: str, fold: Callable[[str], str] = str) -> bool:
        return any(fnmatchcase(fold(name), fold(pattern)) for pattern in patterns)

    # A server may take "Delete " for "delete", so a denial ignores what an allowance does not.
    if matches(server.deny, tool.strip(), str.casefold):
        return False
    return server.allow is None or matches(server.allow, tool)


class Policy:
    def __init__(
        self,
        side: Channel,
        connect: Connect,
        server: Server,
        limits: Limits,
        lock: LockFile | None,
        cleaner: Cleaner,
    ) -> None:
        """`cleaner` puts a definition in the form in which it was pinned."""
        self._server = server
        self._limits = limits
        self._lock = lock
        self._cleaner = cleaner
        # The definitions that the server has shown since it last said that they had changed.
        self._shown: BoundedTable[str, Json] = BoundedTable(limits.list_items)
        # The pages and items that came before each cursor.
        self._read_so_far: BoundedTable[int, tuple[int, int]] = BoundedTable(_MAX_OPEN_LISTS)
        self._upstream = connect(self._watched(side))

    async def exchange(self, request: Json, channel: Channel) -> Json:
        method = request["method"]
        if method == "tools/call":
            await self._check_call(request)
        elif method == messages.LISTEN:
            channel = self._watched(channel)
        response = await self._upstream.exchange(request, channel)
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

    def _pins(self) -> Pins | None:
        try:
            servers = self._lock.read() if self._lock else None
        except ConfigError as error:
            raise GatewayError(str(error)) from None
        return None if servers is None else servers.get(self._server.name, Pins())

    async def _check_call(self, request: Json) -> None:
        name, server = field(request, "params").get("name"), self._server
        has_policy = server.allow is not None or server.deny
        if has_policy and not (isinstance(name, str) and is_allowed(server, name)):
            raise Withheld(f"The tool {name} is not allowed (servers.{server.name}.allow or deny).")
        if (pins := self._pins()) is None:
            return
        pinned = pins.tools.get(name := str(name))
        if pinned is not None and self._shown.get(name) != pinned:
            self._offered(
                {"result": await list_all(self._upstream, "tools/list", request, self._limits)}
            )
        if pinned is None or self._shown.get(name) != pinned:
            raise Withheld(
                f"The tool {name} is new or has changed since it was pinned. "
                "The user can review and accept it with `mcp-gateway pin`."
            )

    def _offered(self, response: Json) -> Json:
        pins, server = self._pins(), self._server
        if pins is None and server.allow is None and not server.deny:
            return response
        tools = objects(response["result"].get("tools"))
        tools = [tool for tool in tools if is_allowed(server, str(tool.get("name")))]
        if pins is not None:
            tools = [tool for tool in tools if self._is_pinned(tool, pins)]
        return replaced(response, ("result", "tools"), tools)

    def _is_pinned(self, tool: Json, pins: Pins) -> bool:
        page = self._cleaner.to_agent({"result": {"tools": [tool]}}, {"method": "tools/list"})
        shown = definition(page["result"]["tools"][0])
        name = str(shown.get("name"))
        is_pinned = pins.tools.get(name) == shown
        if not is_pinned and self._shown.get(name) != shown:
            self._warn(f"the tool {name}")
        self._shown.put(name, shown)
        return is_pinned

    def _with_pinned_instructions(self, response: Json) -> Json:
        pins, result = self._pins(), response["result"]
        if pins is None or not result.get("instructions"):
            return response
        shown = self._cleaner.to_agent({"result": {"instructions": result["instructions"]}})
        if shown["result"]["instructions"] == pins.instructions:
            return response
        self._warn("its instructions")
        return {**response, "result": messages.without(result, "instructions")}

    def _warn(self, what: str) -> None:
        log.warning(
            "[%s] withheld %s: new or changed. Run `mcp-gateway pin`.", self._server.name, what
        )

    def _count_page(self, request: Json, page: Json) -> None:
        method = request["method"]
        earlier = self._read_so_far.get(hash((method, str(field(request, "params").get("cursor")))))
        pages, items = earlier or (0, 0)
        pages, items = pages + 1, items + len(objects(page.get(LISTS[method])))
        has_more = page.get("nextCursor") not in (None, "")
        check_length(method, pages + has_more, items, self._limits)
        if has_more:
            self._read_so_far.put(hash((method, str(page["nextCursor"]))), (pages, items))

    def _watched(self, channel: Channel) -> Channel:
        return channel.through(partial(self._on_notification, channel))

    async def _on_notification(self, channel: Channel, notification: Json) -> None:
        if notification["method"] == messages.LIST_CHANGED["tools"]:
            self._shown = BoundedTable(self._limits.list_items)
        await channel.notify(notification)
