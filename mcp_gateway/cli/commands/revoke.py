"""Ends a person's logins to the servers of a hosted gateway."""

import argparse
from pathlib import Path

from mcp.client.oauth import OAuthError

from mcp_gateway.cli import agent, terminal
from mcp_gateway.config import load
from mcp_gateway.config.resolved import Server
from mcp_gateway.core import logs
from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.hosting.gateway import HostedGateway

EXAMPLES = """\
mcp-gateway revoke alice@example.com -c gateway.toml
mcp-gateway revoke alice@example.com crm"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("person", metavar="PERSON", help="the value of their auth.person_claim")
    parser.add_argument("server", nargs="?", metavar="SERVER", help="default: all of them")
    parser.add_argument(
        "-c", "--config", type=Path, metavar="FILE", help="the gateway.toml that `serve` runs with"
    )


def execute(arguments: argparse.Namespace) -> int:
    """Revoke the logins in the shared store. Exit with 1 if there were none, or that fails."""
    gateway = HostedGateway(
        load.from_file(arguments.config or load.find_file(trust_working_folder=True))
    )
    logs.configure(gateway.redactor.redact, "error")
    auth = gateway.config.settings.auth
    if auth is None or gateway.shared is None:
        raise ConfigError(
            "This needs [auth] and serve.store. Without a store, logins end with the gateway."
        )
    servers = gateway.logins.servers
    chosen = [each for name, each in servers.items() if arguments.server in (None, name)]
    if not chosen:
        names = ", ".join(servers) or "none"
        raise ConfigError(f'Name a server with login = "per-person". There are: {names}.')
    # The audit log shows a person with their issuer.
    person = arguments.person.removeprefix(f"{auth.issuer}#")
    name = Caller.signed_in(auth.issuer, person, {}).name
    try:
        had_any = agent.run_until_stopped(_revoke, gateway, name, chosen)
    except OAuthError as error:
        terminal.show_error(logs.printable(gateway.redactor.redact(str(error))))
        return 1
    if not had_any:
        terminal.show_error(f"This person has no login. Is that their {auth.person_claim} claim?")
    return 0 if had_any else 1


async def _revoke(gateway: HostedGateway, person: str, servers: list[Server]) -> bool:
    had_any = False
    for server in servers:
        has_login = await gateway.logins.of(person, server).get_tokens() is not None
        if await gateway.logins.revoke(person, server):
            terminal.show(f"{server.name}: the tokens are revoked.")
        elif has_login:
            terminal.show(
                f"{server.name}: the tokens are forgotten. Their issuer did not revoke them."
            )
        had_any |= has_login
    return had_any
