"""Which servers a request is for, and whether its client may come in at all."""

from weakref import WeakKeyDictionary

from starlette.types import Scope

from mcp_gateway.config.resolved import Config
from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import RefusedError
from mcp_gateway.hosting.http.headers import Headers
from mcp_gateway.hosting.http.inline import InlineServers
from mcp_gateway.hosting.http.sessions import Tenant
from mcp_gateway.hosting.http.wire import HTTPError
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.gateway import Gateway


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
                raise HTTPError(400, "Name a server in the path or in Mcp-Gateway-Url, not both.")
            return inline
        if server_name is None:
            if not config.servers:
                raise HTTPError(400, "This gateway has no server of its own. Send Mcp-Gateway-Url.")
            return Tenant(client)
        if server_name not in config.servers:
            raise HTTPError(404, "There is no server of this name.")
        return Tenant(client, config.servers[server_name])

    def _admit(self, client: Client, config: Config) -> None:
        last = self._admitted.get(client)
        if last is not None and last[0] is client.caller and last[1] is config:
            return
        from mcp_gateway.hosting.roles.grant import Grant

        refusal = Grant(config, client.caller).refusal
        if refusal is not None:  # With a challenge, the client would sign in again, in vain.
            raise HTTPError(403, refusal, code=RefusedError.code)
        self._admitted[client] = client.caller, config
