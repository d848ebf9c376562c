"""Shows which of each agent's servers are protected, and what was done for them lately."""

import argparse
import json
from pathlib import Path

import msgspec
from msgspec import Struct

from mcp_gateway.agents import inventory, locations, plugins
from mcp_gateway.agents.built_ins import coverage
from mcp_gateway.agents.formats import AGENTS, FORMATS, SettingsFormat
from mcp_gateway.agents.health import Health, HealthChecker, Protection
from mcp_gateway.cli import built_ins, terminal
from mcp_gateway.config import load
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.logs import printable
from mcp_gateway.core.version import __version__
from mcp_gateway.proxy import activity
from mcp_gateway.system.folders import cache_folder, state_path

EXAMPLES = """\
mcp-gateway status
mcp-gateway status --start
mcp-gateway status --json"""

_FORMAT = 1
_HEADINGS = ("Server", "Gateway", "Protection", "Calls", "Converted", "Masked", "Refused")
_OUTCOMES = {
    "unavailable": "the server could not be started or reached",
    "timed_out": "the server gave no answer in time",
    "over_limit": "a limit was exceeded",
    "server_error": "the server answered with an error",
}


class AgentFile(Struct):
    """One of an agent's files, and its servers."""

    agent: str
    path: str
    # Why it cannot be read.
    problem: str | None = None
    servers: list[Health] = []
    # False for a plugin's or a company's, which `install` leaves alone.
    is_editable: bool = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--start", action="store_true", help="also start each wrapped server, to see it answer"
    )
    parser.add_argument("--json", action="store_true", help="print the same as JSON")


def execute(arguments: argparse.Namespace) -> int:
    """Print the report. Exit with 1 if a file cannot be read, or an entry would not start."""
    if arguments.server_command is not None:
        raise ConfigError("status takes no command.")
    try:
        record = activity.read()
    except OSError as error:
        terminal.show_error(f"{error.filename}: cannot be read: {error.strerror}.")
        record = []
    checker = HealthChecker(record, starts_servers=arguments.start)
    with terminal.spinner("Looking at the agents' servers"):
        files = _agents_files(checker)
    unused, covered = _unused_tables(files), coverage.check_all(starts_helper=arguments.start)
    folders = {
        "settings": load.wrapped_path(None),
        "state": state_path(),
        "cache": cache_folder(),
    }
    if arguments.json:
        about = {"format": _FORMAT, "version": __version__, "days": activity.DAYS}
        paths = {name: str(path) for name, path in folders.items()}
        found = {"files": msgspec.to_builtins(files), "unused_tables": unused}
        found["built_ins"] = msgspec.to_builtins(covered)
        print(json.dumps({**about, "paths": paths, **found}, indent=2))
    else:
        built_ins.show_coverage(covered)
        _show(files, unused, folders)
        if arguments.start:
            _show_trials([each for file in files for each in file.servers if each.was_tried])
    has_stopped = any(each.starts is False for file in files for each in file.servers)
    has_stopped |= any(each.state == "broken" for each in covered)
    return int(has_stopped or any(file.problem for file in files))


def _agents_files(checker: HealthChecker) -> list[AgentFile]:
    """Check every agent's files and plugins. A file that two agents share is listed once."""
    files, seen = [], set()
    for agent in FORMATS.values():
        for path in [*locations.known_files(agent), *locations.project_files(agent)]:
            key = locations.real_path(path), agent.for_file(path).root
            if key not in seen:
                seen.add(key)
                files.append(_check_file(agent, path.absolute(), checker))
        files += (_check_plugin(agent, each, checker) for each in plugins.list_plugins(agent))
    return files


def _check_file(agent: SettingsFormat, path: Path, checker: HealthChecker) -> AgentFile:
    try:
        listed = inventory.list_entries(agent, path)
    except ConfigError as error:
        return AgentFile(agent.name, str(path), problem=str(error))
    return AgentFile(agent.name, str(path), servers=list(map(checker.check, listed)))


def _check_plugin(
    agent: SettingsFormat, plugin: plugins.InstalledPlugin, checker: HealthChecker
) -> AgentFile:
    servers = list(map(checker.check, inventory.entries_of(agent, plugin.path, plugin.servers)))
    return AgentFile(agent.name, str(plugin.path), plugin.problem, servers, is_editable=False)


