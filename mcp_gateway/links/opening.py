"""Chooses how to reach a server."""

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Channel
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.exchange import Link
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.stderr import Diagnostics


def open_link(
    server: Server, settings: Settings, redactor: Redactor, side: Channel, background: Background
) -> Link:
    """Open a link, importing only its kind of transport. It keeps the settings that it is given."""
    if server.problem:
        raise UnavailableError(f"Server {server.name} cannot start: {server.problem}")
    limits = settings.limits
    diagnostics = Diagnostics(server.name, redactor, limits.stderr_bytes_per_minute)
    if server.url is None:
        from mcp_gateway.links.link import ServerLink
        from mcp_gateway.links.stdio import StdioTransport, choose_spawn

        child = StdioTransport(server, diagnostics, limits.bounds, choose_spawn(server, settings))
        return ServerLink(server.name, child, diagnostics, side, background, limits)
    from mcp_gateway.links.remote import RemoteLink, RemoteTransport

    remote = RemoteTransport(server, redactor, settings)
    return RemoteLink(server.name, remote, diagnostics, side, background, limits)
