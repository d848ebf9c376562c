"""Keeping each MCP App's page to its own server's tools.

To the agent all servers are one, and a page's call does not say which page it is from. So it is
taken to be from one of the servers whose pages the agent has opened, the latest first.
"""

from mcp_gateway.core import apps
from mcp_gateway.core.errors import ToolDeniedError
from mcp_gateway.core.messages import Json
from mcp_gateway.proxy.hub.member import HubServer


class OpenApps:
    """The tools of each server that has pages, and whose pages are open."""

    def __init__(self) -> None:
        self._tools: dict[HubServer, dict[str, Json]] = {}
        # The latest is last.
        self._opened: dict[HubServer, None] = {}

    def note_tools(self, member: HubServer, tools: list[Json]) -> None:
        if any(apps.has_page(tool) or apps.is_app_only(tool) for tool in tools):
            self._tools[member] = {tool["name"]: tool for tool in tools}
        else:
            self._tools.pop(member, None)

    def note_page(self, member: HubServer) -> None:
        self._opened.pop(member, None)
        self._opened[member] = None

    def note_call(self, member: HubServer, name: str) -> None:
        """Raises ToolDeniedError if only another server's page could have made this call."""
        tool = self._tools.get(member, {}).get(name)
        if tool is None:
            return
        if apps.is_app_only(tool):
            if self._opened and member not in self._opened:
                raise ToolDeniedError(f"Only the pages of server {member.name} may call {name}.")
        elif apps.has_page(tool):
            self.note_page(member)

    def server_of(self, name: str) -> HubServer | None:
        """Whose tool a page means. It knows its server's own names, which have no prefix."""
        candidates = [
            member
            for member in reversed(self._opened or self._tools)
            if name in self._tools.get(member, {})
            and apps.is_open_to_apps(self._tools[member][name])
        ]
        if len(candidates) == 1 or (candidates and self._opened):
            return candidates[0]
        return None