def _unused_tables(files: list[AgentFile]) -> list[str]:
    """List the [wrapped.NAME] tables that no entry uses, since a misspelt one fails silently."""
    try:
        tables = load.wrapped_settings(None).wrapped
    except ConfigError:  # Each entry that reads it has the error.
        return []
    names = {each.name for file in files for each in file.servers}
    return [name for name in tables if name not in names]


def _show(files: list[AgentFile], unused: list[str], folders: dict[str, Path]) -> None:
    for file in files:
        terminal.show(printable(f"{FORMATS[file.agent].title}: {file.path}"), "bold")
        if file.servers:
            terminal.show_table(_HEADINGS, map(_row, file.servers))
        else:
            terminal.show(file.problem or "It has no server.", "red" if file.problem else "")
        for health in file.servers:
            for warning in [*health.warnings, *_last_error(health)]:
                style = "red" if health.starts is False else "yellow"
                terminal.show(f"{printable(health.label)}: {warning}", style)
        terminal.show()
    for name in unused:
        terminal.show(printable(f"[wrapped.{name}] applies to none of these servers."), "yellow")
    if not files:
        terminal.show(f"No agent's file was found. These are known: {', '.join(AGENTS)}.")
    exposed = [file for file in files if not all(each.is_wrapped for each in file.servers)]
    if any(file.is_editable for file in exposed):
        terminal.show("To protect the other servers: mcp-gateway install AGENT --wrap")
    if not all(file.is_editable for file in exposed):
        terminal.show(
            "`install` cannot wrap a plugin's, an extension's or a company's servers. To protect "
            "one, turn it off there, add it to the agent yourself, and wrap that."
        )
    terminal.show(f"Counts are for the last {activity.DAYS} days.", "dim")
    for name, path in folders.items():
        terminal.show(f"{name.capitalize()}: {path}", "dim")


def _show_trials(tried: list[Health]) -> None:
    if not tried:
        terminal.show("No server was started.", "yellow")
        return
    answered = sum(each.starts is True for each in tried)
    style = "green" if answered == len(tried) else "red"
    terminal.show(f"Servers that started and answered: {answered} of {len(tried)}.", style)


def _row(health: Health) -> list[str]:
    if not health.is_wrapped:
        return [health.label, "not wrapped", *[""] * (len(_HEADINGS) - 2)]
    label = health.label
    if health.name not in (None, label.partition(" (in ")[0]):
        label += f", as {health.name}"
    state = {True: "wrapped", False: "will not start", None: "wrapped, unchecked"}[health.starts]
    if health.is_turned_off:
        state = "wrapped, turned off"
    elif health.starts and health.was_tried:
        state = "wrapped, answered"
    counts = ["-"] * 4
    if recent := health.recent:
        refused = recent.writes_refused + recent.calls_denied
        totals = recent.calls, recent.files_converted, recent.credentials_masked, refused
        counts = list(map(str, totals))
    return [label, state, _protections(health.protections) or "-", *counts]


def _protections(protections: list[Protection]) -> str:
    said = {each.server: ", ".join(_words_for(each)) for each in protections}
    if len(said) == 1:
        return "".join(said.values())
    return "; ".join(f"{server}: {words}" for server, words in said.items())


def _words_for(protection: Protection) -> list[str]:
    words = ["masking" if protection.masks_found else "masking known secrets only"]
    if protection.login is not None:
        words.append(
            {"header": "token", "none": "no login"}.get(protection.login, protection.login)
        )
    if protection.has_tool_rules:
        words.append("tool rules")
    if protection.pinned_tools is not None:
        words.append(f"{protection.pinned_tools} pinned")
    if protection.has_sandbox:
        words.append("sandbox")
    return words


def _last_error(health: Health) -> list[str]:
    if health.recent is None or health.recent.last_error is None:
        return []
    error = health.recent.last_error
    what = _OUTCOMES.get(error.outcome, "the gateway could not carry it out")
    return [f"Last error, {error.time.astimezone():%Y-%m-%d %H:%M}, in {error.method}: {what}."]
