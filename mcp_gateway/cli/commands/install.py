import argparse
import json
from pathlib import Path
from typing import get_args

from mcp_gateway.cli import terminal
from mcp_gateway.cli.agents import document, entries, installation, launcher, places
from mcp_gateway.cli.agents.formats import FORMATS, Format
from mcp_gateway.cli.agents.installation import Plan
from mcp_gateway.config import load, reading
from mcp_gateway.config.files import Deliver
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.logs import printable
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER, Redactor
from mcp_gateway.system.agent_files import user_files

EXAMPLES = """\
mcp-gateway install claude-code --wrap --dry-run
mcp-gateway install claude-code --wrap
mcp-gateway install vscode --wrap --file .vscode/mcp.json
mcp-gateway install codex -c gateway.toml
mcp-gateway install all --upgrade
mcp-gateway install all --undo"""

_ALL = "all"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    agents = [*FORMATS, _ALL]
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
    parser.add_argument("--deliver", choices=get_args(Deliver), help="as for run")
    parser.add_argument("--file", type=Path, help="the agent's file; default: the user's own")
    parser.add_argument("--dry-run", action="store_true", help="show the change, and write nothing")


def execute(arguments: argparse.Namespace) -> int:
    _check_usage(arguments)
    if not arguments.undo:
        launcher.check_installed()
    agents = list(FORMATS.values()) if arguments.agent == _ALL else [FORMATS[arguments.agent]]
    # Every file is planned before any is written.
    plans = _changes(agents, arguments) if _edits(arguments) else [_register(agents[0], arguments)]
    for plan in plans:
        _show(plan)
        if plan.after.content == plan.before.content:
            terminal.show("Nothing to change.")
        elif arguments.dry_run:
            terminal.show("Nothing was written: this is a dry run.")
        else:
            backup = installation.apply(plan)
            terminal.show(f"Written. Restart {plan.agent.title} to use it. Backup: {backup}")
    if not plans:
        terminal.show("Nothing to change: no file was found.")
    if _edits(arguments) and not arguments.file:
        for agent in agents:
            _mention_projects(agent, {plan.before.path.resolve() for plan in plans})
    if arguments.wrap and not arguments.dry_run:
        terminal.show("To see it at work: mcp-gateway status")
    return 0


def _edits(arguments: argparse.Namespace) -> bool:
    """Whether it changes the entries that there are, rather than adding one."""
    return bool(arguments.wrap or arguments.upgrade or arguments.undo)


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.server_command is not None:
        raise ConfigError("install takes no command. Add the server to the agent, then use --wrap.")
    if arguments.undo and (arguments.config or arguments.deliver):
        raise ConfigError("--undo takes neither -c nor --deliver.")
    if arguments.agent == _ALL and (arguments.file or not _edits(arguments)):
        raise ConfigError(f"`{_ALL}` goes with --wrap, --upgrade or --undo, and without --file.")


def _changes(agents: list[Format], arguments: argparse.Namespace) -> list[Plan]:
    options, plans, has_servers = _options(arguments), [], False
    for owner in agents:
        for path in _files(owner, arguments):
            agent, before = owner.of_file(path), document.read(path)
            has_servers |= any(
                each.servers for each in entries.server_lists(agent, before, before.data)
            )
            if arguments.undo:
                plans.append(installation.undo(agent, before))
            else:
                plans.append(installation.wrap(agent, before, options, adds=arguments.wrap))
    if arguments.wrap and not has_servers:
        if arguments.agent == _ALL:
            raise ConfigError("No agent with a server was found. Name an agent and its --file.")
        path = plans[0].before.path if plans else _given_file(agents[0], arguments)
        raise ConfigError(
            f"{path}: there is no server under {agents[0].of_file(path).root} to wrap. "
            f"Add one in {agents[0].title}, or name another of its files with --file."
        )
    return plans


def _files(agent: Format, arguments: argparse.Namespace) -> list[Path]:
    if arguments.file:
        paths = [_given_file(agent, arguments)]
    elif arguments.upgrade or (arguments.undo and arguments.agent == _ALL):
        paths = places.known_files(agent)
    else:
        paths = user_files(agent.name)
    return list({path.resolve(): path for path in paths if path.exists()}.values())


def _given_file(agent: Format, arguments: argparse.Namespace) -> Path:
    path: Path = arguments.file or places.file_to_add_to(agent)
    return path.expanduser().absolute()


def _register(agent: Format, arguments: argparse.Namespace) -> Plan:
    before = document.read(_given_file(agent, arguments), may_be_missing=True)
    plan = installation.register(agent.of_file(before.path), before, _options(arguments))
    if agent.withholds_environment:
        plan.notes.append(
            f"{agent.title} withholds your environment: put the variables that "
            f"{load.FILE_NAME} uses in its env_file."
        )
    return plan


def _options(arguments: argparse.Namespace) -> dict[str, str]:
    options = {"--deliver": arguments.deliver} if arguments.deliver else {}
    if arguments.config or not _edits(arguments):
        options["-c"] = str(_config(arguments))
    return options


def _config(arguments: argparse.Namespace) -> Path:
    try:
        path: Path = arguments.config or load.find_file(trust_working_folder=True)
    except ConfigError:
        raise ConfigError(
            f"There is no {load.FILE_NAME} to serve. Name one with -c FILE, "
            "or use --wrap to protect the servers that the agent has."
        ) from None
    path = path.expanduser().absolute()
    reading.read_settings(path)  # Here a mistake is seen; in the agent's log it would not be.
    return path


def _mention_projects(agent: Format, done: set[Path]) -> None:
    own = {path.resolve() for path in user_files(agent.name)}
    for name in agent.project_files:
        if Path(name).is_file() and Path(name).resolve() not in own | done:
            terminal.show(
                f"This folder has its own {name}. To change it for {agent.name}, add --file {name}"
            )


def _show(plan: Plan) -> None:
    """Show the entries' settings, not the file's lines: those may hold anything."""
    agent = plan.agent
    redactor = entries.redactor_for(agent, plan.before, plan.after, with_short=True)
    terminal.show(str(plan.before.path), "bold")
    for label, *forms in installation.changed_entries(agent, plan.before, plan.after):
        terminal.show(f"  {printable(redactor.text(label))}", "bold")
        old, new = forms
        for sign, style, entry, other in (("-", "red", old, new), ("+", "green", new, old)):
            for key, value in entry.items():
                if other.get(key) != value:
                    terminal.show(f"  {sign} {_setting(key, value, redactor)}", style)
    for note in plan.notes:
        terminal.show(printable(redactor.text(note)), "yellow")


def _setting(key: str, value: object, redactor: Redactor) -> str:
    if isinstance(value, dict):  # Variables and headers, where a secret can have any name.
        value = dict.fromkeys(value, PLACEHOLDER)
    elif isinstance(value, list):
        value = [redactor.text(entries.as_text(each)) for each in value]
    elif isinstance(value, str):
        value = redactor.text(value)
    return f"{printable(key)}: {json.dumps(value, ensure_ascii=False, default=str)}"
