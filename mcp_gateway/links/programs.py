"""Works out what to start for a server on stdio, and can start it before its link is opened."""

from collections.abc import Iterable
from pathlib import Path

from mcp_gateway.config.resolved import Server
from mcp_gateway.system import launching, processes

# MCP is UTF-8, but Python's standard streams follow the locale, which on Windows is a code page.
_UTF8_STREAMS = {"PYTHONIOENCODING": "utf-8:surrogateescape"}


def launch_problem(server: Server) -> str | None:
    """Say why a server's command cannot be started, as far as can be told without trying."""
    if server.command is None:
        return None
    if server.cwd is not None and not Path(server.cwd).is_dir():
        return f"its folder {server.cwd} does not exist. Create it, or change cwd."
    if processes.find_command(server.command, server.env) is not None:
        return None
    if Path(server.command).is_file() and Path(server.command).name != server.command:
        return f"{server.command} is not executable. Make it so, or name its interpreter."
    if " " in server.command and not server.args:
        return "its command was not found. Give only the program there, and the rest as arguments."
    return f"the command {server.command} was not found. Install it, or give its full path."


def program_of(server: Server) -> processes.Program:
    """Return what to start for a server that has no `launch_problem`."""
    command = processes.find_command(server.command or "", server.env) or ""
    env = processes.merged(_UTF8_STREAMS, server.env)
    return processes.Program([command, *server.args], env, server.cwd)


def start_early(servers: Iterable[Server]) -> None:
    """Start the servers that need no sandbox, so that they load while the gateway does."""
    for each in servers:
        if each.command and each.sandbox is None and not (each.problem or launch_problem(each)):
            launching.launch_early(program_of(each))
