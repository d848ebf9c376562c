import argparse
from functools import partial

from mcp_gateway.cli import agent, terminal
from mcp_gateway.cli.source import open_gateway
from mcp_gateway.config.options import add_source
from mcp_gateway.config.resolved import Config
from mcp_gateway.core.messages import Json
from mcp_gateway.links.stdio import launch_problem
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.system import isolation as sandbox

EXAMPLES = """\
mcp-gateway check
mcp-gateway check -- npx -y @modelcontextprotocol/server-filesystem ~/Documents"""

_DESCRIPTION_LENGTH = 70


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser, log_level="error")


def execute(arguments: argparse.Namespace) -> int:
    gateway = open_gateway(Gateway, arguments)
    _show_secrets(gateway.config)
    servers = gateway.config.servers
    with terminal.waiting("Connecting"):
        found = agent.run_until_stopped(partial(agent.survey, gateway))
    status, rows, states = 0, [], []
    for name, server in servers.items():
        survey = found[name]
        if isinstance(survey, agent.CallFailedError):
            states.append((name, "down"))
            status = max(status, 2 if server.problem or launch_problem(server) else 1)
            continue
        states.append((name, f"up, with {len(survey.tools)} tool{'s' * (len(survey.tools) != 1)}"))
        for tool in survey.tools:
            rows.append((gateway.config.tool_name(server, str(tool.get("name"))), _summary(tool)))
    if rows:
        terminal.table(("Tool", "Description"), rows)
        terminal.show()
    terminal.table(("Server", "Status"), states)
    if not _show_sandboxes(gateway.config):
        status = 2
    for failure in found.values():
        if isinstance(failure, agent.CallFailedError):
            terminal.complain(str(failure))
    return status


def _show_sandboxes(config: Config) -> bool:
    """Returns whether all of them hold."""
    holds = True
    for server in config.servers.values():
        if server.sandbox is not None and server.problem is None:
            from mcp_gateway.sandbox.proof import report

            rows, is_held = agent.run_until_stopped(partial(report, server, config.settings))
            holds &= is_held
            mask = config.new_redactor().text
            terminal.show()
            terminal.table(("Sandbox", server.name), [(key, mask(text)) for key, text in rows])
    terminal.show()
    if problem := sandbox.problem():
        terminal.show(f"Documents are converted without a sandbox: {problem}.")
    else:
        terminal.show("Documents are converted in a sandbox, with no network and no home folder.")
    return holds


def _summary(tool: Json) -> str:
    description = " ".join(str(tool.get("description") or "").split())
    if len(description) > _DESCRIPTION_LENGTH:
        description = description[: _DESCRIPTION_LENGTH - 3] + "..."
    return description


def _show_secrets(config: Config) -> None:
    redactor = config.new_redactor()
    rows = {
        (redactor.text(each.place), f"NOT masked: {each.left}" if each.left else "masked"): None
        for each in config.findings
        if each.left is None or each.value not in config.secrets
    }
    for index in range(len(config.settings.redact.secret_files)):
        place = f"redact.secret_files[{index}]"
        if not any(each.place.startswith(place) for each in config.findings):
            rows[place, "none found"] = None
    if rows:
        terminal.table(("Credential in", "Status"), rows)
    else:
        terminal.show("No setting holds a credential.")
    terminal.show()
