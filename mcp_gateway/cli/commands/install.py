"""Adds the gateway to agents' servers and own tools, updates it there, or takes it out."""

import argparse
import json
from pathlib import Path
from typing import get_args

from mcp_gateway.agents import entries, installation, launcher, locations, settings_file
from mcp_gateway.agents.built_ins import folder
from mcp_gateway.agents.built_ins.setups import SETUPS
from mcp_gateway.agents.formats import AGENTS, COPILOT, FORMATS, VSCODE, SettingsFormat
from mcp_gateway.agents.installation import Plan
from mcp_gateway.cli import built_ins, terminal
from mcp_gateway.config import load, reading
from mcp_gateway.config.options import DELIVER_HELP
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.logs import printable
from mcp_gateway.engine.secrets.masks import PLACEHOLDER
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.settings import Deliver
from mcp_gateway.system.agent_files import user_files

EXAMPLES = """\
mcp-gateway install claude-code --wrap --dry-run
mcp-gateway install claude-code --wrap
mcp-gateway install vscode --wrap --file .vscode/mcp.json
mcp-gateway install codex -c gateway.toml
mcp-gateway install all --upgrade
mcp-gateway install all --undo"""

_ALL = "all"
_FAILED = 2


class _NoSettingsError(ConfigError):
    """There is no gateway.toml for an entry to serve."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    agents = [*AGENTS, _ALL]
    parser.add_argument("agent", choices=agents, metavar="AGENT", help=", ".join(agents))
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--wrap", action="store_true", help="put each of the agent's servers behind the gateway"
    )
    action.add_argument(
        "--upgrade", action="store_true", help="point the gateway's entries at this installation"
    )
    action.add_argument("--undo", action="store_true", help="take the gateway out again")
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        metavar="FILE",
        help="add one server: this gateway.toml. With --wrap: where [wrapped.NAME] is",
    )
    parser.add_argument("--deliver", choices=get_args(Deliver), help=DELIVER_HELP)
    parser.add_argument("--file", type=Path, help="the agent's file; default: the user's own")
    parser.add_argument(
        "--no-built-ins", action="store_true", help="leave the agent's own tools as they are"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the change, and write nothing")


def execute(arguments: argparse.Namespace) -> int:
    """Show each change and make it. Exit with 2 if any file could not be changed."""
    _check_usage(arguments)
    if not arguments.undo:
        launcher.check_installed()
    if not _edits(arguments):
        return _add_entry(arguments)
    options, chosen = _options(arguments), built_ins.choose(arguments)
    seen, status = _edit_files(arguments, options)
    if arguments.wrap and not (seen or (chosen and folder.IS_SUPPORTED)):
        raise _nothing_to_wrap(arguments)
    if arguments.wrap and not seen:
        terminal.show(printable(str(_nothing_to_wrap(arguments))), "yellow")
    elif not (seen or chosen):
        terminal.show("Nothing to change: no file was found.")
    status = status if built_ins.change(chosen, arguments) else _FAILED
    if arguments.wrap and not (arguments.dry_run or status):
        terminal.show("To see it at work: mcp-gateway status")
    return status


def _add_entry(arguments: argparse.Namespace) -> int:
    """Add the entry that serves a gateway.toml. With no such file, cover only the agent's tools."""
    chosen = built_ins.choose(arguments)
    try:
        config = _config(arguments)
    except _NoSettingsError as error:
        if not (chosen and folder.IS_SUPPORTED):
            raise
        terminal.show(str(error), "yellow")
    else:
        options = _options(arguments) | {"-c": str(config)}
        _apply(_register(_format(arguments.agent), arguments, options), arguments)
    return 0 if built_ins.change(chosen, arguments) else _FAILED


def _format(agent: str) -> SettingsFormat:
    """Look up the format of the file that has an agent's servers."""
    return FORMATS.get(agent, VSCODE)


def _title(agent: SettingsFormat, arguments: argparse.Namespace) -> str:
    return SETUPS[COPILOT].title if arguments.agent == COPILOT else agent.title


def _edits(arguments: argparse.Namespace) -> bool:
    """Tell whether the action changes existing entries, rather than adding one."""
    return bool(arguments.wrap or arguments.upgrade or arguments.undo)


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.server_command is not None:
        raise ConfigError("install takes no command. Add the server to the agent, then use --wrap.")
    if arguments.undo and (arguments.config or arguments.deliver or arguments.no_built_ins):
        raise ConfigError("--undo takes neither -c nor --deliver nor --no-built-ins.")
    if arguments.agent == _ALL and (arguments.file or not _edits(arguments)):
        raise ConfigError(f"`{_ALL}` goes with --wrap, --upgrade or --undo, and without --file.")


def _edit_files(arguments: argparse.Namespace, options: dict[str, str]) -> tuple[set[Path], int]:
    """Edit the files in turn, since two agents may share one. A failure holds up no other.

    Return the files that had servers, and the exit status.
    """
    agents = list(FORMATS.values()) if arguments.agent == _ALL else [_format(arguments.agent)]
    status, seen = 0, set[Path]()
    for agent in agents:
        for path in _files(agent, arguments):
            try:
                plan = _plan(agent.for_file(path), path, arguments, options)
                if plan is None:
                    continue
                _apply(plan, arguments)
            except ConfigError as error:
                terminal.show_error(str(error))
                status = _FAILED
            seen.add(locations.real_path(path))
    if not arguments.file:
        for agent in agents:
            _mention_projects(agent, seen)
    return seen, status


