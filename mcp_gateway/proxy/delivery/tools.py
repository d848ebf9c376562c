"""The list of tools as an agent is shown it, and the way back from that to the servers' own.

No tool is shown with an `outputSchema`. That lets a result go without `structuredContent`, which
some agents would send to the model in place of the converted file.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

from mcp_gateway.core import apps, tool_names
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field, objects, replaced, without
from mcp_gateway.core.pages import list_all, next_cursor
from mcp_gateway.engine.presenting import read_tool
from mcp_gateway.engine.profiles import AgentProfile, Provider
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.delivery import schemas

_LONGEST_NAME = 64
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ANTHROPICS_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


@dataclass(frozen=True, slots=True)
class Special:
    """What must be known of a listed tool when it is called."""

    own_name: str
    # The server's own name for each argument that is shown under another.
    own_arguments: dict[str, str]
    has_page: bool
    is_app_only: bool


class Tools:
    """What one connection knows of its servers' tools."""

    def __init__(self, exchange: Exchange, context: Context) -> None:
        self._exchange = exchange
        self._context = context
        self._special: BoundedTable[str, Special] = BoundedTable(context.settings.limits.list_items)
        self._is_known = False
        self.added_name = read_tool.NAME

    async def shown(self, page: Json, request: Json, call: Call, agent: AgentProfile) -> Json:
        """One page of the list."""
        if field(request, "params").get("cursor"):
            return {**page, "tools": self._learn(page, agent)}
        self._is_known = False
        if next_cursor(page) is None:
            tools = self._learn_all(page, agent)
        elif agent.reads_all_pages:
            tools = self._learn(page, agent)
            await self.know(call, agent)
        else:
            with suppress(GatewayError):  # The first page is better than none.
                page = await self._whole_list(call)
            tools = self._learn_all(page, agent)
        # On the first page, because some agents read no other.
        return {**page, "tools": [*tools, read_tool.definition(self.added_name)]}

    async def know(self, call: Call, agent: AgentProfile) -> None:
        """An agent may call a tool without having listed them on this connection."""
        if not self._is_known:
            with suppress(GatewayError):  # The result at hand matters more than an unlikely clash.
                self._learn_all(await self._whole_list(call), agent)

    def special(self, request: Json) -> Special | None:
        name = field(request, "params").get("name")
        if self._special and isinstance(name, str):
            return self._special.get(name)
        return None

    def is_from_a_page(self, request: Json, call: Call) -> bool:
        """Only an app's page calls a tool that is hidden from the model, or omits the prefix."""
        special = self.special(request)
        if special is not None and special.is_app_only:
            return True
        name, servers = str(field(request, "params").get("name")), self._context.servers
        prefixes = (each.tool_prefix for each in servers if each.name == call.report.server)
        prefix = next(prefixes, "")
        return bool(prefix) and not name.startswith(prefix + tool_names.SEPARATOR)

    async def in_servers_terms(self, request: Json, call: Call, agent: AgentProfile) -> Json:
        """A call, with the names that were changed for the agent changed back."""
        if not self._is_known:
            params = field(request, "params")
            names = [str(params.get("name")), *field(params, "arguments")]
            if any(map(tool_names.is_shortened, names)):
                await self.know(call, agent)
        special = self.special(request)
        if special is None:
            return request
        if special.own_arguments and field(request, "params", "arguments"):
            given = request["params"]["arguments"].items()
            own = {special.own_arguments.get(name, name): value for name, value in given}
            request = replaced(request, ("params", "arguments"), own)
        return replaced(request, ("params", "name"), special.own_name)

    async def _whole_list(self, call: Call) -> Json:
        return await list_all(self._exchange, "tools/list", call, self._context.settings.limits)

    def _learn_all(self, listing: Json, agent: AgentProfile) -> list[Json]:
        tools = self._learn(listing, agent)
        self.added_name = read_tool.free_name({each["name"] for each in tools})
        self._is_known = True
        return tools

    def _learn(self, page: Json, agent: AgentProfile) -> list[Json]:
        shown = []
        for listed in objects(page.get("tools")):
            try:
                shown.append(self._repaired(listed, agent))
            except schemas.IrreparableSchemaError as error:
                log.warning("the tool %.200r is left out: %s", listed.get("name"), error)
        return shown

    def _repaired(self, listed: Json, agent: AgentProfile) -> Json:
        own_name = name = listed.get("name")
        if not (isinstance(own_name, str) and isinstance(name, str)):
            raise schemas.IrreparableSchemaError("it has no name")
        if not (agent.mends_names or _TOOL_NAME.fullmatch(own_name)):
            name = tool_names.public_name("", own_name, _LONGEST_NAME)
        schema = schemas.repaired(listed.get("inputSchema"), agent.providers)
        own_arguments: dict[str, str] = {}
        if agent.providers & Provider.ANTHROPIC:
            schema, own_arguments = _with_plain_names(schema)
        special = Special(own_name, own_arguments, apps.has_page(listed), apps.is_app_only(listed))
        if special != Special(name, {}, False, False) or self._special.get(name):
            self._special.put(name, special)
            self._special.put(own_name, special)  # An app's page knows no other.
        whole = {key: value for key, value in listed.items() if value is not None}
        return {**without(whole, "outputSchema"), "name": name, "inputSchema": schema}


def _with_plain_names(schema: Json) -> tuple[Json, dict[str, str]]:
    """The schema, and the server's own name for each property that has a new one."""
    properties = field(schema, "properties")
    new = {
        name: tool_names.public_name("", name, _LONGEST_NAME)
        for name in properties
        if not _ANTHROPICS_PROPERTY_NAME.fullmatch(name)
    }
    if not new:
        return schema, {}
    schema = {**schema, "properties": {new.get(k, k): each for k, each in properties.items()}}
    if "required" in schema:
        schema["required"] = [new.get(name, name) for name in schema["required"]]
    return schema, {shown: own for own, shown in new.items()}
