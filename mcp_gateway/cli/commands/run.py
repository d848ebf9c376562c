"""Serves one agent on standard input and output."""

import argparse
from collections.abc import Callable
from functools import partial

from mcp_gateway.agents.built_ins import folder
from mcp_gateway.cli.source import load_config, open_gateway
from mcp_gateway.config.options import add_server_options
from mcp_gateway.core.messages import Json
from mcp_gateway.links.programs import start_early
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.system import memory

EXAMPLES = """\
mcp-gateway run -- npx -y @modelcontextprotocol/server-filesystem ~/Documents
mcp-gateway run --url 'https://crm.example/sse/${CRM_KEY}'
mcp-gateway run -c ~/gateway.toml"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_server_options(parser, log_level="info")


def execute(arguments: argparse.Namespace) -> int:
    """Serve until the agent leaves."""
    kind = Gateway
    if (arguments.name or arguments.agent) and folder.is_prepared():  # As `install` sets it up.
        from mcp_gateway.agents.built_ins.sharing import SharingGateway

        kind = SharingGateway
    # Agents start this inside repositories that the user did not write.
    gateway = open_gateway(kind, arguments, trust_working_folder=False)
    gateway.load_config = partial(load_config, arguments, trust_working_folder=False)
    gateway.load_tool_rules = partial(_load_tool_rules, arguments.name)
    if gateway.config.settings.status.record:
        gateway.recorded_as = gateway.config.title
    start_early(gateway.config.servers.values())
    with memory.without_collecting():
        from mcp_gateway.proxy.front.stdio import serve_stdio
        from mcp_gateway.system import loop

    loop.run(partial(serve_stdio, gateway))
    return 0


def _load_tool_rules(wrapped: str | None, agent: str, call_tool: str) -> Callable[[Json], bool]:
    from mcp_gateway.agents import tool_rules

    return tool_rules.load_rules(wrapped, agent, call_tool)
