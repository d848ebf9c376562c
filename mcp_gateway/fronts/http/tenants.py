"""Which servers a request is for, and whether its client may come in at all."""

from weakref import WeakKeyDictionary

from starlette.types import Scope

from mcp_gateway.config.resolved import Config
from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import Refused
from mcp_gateway.fronts.http.headers import Headers
from mcp_gateway.fronts.http.inline import InlineServers
from mcp_gateway.fronts.http.sessions import Tenant
from mcp_gateway.fronts.http.wire import Rejected
from mcp_gateway.gateway import Gateway
from mcp_gateway.state.client import Client


class Tenants:
    """A caller with no role is turned away here, before they cost a session."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._inline = InlineServers(gateway)
        # The token and the settings with which each client was last found to hold a role.
        self._admitted: WeakKeyDictionary[Client, tuple[Caller, Config]] = WeakKeyDictionary()

    def of(self, client: Client, scope: Scope, headers: Headers, server_name: str | None) -> Tenant:
        config = self._gateway.config
        if config.settings.roles:
            self._admit(client, config)
        inline = self._inline.tenant(client, scope, headers)
        if inline is not None:
            if server_name is not None:
                raise Rejected(400, "Name a server in the path or in Mcp-Gateway-Url, not both.")
            return inline
        if server_name is None:
            if not config.servers:
                raise Rejected(400, "This gateway has no server of its own. Send Mcp-Gateway-Url.")
            return Tenant(client)
        if server_name not in config.servers:
            raise Rejected(404, "There is no server of this name.")
        return Tenant(client, config.servers[server_name])

    def _admit(self, client: Client, config: Config) -> None:
        last = self._admitted.get(client)
        if last is not None and last[0] is client.caller and last[1] is config:
            return
        from mcp_gateway.layers.roles.grant import Grant

        refusal = Grant(config, client.caller).refusal
        if refusal is not None:  # With a challenge, the client would sign in again, in vain.
            raise Rejected(403, refusal, code=Refused.code)
        self._admitted[client] = client.caller, config
