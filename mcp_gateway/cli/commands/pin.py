"""Shows how the servers' tools differ from the lock file, and accepts them."""

import argparse
import difflib
import json
from collections.abc import Iterator

from mcp_gateway.cli import agent, terminal
from mcp_gateway.cli.source import open_gateway
from mcp_gateway.config import pins
from mcp_gateway.config.options import add_server_options
from mcp_gateway.config.pins import Pins
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.system.files import write_atomically

EXAMPLES = """\
mcp-gateway pin --dry-run
mcp-gateway pin -c gateway.toml
mcp-gateway pin --name github"""

_COLOURS = {"+": "green", "-": "red"}
_READABLE = 0o644


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="only show the difference; exit with 1 if any"
    )
    add_server_options(parser, log_level="error")


def execute(arguments: argparse.Namespace) -> int:
    """Rewrite the lock file. Exit with 1 if a server fails, or a dry run finds a difference."""
    gateway = open_gateway(Gateway, arguments)
    lock, gateway.lock = gateway.lock, None  # It must see what is withheld from agents.
    if lock is None:
        raise ConfigError("The lock file goes beside a gateway.toml, so pin needs -c or --name.")
    before = lock.read()
    with terminal.spinner("Connecting"):
        found = agent.run_until_stopped(agent.survey, gateway)
    after: dict[str, Pins] = {}
    for name, survey in found.items():
        earlier = (before or {}).get(name, Pins())
        if isinstance(survey, agent.CallFailedError):
            terminal.show_error(f"{survey}\nIts pins stay as they were.")
            after[name] = earlier
            continue
        tools = {str(tool.get("name")): pins.definition(tool) for tool in survey.tools}
        after[name] = Pins(survey.instructions, tools)
        for line in _differences(name, earlier, after[name]):
            terminal.show(line, _COLOURS.get(line[0], "" if line[0] == " " else "bold"))
    has_failed = any(isinstance(each, agent.CallFailedError) for each in found.values())
    if after == before:
        terminal.show("Nothing has changed.")
    elif not arguments.dry_run:
        try:
            lock.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(lock.path, pins.dump(after), None if before else _READABLE)
        except OSError as error:
            raise ConfigError(f"{lock.path}: cannot be written: {error.strerror}.") from None
        terminal.show(f"Pinned in {lock.path}")
    return int(has_failed or (arguments.dry_run and after != before))


def _differences(server: str, before: Pins, after: Pins) -> Iterator[str]:
    pairs = {"instructions": (before.instructions, after.instructions)}
    for name in sorted(before.tools.keys() | after.tools.keys()):
        pairs[f"tool {json.dumps(name)}"] = before.tools.get(name), after.tools.get(name)
    for what, (old, new) in pairs.items():
        if old != new:
            change = "new" if old is None else "gone" if new is None else "changed"
            yield f"{server}: {what}: {change}"
            changes = list(difflib.unified_diff(_lines(old), _lines(new), lineterm=""))
            yield from (line for line in changes[2:] if not line.startswith("@@"))


def _lines(value: object) -> list[str]:
    """Format a value in ASCII, so that no character can hide or pass for another."""
    return [] if value is None else json.dumps(value, indent=2, sort_keys=True).splitlines()
