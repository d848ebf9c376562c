"""Servers that a client names itself, in the headers of its requests."""

from weakref import WeakValueDictionary

from msgspec.structs import replace
from starlette.types import Scope

from mcp_gateway.config import servers
from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.hosting.http.headers import Headers, has_repeats
from mcp_gateway.hosting.http.sessions import Tenant
from mcp_gateway.hosting.http.wire import HTTPError
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.gateway import Gateway

_URL = "mcp-gateway-url"
_HEADER = "mcp-gateway-header-"
# Each secret among them is compiled into a matcher, so their size is bounded.
_MAX_BYTES = 16 * 1024
# They would reroute or reframe the request, or speak for the protocol.
_RESERVED = frozenset(
    {"host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"}
    | {"content-length", "content-type", "content-encoding", "accept", "last-event-id"}
)
_RESERVED_STARTS = ("proxy-", "mcp-")

_Key = tuple[Client, str, tuple[tuple[str, str], ...]]


class InlineServers:
    """One platform's token serves many people, so each URL and set of headers is a client apart."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        # The sessions hold these, so what is known of a person goes with their last session.
        self._tenants: WeakValueDictionary[_Key, Tenant] = WeakValueDictionary()

    def tenant(self, client: Client, scope: Scope, headers: Headers) -> Tenant | None:
        """None if the request names no server."""
        given = [
            (name, value) for name, value in headers.items() if name.startswith((_URL, _HEADER))
        ]
        if not given:
            return None
        if not self._gateway.config.settings.inline.enabled:
            raise HTTPError(403, "This gateway takes no Mcp-Gateway-* headers (inline.enabled).")
        if _URL not in headers or has_repeats(scope, b"mcp-gateway-"):
            raise HTTPError(400, "Send Mcp-Gateway-Url, and each Mcp-Gateway-* header only once.")
        if sum(len(name) + len(value) for name, value in given) > _MAX_BYTES:
            raise HTTPError(431, f"The Mcp-Gateway-* headers exceed {_MAX_BYTES} bytes.")
        own = {name[len(_HEADER) :]: value for name, value in given if name.startswith(_HEADER)}
        key = (client, headers[_URL], tuple(sorted(own.items())))
        if (tenant := self._tenants.get(key)) is None:
            server = self._server(headers[_URL], own)
            apart = self._gateway.new_client(client.caller, repr(key[1:]))
            tenant = self._tenants[key] = Tenant(apart, server)
        tenant.client.caller = client.caller
        return tenant

    def _server(self, url: str, headers: dict[str, str]) -> Server:
        if any(name in _RESERVED or name.startswith(_RESERVED_STARTS) for name in headers):
            raise HTTPError(
                400, "Mcp-Gateway-Header-* cannot set Host, or a hop-by-hop or MCP header."
            )
        server = servers.resolve("inline", ServerSettings(url=url, headers=headers))
        if server.problem:
            raise HTTPError(400, server.problem.replace("servers.inline.", "The inline server's "))
        findings = (
            each
            for each in server.findings
            if each.value not in self._gateway.config.settings.redact.not_secrets
        )
        return replace(server, is_inline=True, findings=tuple(findings))
