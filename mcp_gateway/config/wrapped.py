"""Resolves a wrapped server: the command line says how to reach it, and [wrapped.NAME] the rest."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from mcp_gateway.config import servers
from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.config.variables import Expander
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.engine.secrets.discovery import Finding
from mcp_gateway.system.processes import merged

_CONNECTION_KEYS = ("command", "args", "cwd", "url", "transport", "headers")
# The gateway dials through these for a sandboxed server, which never gets them.
_USERS_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


def check_tables(tables: Mapping[str, ServerSettings]) -> None:
    """Raise ConfigError if a [wrapped.NAME] table has a bad name, or says how to reach it."""
    for name, table in tables.items():
        servers.check_name(f"wrapped.{name}", name)
        keys = _CONNECTION_KEYS if table.sandbox is not None else (*_CONNECTION_KEYS, "env")
        for key in keys:
            if servers.is_set(table, key):
                raise ConfigError(
                    f"wrapped.{name}.{key}: how to reach a wrapped server is in its agent's file. "
                    "Set it there, or make this a [servers.NAME] table."
                )


def from_options(connection: ServerSettings, expander: Expander) -> ServerSettings:
    """Expand a URL and its headers. A command runs as before it was wrapped, with all variables."""
    if connection.command is not None:
        return replace(connection, env=dict(os.environ))
    url = expander.expand("--url", connection.url)
    return replace(connection, url=url, headers=expander.expand("--header", connection.headers))


def resolve(
    name: str,
    connection: ServerSettings,
    table: ServerSettings,
    variables: Mapping[str, str],
    folder: Path,
) -> tuple[Server, list[Finding]]:
    """Return the server, and the credentials that its sandbox keeps from it."""
    place, expander = f"wrapped.{name}", Expander(variables)
    given = from_options(connection, expander)
    servers.check_keys(place, replace(table, command=given.command, url=given.url or None))
    table = servers.with_full_paths(expander.expand(place, servers.with_credentials(table)), folder)
    inherited, withheld = dict(given.env), []
    if table.sandbox is not None:
        # The agent passes on all of the user's variables, and only some are meant for this server.
        for variable in inherited.keys() - table.env.keys():
            if variable.lower() in _USERS_PROXIES:
                continue
            found = discovery.in_variables("(not passed on)", {variable: inherited[variable]})
            if credentials := [each for each in found if each.left in (None, "too short")]:
                withheld += credentials
                del inherited[variable]
    reached = {key: getattr(given, key) for key in _CONNECTION_KEYS}
    settings = replace(table, **reached, env=merged(inherited, table.env))
    server = servers.resolve(name, settings, expander, "wrapped")
    return replace(server, is_wrapped=True), withheld
