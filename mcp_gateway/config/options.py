"""Defines the command-line options that name servers, and loads the settings from them."""

import argparse
import re
from pathlib import Path
from typing import get_args

from mcp_gateway.config import load
from mcp_gateway.config.resolved import Config
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.core import logs
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.engine.profiles import BY_CLIENT_NAME
from mcp_gateway.engine.settings import AgentName, Deliver

DELIVER_HELP = (
    "native: files as they are; text: as text and images; auto (default): as the agent takes them"
)


def add_server_options(parser: argparse.ArgumentParser, log_level: str = "warning") -> None:
    """Add -c, --name, --url and their companions. The caller sets `server_command`."""
    source = parser.add_argument_group(
        "servers",
        "Give -c, or --url, or a command last: -- COMMAND ARGS...\n"
        "--name alone is the server that an agent has wrapped under that name (not for run).\n"
        "With none: $MCP_GATEWAY_CONFIG, ./gateway.toml (not for run), your config folder.",
    )
    source.add_argument("-c", "--config", type=Path, metavar="FILE", help="a gateway.toml")
    source.add_argument(
        "--name", help="names the server; [wrapped.NAME] in your gateway.toml then applies"
    )
    source.add_argument("--url", help="a remote server; ${NAME} is expanded")
    source.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="'K: V'",
        help="an HTTP header for --url; may be given again; ${NAME} is expanded",
    )
    source.add_argument("--transport", choices=("http", "sse"), help="default: find out")
    parser.add_argument("--deliver", choices=get_args(Deliver), help=DELIVER_HELP)
    parser.add_argument(
        "--agent",
        type=lambda name: BY_CLIENT_NAME.get(name, name.lower()),
        choices=get_args(AgentName),
        metavar="NAME",
        help="which agent this is, where its own name does not say: %(choices)s",
    )
    parser.add_argument(
        "--log-level", choices=logs.LEVELS, default=log_level, help="default: %(default)s"
    )


def load_options(arguments: argparse.Namespace, *, trust_working_folder: bool) -> Config:
    """Load the settings that the options name. Raises ConfigError."""
    config = _load_source(arguments, trust_working_folder)
    files = config.settings.files
    return config.with_files(
        deliver=arguments.deliver or files.deliver, agent=arguments.agent or files.agent
    )


def _load_source(arguments: argparse.Namespace, trust_working_folder: bool) -> Config:
    connection, name = _connection_in(arguments), arguments.name
    if connection is None and name is not None:
        raise ConfigError("--name goes with --url URL or -- COMMAND.")
    if connection is None:
        return load.from_file(
            arguments.config or load.find_file(trust_working_folder=trust_working_folder)
        )
    if name is None and arguments.config is None:
        return load.from_command_line(connection)
    name = load.DEFAULT_NAME if name is None else name
    return load.from_wrapped(name, connection, arguments.config)


def _connection_in(arguments: argparse.Namespace) -> ServerSettings | None:
    command = arguments.server_command
    if arguments.url is not None and command is not None:
        raise ConfigError("Give only one of --url URL and -- COMMAND.")
    if arguments.url is not None:
        url, headers = _with_variable(arguments.url), dict(map(_split_header, arguments.header))
        return ServerSettings(url=url, headers=headers, transport=arguments.transport)
    if arguments.header or arguments.transport:
        raise ConfigError("--header and --transport go with --url.")
    if command is None:
        return None
    if not command:
        raise ConfigError("Give the server's command after --.")
    return ServerSettings(command=command[0], args=tuple(command[1:]))


def _split_header(header: str) -> tuple[str, str]:
    name, colon, value = header.partition(":")
    if not colon:
        raise ConfigError("--header: write it as 'Name: value'.")
    return name.strip(), _with_variable(value)


def _with_variable(value: str) -> str:
    """Turn a whole value of env:NAME, which no agent expands by itself, into ${NAME}."""
    return re.sub(r"\A\s*env:(\w+)\Z", r"${\1}", value)
