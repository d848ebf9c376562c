"""Opens a gateway on the servers that a command's options name."""

import argparse
from typing import TypeVar

from mcp_gateway.config.options import load_options
from mcp_gateway.config.resolved import Config
from mcp_gateway.core import logs
from mcp_gateway.proxy.gateway import Gateway

G = TypeVar("G", bound=Gateway)


def open_gateway(
    kind: type[G], arguments: argparse.Namespace, *, trust_working_folder: bool = True
) -> G:
    """Load the settings, make the gateway, and have it mask the log. Raises ConfigError."""
    config = load_config(arguments, trust_working_folder=trust_working_folder)
    agent, problems = config.settings.files.agent, list[str]()
    if not kind.is_hosted and (config.wrapped or agent != "auto"):
        from mcp_gateway.agents.credentials import find_credentials

        found = find_credentials(agent, config.path)
        config, problems = config.with_findings(found.findings), found.problems
    gateway = kind(config)
    logs.configure(gateway.redactor.redact, arguments.log_level)
    for problem in problems:
        logs.log.warning("some of your credentials may not be masked: %s", problem)
    return gateway


def load_config(arguments: argparse.Namespace, *, trust_working_folder: bool = True) -> Config:
    """Load the settings. `--name` alone stands for the options of an agent's wrapped entry."""
    has_only_name = arguments.name and arguments.url is None and arguments.server_command is None
    if has_only_name and trust_working_folder:
        from mcp_gateway.agents import inventory

        arguments = inventory.adopt_entry(arguments)
    config = load_options(arguments, trust_working_folder=trust_working_folder)
    if any(each.sandbox is not None for each in config.servers.values()):
        from mcp_gateway.agents.private_paths import find_private_paths

        return config.with_agent_files(find_private_paths())
    return config
