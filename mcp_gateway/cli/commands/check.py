import argparse
from functools import partial

from mcp_gateway.cli import agent, terminal
from mcp_gateway.cli.source import add_source, open_gateway
from mcp_gateway.config.resolved import Config
from mcp_gateway.gateway import Gateway
from mcp_gateway.links.stdio import launch_problem
from mcp_gateway.protocol.messages import Json

EXAMPLES = """\
mcp-gateway check
mcp-gateway check -- npx -y @modelcontextprotocol/server-filesystem ~/Documents"""

_DESCRIPTION_LENGTH = 70


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)


def execute(arguments: argparse.Namespace) -> int:
    gateway = open_gateway(arguments)
    _show_secrets(gateway.config)
    (server,) = gateway.config.servers.values()
    try:
        with terminal.waiting("Connecting"):
            tools = agent.run_until_stopped(partial(_list_tools, gateway))
    except agent.CallFailed as failure:
        terminal.complain(str(failure))
        return 2 if launch_problem(server) else 1
    terminal.table(("Tool", "Description"), map(_tool_row, tools))
    return 0


async def _list_tools(gateway: Gateway) -> list[Json]:
    async with agent.connect(gateway) as session:
        return await session.tools()


def _tool_row(tool: Json) -> tuple[str, str]:
    description = " ".join(str(tool.get("description") or "").split())
    if len(description) > _DESCRIPTION_LENGTH:
        description = description[: _DESCRIPTION_LENGTH - 3] + "..."
    return str(tool.get("name")), description


def _show_secrets(config: Config) -> None:
    redactor = config.new_redactor()
    rows = {
        (redactor.text(each.place), f"NOT masked: {each.left}" if each.left else "masked"): None
        for each in config.findings
        if each.left is None or each.value not in config.secrets
    }
    if rows:
        terminal.table(("Credential in", "Status"), rows)
    else:
        terminal.show("No setting holds a credential.")
    terminal.show()
