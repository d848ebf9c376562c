"""Keeps one server's credentials from another, which could talk an agent into sending them."""

from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import RefusedError
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.secrets.known import KnownValues


class OutboundCheck:
    """Checks messages to a server for the configured secrets of the others."""

    def __init__(self, config: Config) -> None:
        secrets = set(config.secrets) if config.settings.redact.outbound_check else set()
        self._owners = {
            finding.value: server.name
            for server in config.servers.values()
            for finding in server.findings
            if finding.value in secrets
        }
        self._servers = set(self._owners.values())
        # One search of all of them clears nearly every message, however many servers there are.
        self._all = KnownValues(self._owners)

    def check(self, server: Server, message: Json) -> None:
        """Raise RefusedError if the message holds a secret that is not this server's."""
        is_owner = server.name in self._servers and not server.is_inline
        if len(self._servers) == is_owner:  # No other server has any.
            return
        data = encode(message)
        if not self._all.found_in(data):
            return
        own = [*server.args, *server.env.values(), *server.headers.values(), server.url or ""]
        held = "\n".join(own + [finding.value for finding in server.findings])
        if KnownValues(value for value in self._owners if value not in held).found_in(data):
            raise RefusedError(
                f"The gateway did not send this to server {server.name}: it holds a credential of "
                "another server. Leave that out. The user can allow it with "
                "redact.outbound_check = false."
            )
