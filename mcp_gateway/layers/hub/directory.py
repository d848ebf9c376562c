"""Which server each resource URI leads to.

A URI is shown as it is by the first server that names it, and stays that server's. Another
server's resource at the same URI is shown as a handle, which names its server.
"""

from collections.abc import Mapping

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.layers.hub.member import Member
from mcp_gateway.rules.cleaning.resources import link_handle
from mcp_gateway.rules.files import handles

# Each server has a table of its own, so that one cannot push another's URIs out.
_URI_CHARACTERS = 8 << 20
_ENTRY_OVERHEAD = 200
_MAX_TEMPLATES = 1000


class Directory:
    """The URIs, templates and schemes that each server has named."""

    def __init__(self, members: Mapping[str, Member]) -> None:
        self._members = members
        self._uris: dict[Member, BoundedTable[str, bool]] = {
            member: BoundedTable(_URI_CHARACTERS) for member in members.values()
        }
        # The fixed start of each template.
        self._starts: dict[Member, tuple[str, ...]] = dict.fromkeys(members.values(), ())
        self._schemes: dict[Member, BoundedTable[str, bool]] = {
            member: BoundedTable(_MAX_TEMPLATES) for member in members.values()
        }

    def owner(self, uri: str) -> Member | None:
        if handles.is_handle(uri):
            return self._members.get(handles.server_of(uri) or "")
        for member, uris in self._uris.items():
            if uris.get(uri):
                return member
        return next((each for each, starts in self._starts.items() if uri.startswith(starts)), None)

    def likely_owner(self, uri: str) -> Member | None:
        """For a URI that no server has named: the only one that it could be meant for."""
        offering = [member for member in self._members.values() if member.may_offer("resources")]
        for candidates in (
            [member for member in offering if self._schemes[member].get(_scheme(uri))],
            [member for member in offering if not member.prefix],
            offering,
        ):
            if len(candidates) == 1:
                return candidates[0]
        return None

    def show_uri(self, member: Member, uri: str) -> str:
        if handles.is_handle(uri):  # The guard made it: a server's own are replaced.
            return uri
        if self.owner(uri) not in (None, member):
            return link_handle(member.rules, uri)
        if member.may_offer("resources"):
            self._uris[member].put(uri, True, len(uri) + _ENTRY_OVERHEAD)
            self._schemes[member].put(_scheme(uri), True)
        return uri

    def show_template(self, member: Member, template: str) -> str:
        start, own = template.partition("{")[0], self._starts[member]
        if handles.is_handle(template) or start in own:
            return template
        overlaps = any(
            start.startswith(starts)
            or any(each.startswith(start) for each in (*starts, *self._uris[other]))
            for other, starts in self._starts.items()
            if other is not member
        )
        if overlaps or ":" not in start or len(own) >= _MAX_TEMPLATES:
            return member.rules.handles.for_template(member.name, template, len(start))
        self._starts[member] = (*own, start)
        self._schemes[member].put(_scheme(start), True)
        return template


def _scheme(uri: str) -> str:
    return uri[:100].partition(":")[0]
