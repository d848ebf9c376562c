"""Checking that several servers' tool names cannot be confused."""

from collections.abc import Sequence

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import lazy
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.tool_names import SHORTEST_TAIL

_PREFIX = lazy.regex(r"(?:[A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)*)?")


def check_prefixes(servers: Sequence[Server], name_length: int) -> None:
    owners: dict[str, str] = {}
    for server in servers:
        prefix, place = server.tool_prefix, f"servers.{server.name}"
        if not _PREFIX.fullmatch(prefix):
            raise ConfigError(
                f"{place}: its tools' prefix may hold letters, digits, - and single _ between "
                'them. Set prefix = "...".'
            )
        if len(prefix) + SHORTEST_TAIL > name_length:
            raise ConfigError(
                f"{place}: its tools' prefix leaves no room within hub.name_length = "
                f'{name_length}. Set a shorter prefix = "...".'
            )
        if (other := owners.setdefault(prefix, server.name)) != server.name:
            raise ConfigError(f"{place}: has the same prefix as servers.{other}. Change one.")
