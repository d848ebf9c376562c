"""What the servers list, as one list, and whose each name and URI is."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf

import anyio

from mcp_gateway.core import apps, messages, shapes, tool_names
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import InvalidParamsError, ResourceNotFoundError
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import LISTS, Json, field, objects
from mcp_gateway.core.shapes import Holds
from mcp_gateway.engine.profiles import agent_for
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.hub import merge
from mcp_gateway.proxy.hub.directory import Directory, without_alias
from mcp_gateway.proxy.hub.member import HubServer
from mcp_gateway.proxy.hub.open_apps import OpenApps

_RESOURCE_LISTS = ("resources/list", "resources/templates/list")
# How long a finished result may wait for other servers' lists.
_BRIEF_SECONDS = 0.25
# No server's name holds it.
_TASK_SEPARATOR = ":"


class Catalog:
    """Translates between each server's own names, URIs and task ids and those that are shown."""

    def __init__(
        self,
        context: Context,
        members: Mapping[str, HubServer],
        deadline: Callable[[HubServer], float],
    ) -> None:
        self._members = members
        self._by_prefix = {member.prefix: member for member in members.values()}
        self._context = context
        self._deadline = deadline
        self._directory = Directory(members)
        self._apps = OpenApps()
        self._has_resources = False
        self._originals: dict[tuple[HubServer, str], dict[str, str]] = {}

    @property
    def unprefixed(self) -> HubServer | None:
        return self._by_prefix.get("")

    async def merged(self, method: str, call: Call) -> Json:
        """The result of a list request, with every server's pages in one."""
        wanted = _RESOURCE_LISTS if method in _RESOURCE_LISTS else (method,)
        found = (await self._load(wanted, call))[method]
        result = {LISTS[method]: [item for items, _, _ in found for item in items]}
        if call.era is Era.HANDSHAKE:
            return result
        is_complete = all(is_fresh for _, _, is_fresh in found)
        parts = [part for items, part, _ in found if items or "ttlMs" in part]
        return result | merge.cache_hints(parts, is_complete=is_complete)

    async def tool(self, name: object, call: Call) -> tuple[HubServer, str]:
        """The server that has a tool, and its own name for it."""
        name = str(name)
        member = self._server_of_page(name)
        if member is None:
            member, name = await self.named("tools/list", name, call)
        self._apps.note_call(member, name)
        return member, name

    async def named(self, method: str, name: object, call: Call) -> tuple[HubServer, str]:
        """The server that has a tool or prompt of the list `method`, and its own name for it."""
        name = str(name)
        prefix, rest = tool_names.split(name)
        if prefix not in self._by_prefix or not prefix:
            prefix, rest = "", name
        if member := self._by_prefix.get(prefix):
            if not tool_names.is_shortened(name):
                return member, rest
            if name not in self._originals.get((member, method), {}):
                listing, _ = await member.listing(method, call, self._deadline(member))
                self._show_items(member, method, listing, call)
            if name in self._originals[member, method]:
                return member, self._originals[member, method][name]
        raise InvalidParamsError(f"Unknown {LISTS[method][:-1]}: {name}")

    async def holder(self, uri: object, call: Call) -> HubServer:
        """The server that has a resource."""
        uri = str(uri)
        member = self._directory.owner(uri)
        is_page = uri.startswith(apps.SCHEME)
        if member is None and is_page:  # A page need not be listed: a tool's `_meta` names it.
            await self._load(("tools/list",), call)
            member = self._directory.owner(uri)
        if member is None:
            await self._load(_RESOURCE_LISTS, call)
            member = self._directory.owner(uri) or self._likely_holder(uri)
        if member is None:
            raise ResourceNotFoundError.of(uri, is_stateless=call.era is Era.STATELESS)
        if is_page:
            self._apps.note_page(member)
        self._directory.show_uri(member, without_alias(uri))
        return member

    def task(self, task_id: object) -> tuple[HubServer, str]:
        server, _, own_id = str(task_id).partition(_TASK_SEPARATOR)
        if server not in self._members:
            raise InvalidParamsError(f"Unknown task: {task_id}")
        return self._members[server], own_id

    async def show_result(self, member: HubServer, response: Json, method: str, call: Call) -> Json:
        if not self._has_resources:
            uris: list[str] = []

            def note(key: str, holds: Holds, text: str) -> str:
                if holds is Holds.URI:
                    uris.append(text)
                return text

            shapes.map_fields(response, shapes.message_shape(response, method), note)
            if uris:  # What a server lists must be its own before another can mention it.
                await self._load(_RESOURCE_LISTS, call, anyio.current_time() + _BRIEF_SECONDS)
        shown = self.show(member, response, method)
        for block in objects(field(shown, "result").get("content")):
            if block.get("type") == "resource_link" and isinstance(block.get("uri"), str):
                self._context.client.files.note_link(block["uri"], member.name)
        return shown

    def show(self, member: HubServer, message: Json, answers: str | None = None) -> Json:
        """A server's message, with URIs and task ids that lead back to that server."""
        aliases: dict[str, str] = {}

        def change(key: str, holds: Holds, text: str) -> str:
            if holds is Holds.TEMPLATE:
                return self._directory.show_template(member, text)
            if holds is Holds.URI:
                shown = self._directory.show_uri(member, text)
                if shown != text:
                    aliases[text] = shown
                return shown
            return f"{member.name}{_TASK_SEPARATOR}{text}" if key == "taskId" else text

        message = shapes.map_fields(message, shapes.message_shape(message, answers), change)
        structured = field(message, "result").get("structuredContent")
        if aliases and structured:
            copies = messages.map_strings(structured, lambda text: aliases.get(text, text))
            return messages.replaced(message, ("result", "structuredContent"), copies)
        return message

    def _likely_holder(self, uri: str) -> HubServer | None:
        """A link may have come on another of the client's connections."""
        sender = self._members.get(self._context.client.files.sender_of(uri) or "")
        if sender is not None and sender.may_offer("resources"):
            return sender
        return self._directory.likely_owner(uri)

    def _server_of_page(self, name: str) -> HubServer | None:
        """For a name that is not one of those shown, but that an app's page could mean."""
        prefix = tool_names.split(name)[0]
        if prefix and prefix in self._by_prefix:
            return None
        if self.unprefixed and name in self._originals.get((self.unprefixed, "tools/list"), ()):
            return None
        return self._apps.server_of(name)

    async def _load(
        self, methods: tuple[str, ...], call: Call, latest: float = inf
    ) -> dict[str, list[tuple[list[Json], Json, bool]]]:
        """For each list and server: the items as shown, its result, and whether that is fresh."""
        listings: dict[tuple[HubServer, str], tuple[Json, bool]] = {}

        async def load(member: HubServer, method: str) -> None:
            deadline = min(self._deadline(member), latest)
            listings[member, method] = await member.listing(method, call, deadline)

        order = [(member, method) for member in self._members.values() for method in methods]
        async with anyio.create_task_group() as tasks:
            for member, method in order:
                tasks.start_soon(load, member, method)
        self._has_resources |= methods == _RESOURCE_LISTS
        found: dict[str, list[tuple[list[Json], Json, bool]]] = {method: [] for method in methods}
        for member, method in order:
            listing, is_fresh = listings[member, method]
            items = self._show_items(member, method, listing, call)
            found[method].append((items, listing, is_fresh))
        return found

    def _show_items(self, member: HubServer, method: str, listing: Json, call: Call) -> list[Json]:
        listed = objects(listing.get(LISTS[method]))
        # Some servers write null for what they leave out.
        whole = [
            {key: value for key, value in each.items() if value is not None} for each in listed
        ]
        is_repaired = agent_for(self._context.settings.files, call.agent) is not None
        whole = [item for item in whole if merge.is_well_formed(method, item, is_repaired)]
        if len(whole) < len(listed):
            log.warning("[%s] malformed items are left out of %s", member.name, method)
        listing = {LISTS[method]: whole}
        if method not in ("tools/list", "prompts/list"):
            return objects(
                self.show(member, {"result": listing}, method)["result"].get(LISTS[method])
            )
        if method == "tools/list":
            self._apps.note_tools(member, whole)
            show_page = partial(self._directory.show_uri, member)
            whole = [apps.map_pages(tool, show_page) for tool in whole]
        originals: dict[str, str] = {}
        items, name_length = [], self._context.settings.hub.name_length
        for item in whole:
            name = tool_names.public_name(member.prefix, str(item.get("name")), name_length)
            prefix = tool_names.split(name)[0]
            if name in originals or (prefix and self._by_prefix.get(prefix, member) is not member):
                log.warning("[%s] %s is left out: that name is taken", member.name, name)
                continue
            originals[name] = str(item.get("name"))
            items.append({**item, "name": name})
        self._originals[member, method] = originals
        return items