def _plan(
    agent: SettingsFormat, path: Path, arguments: argparse.Namespace, options: dict[str, str]
) -> Plan | None:
    """Plan the change to one file. Returns None if it has no server to wrap."""
    before = settings_file.read(path)
    if arguments.undo:
        return installation.undo(agent, before)
    lists = entries.server_lists(agent, before, before.data)
    if arguments.wrap and not any(each.servers for each in lists):
        return None
    return installation.wrap(agent, before, options, adds=arguments.wrap)


def _apply(plan: Plan, arguments: argparse.Namespace) -> None:
    _show(plan)
    if not (arguments.dry_run or arguments.undo):
        built_ins.prepare_helper()  # Wrapped gateways share what they find through it.
    if plan.after.content == plan.before.content:
        terminal.show("Nothing to change.")
    elif arguments.dry_run:
        terminal.show("Nothing was written: this is a dry run.")
    else:
        backup = installation.apply(plan)
        title = _title(plan.agent, arguments)
        terminal.show(f"Written. Restart {title} to use it. Backup: {backup}")


def _nothing_to_wrap(arguments: argparse.Namespace) -> ConfigError:
    if arguments.agent == _ALL:
        return ConfigError("No agent with a server was found. Name an agent and its --file.")
    agent = _format(arguments.agent)
    path = _given_file(agent, arguments)
    return ConfigError(
        f"{path}: there is no server under {agent.for_file(path).root} to wrap. "
        f"Add one in {_title(agent, arguments)}, or name another of its files with --file."
    )


def _files(agent: SettingsFormat, arguments: argparse.Namespace) -> list[Path]:
    if arguments.file or arguments.agent == COPILOT:
        return locations.existing([_given_file(agent, arguments)])
    if arguments.upgrade or (arguments.undo and arguments.agent == _ALL):
        return locations.known_files(agent)
    return locations.existing(user_files(agent.name))


def _given_file(agent: SettingsFormat, arguments: argparse.Namespace) -> Path:
    is_copilot = arguments.agent == COPILOT
    own = user_files(agent.name)[-1] if is_copilot else locations.file_to_add_to(agent)
    path: Path = arguments.file or own
    return path.expanduser().absolute()


def _register(
    agent: SettingsFormat, arguments: argparse.Namespace, options: dict[str, str]
) -> Plan:
    before = settings_file.read(_given_file(agent, arguments), may_be_missing=True)
    plan = installation.register(agent.for_file(before.path), before, options)
    if agent.withholds_environment:
        plan.warnings.append(
            f"{agent.title} withholds your environment: put the variables that "
            f"{load.FILE_NAME} uses in its env_file."
        )
    return plan


def _options(arguments: argparse.Namespace) -> dict[str, str]:
    options = {"--deliver": arguments.deliver} if arguments.deliver else {}
    if arguments.config:
        options["-c"] = str(_config(arguments))
    elif arguments.wrap or arguments.upgrade:
        load.wrapped_settings(None)  # A mistake there would stop every server that is wrapped.
    return options


def _config(arguments: argparse.Namespace) -> Path:
    try:
        path: Path = arguments.config or load.find_file(trust_working_folder=True)
    except ConfigError:
        raise _NoSettingsError(
            f"There is no {load.FILE_NAME} to serve. Name one with -c FILE, "
            "or use --wrap to protect the servers that the agent has."
        ) from None
    path = path.expanduser().absolute()
    reading.read_settings(path)  # Here a mistake is seen; in the agent's log it would not be.
    return path


def _mention_projects(agent: SettingsFormat, seen: set[Path]) -> None:
    own = set(map(locations.real_path, user_files(agent.name)))
    for path in locations.existing(map(Path, agent.project_files)):
        if locations.real_path(path) not in own | seen:
            terminal.show(
                f"This folder has its own {path}. To change it for {agent.name}, add --file {path}"
            )


def _show(plan: Plan) -> None:
    """Show the entries' settings, not the file's lines: those may hold anything."""
    redactor = entries.redactor_for(plan.agent, plan.before, plan.after, with_short=True)
    terminal.show(str(plan.before.path), "bold")
    for label, old, new in plan.changed_entries():
        terminal.show(f"  {printable(redactor.redact(label))}", "bold")
        for sign, style, entry, other in (("-", "red", old, new), ("+", "green", new, old)):
            for key, value in entry.items():
                if other.get(key) != value:
                    terminal.show(f"  {sign} {_setting(key, value, redactor)}", style)
    for warning in plan.warnings:
        terminal.show(printable(redactor.redact(warning)), "yellow")


def _setting(key: str, value: object, redactor: Redactor) -> str:
    if isinstance(value, dict):  # Variables and headers, where a secret can have any name.
        value = dict.fromkeys(value, PLACEHOLDER)
    elif isinstance(value, list):
        value = [redactor.redact(entries.as_text(each)) for each in value]
    elif isinstance(value, str):
        value = redactor.redact(value)
    return f"{printable(key)}: {json.dumps(value, ensure_ascii=False, default=str)}"
