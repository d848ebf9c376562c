"""Checks the settings, connects, and lists the secrets, tools and sandboxes."""

import argparse

from mcp_gateway.cli import agent, terminal
from mcp_gateway.cli.source import open_gateway
from mcp_gateway.config.hosting import check_admission
from mcp_gateway.config.options import add_server_options
from mcp_gateway.config.resolved import Config
from mcp_gateway.core.messages import Json
from mcp_gateway.links.programs import launch_problem
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.system import isolation

EXAMPLES = """\
mcp-gateway check
mcp-gateway check -- npx -y @modelcontextprotocol/server-filesystem ~/Documents"""

_MAX_DESCRIPTION_LENGTH = 70


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_server_options(parser, log_level="error")


def execute(arguments: argparse.Namespace) -> int:
    """Print the report. Exit with 2 for bad settings or a bad sandbox, or 1 if a server fails."""
    gateway = open_gateway(Gateway, arguments)
    check_admission(gateway.config.settings)
    _show_secrets(gateway.config)
    with terminal.spinner("Connecting"):
        found = agent.run_until_stopped(agent.survey, gateway)
    status, rows, states = 0, [], []
    for name, server in gateway.config.servers.items():
        survey = found[name]
        if server.login == "per-person" and _wants_login(survey):
            states.append((name, "up; each person logs in to see its tools"))
            del found[name]
            continue
        if isinstance(survey, agent.CallFailedError):
            states.append((name, "down"))
            status = max(status, 2 if server.problem or launch_problem(server) else 1)
            continue
        states.append((name, f"up, with {len(survey.tools)} tool{'s' * (len(survey.tools) != 1)}"))
        for tool in survey.tools:
            rows.append((gateway.config.tool_name(server, str(tool.get("name"))), _summary(tool)))
    if rows:
        terminal.show_table(("Tool", "Description"), rows)
        terminal.show()
    terminal.show_table(("Server", "Status"), states)
    if not _show_sandboxes(gateway.config):
        status = 2
    for failure in found.values():
        if isinstance(failure, agent.CallFailedError):
            terminal.show_error(str(failure))
    return status


def _wants_login(survey: agent.Survey | agent.CallFailedError) -> bool:
    return isinstance(survey, agent.CallFailedError) and "answered HTTP 401" in str(survey)


def _show_sandboxes(config: Config) -> bool:
    """Describe and test each sandbox, and return whether all of them hold."""
    holds = True
    for server in config.servers.values():
        if server.sandbox is not None and server.problem is None:
            from mcp_gateway.sandbox.check import report

            rows, is_held = agent.run_until_stopped(report, server, config.settings)
            holds &= is_held
            mask = config.new_redactor().redact
            terminal.show()
            terminal.show_table(("Sandbox", server.name), [(key, mask(text)) for key, text in rows])
    terminal.show()
    if problem := isolation.find_problem():
        terminal.show(f"Documents are converted without a sandbox: {problem}.")
    else:
        terminal.show("Documents are converted in a sandbox, with no network and no home folder.")
    return holds


def _summary(tool: Json) -> str:
    description = " ".join(str(tool.get("description") or "").split())
    if len(description) > _MAX_DESCRIPTION_LENGTH:
        description = description[: _MAX_DESCRIPTION_LENGTH - 3] + "..."
    return description


def _show_secrets(config: Config) -> None:
    redactor = config.new_redactor()
    rows = {
        (redactor.redact(each.place), f"NOT masked: {each.left}" if each.left else "masked"): None
        for each in config.findings
        if each.left is None or each.value not in config.secrets
    }
    for index in range(len(config.settings.redact.secret_files)):
        place = f"redact.secret_files[{index}]"
        if not any(each.place.startswith(place) for each in config.findings):
            rows[place, "none found"] = None
    if rows:
        terminal.show_table(("Credential in", "Status"), rows)
    else:
        terminal.show("No setting holds a credential.")
    terminal.show()
