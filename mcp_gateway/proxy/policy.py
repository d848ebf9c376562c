"""Which of one server's tools an agent may see and call, and how long its lists may be."""

import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import translate
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from mcp_gateway.config.pins import Pins, definition
from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.call import Call, Channel, Notify, SameLink
from mcp_gateway.core.eras import GREETINGS
from mcp_gateway.core.errors import ConfigError, GatewayError, LinkReplacedError, ToolDeniedError
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import LISTS, Json, field, objects, replaced
from mcp_gateway.core.pages import ReadSoFar, list_all, next_cursor
from mcp_gateway.engine.cleaning.cleaner import Cleaner
from mcp_gateway.engine.secrets.masks import untagged
from mcp_gateway.proxy.context import Connect, Context

_NOTHING = "(?!)"
_MAX_OPEN_LISTS = 64
# During one call. Each costs a new list.
_MAX_RESTARTS = 2


def is_allowed(server: Server, tool: str) -> bool:
    return admits(server.allow, server.deny, tool)


def admits(allow: tuple[str, ...] | None, deny: tuple[str, ...], tool: str) -> bool:
    # A server may take "Delete " for "delete", so a denial ignores what an allowance does not.
    if deny and _any_of(deny, str.casefold).match(tool.strip().casefold()):
        return False
    return allow is None or _any_of(allow, str).match(tool) is not None


@lru_cache(maxsize=1024)
def _any_of(globs: tuple[str, ...], fold: Callable[[str], str]) -> re.Pattern[str]:
    return re.compile("|".join(translate(fold(glob)) for glob in globs) or _NOTHING)


class Policy:
    """Applies the user's choices: `allow`, `deny`, the pins and the limits on lists."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        # The definitions that the server has shown since it last said that they had changed.
        self._shown: BoundedTable[str, Json] = BoundedTable(context.settings.limits.list_items)
        # A restarted server may have other definitions, and says nothing of it.
        self._shown_on = SameLink()
        # What came before each cursor.
        self._read_so_far: BoundedTable[int, ReadSoFar] = BoundedTable(_MAX_OPEN_LISTS)
        watched = Channel(partial(self._on_notification, side.notify), side.ask)
        self._upstream = connect(context, watched)

    async def exchange(self, request: Json, call: Call) -> Json:
        method = request["method"]
        if method == "tools/call":
            return await self._call_tool(request, call)
        response = await self._upstream.exchange(request, self._watched(call))
        if not isinstance(response.get("result"), dict):
            return response
        if method in LISTS:
            self._count_page(request, response["result"])
        if method == "tools/list":
            return self._offered(response)
        if method in GREETINGS:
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

    async def _call_tool(self, request: Json, call: Call) -> Json:
        name, server = field(request, "params").get("name"), self._context.server
        denier = self._denier(server, name)
        if denier is not None:
            raise ToolDeniedError(
                f"The tool {name} is not allowed (servers.{denier.name}.allow or deny)."
            )
        pins = self._pins(server)
        if pins is None:
            return await self._upstream.exchange(request, call)
        for _ in range(_MAX_RESTARTS):
            with suppress(LinkReplacedError):
                return await self._call_pinned(str(name), pins, request, call)
        return await self._call_pinned(str(name), pins, request, call)

    async def _call_pinned(self, name: str, pins: Pins, request: Json, call: Call) -> Json:
        pinned, checked_on = pins.tools.get(name), self._shown_on
        send = partial(self._send_on, checked_on)
        if checked_on.is_free:
            self._forget_definitions()
        if pinned is not None and self._shown.get(name) != pinned:
            listing = await list_all(send, "tools/list", call, self._context.settings.limits)
            self._offered({"result": listing})
        if pinned is None or self._shown.get(name) != pinned:
            raise ToolDeniedError(
                f"The tool {name} is new or has changed since it was pinned. "
                "The user can review and accept it with `mcp-gateway pin`."
            )
        return await send(request, self._watched(call))

    async def _send_on(self, link: SameLink, request: Json, call: Call) -> Json:
        try:
            return await self._upstream.exchange(request, replace(call, same_link=link))
        except LinkReplacedError:
            if link is self._shown_on:
                self._shown_on = SameLink()
            raise

    def _denier(self, server: Server, tool: object) -> Server | None:
        """The server whose `allow` or `deny` keeps the tool from the agent."""
        for each in self._context.gateway.config.bound_by(server):
            has_policy = each.allow is not None or each.deny
            if has_policy and not (isinstance(tool, str) and is_allowed(each, tool)):
                return each
        return None

    def _offered(self, response: Json) -> Json:
        server = self._context.server
        pins = self._pins(server)
        listed = objects(response["result"].get("tools"))
        tools = [tool for tool in listed if self._denier(server, tool.get("name")) is None]
        if pins is not None:
            tools = [tool for tool in tools if self._is_pinned(tool, pins)]
        elif len(tools) == len(listed):
            return response
        return replaced(response, ("result", "tools"), tools)

    def _is_pinned(self, tool: Json, pins: Pins) -> bool:
        shown = definition(self._as_shown("tools", [tool])[0])
        name = str(shown.get("name"))
        pinned = pins.tools.get(name)
        if pinned is not None and self._matches("tools", [pinned], [shown]):
            self._shown.put(name, pinned)
            return True
        if self._shown.get(name) != shown:
            self._warn(f"the tool {name}")
        self._shown.put(name, shown)
        return False

    def _as_shown(self, key: str, value: object) -> Any:
        """A result's field as it is pinned: as the agent sees it, but with no user's tags."""
        cleaner = Cleaner(self._context.rules)
        clean = cleaner.to_agent({"result": {key: value}}, {"method": "tools/list"})
        return messages.map_strings(clean["result"][key], untagged)

    def _matches(self, key: str, pinned: object, shown: object) -> bool:
        """Today's rules may mask or quote more of a text than those under which it was pinned."""
        return pinned == shown or self._as_shown(key, pinned) == shown

    def _forget_definitions(self) -> None:
        self._shown = BoundedTable(self._context.settings.limits.list_items)

    def _with_pinned_instructions(self, response: Json) -> Json:
        pins, result = self._pins(self._context.server), response["result"]
        if pins is None or not result.get("instructions"):
            return response
        shown = self._as_shown("instructions", result["instructions"])
        if self._matches("instructions", pins.instructions, shown):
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

    def _watched(self, call: Call) -> Call:
        """News of a change comes on a subscription, or over HTTP on the stream of any call."""
        return call.through(partial(self._on_notification, call.notify))

    async def _on_notification(self, notify: Notify, notification: Json) -> None:
        if notification["method"] == messages.LIST_CHANGED["tools"]:
            self._forget_definitions()
        await notify(notification)
