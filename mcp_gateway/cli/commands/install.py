import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from mcp_gateway.cli import terminal
from mcp_gateway.cli.agents import document, entries, installation
from mcp_gateway.cli.agents.formats import FORMATS, Format
from mcp_gateway.cli.agents.installation import Plan
from mcp_gateway.config import load, reading
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.logs import printable
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER, Redactor
from mcp_gateway.system.agent_files import user_files

EXAMPLES = """\
mcp-gateway install claude-code --wrap --dry-run
mcp-gateway install claude-code --wrap
mcp-gateway install vscode --wrap --file .vscode/mcp.json
mcp-gateway install codex -c gateway.toml
mcp-gateway install codex --undo"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", choices=FORMATS, metavar="AGENT", help=", ".join(FORMATS))
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--wrap", action="store_true", help="put each of the agent's servers behind the gateway"
    )
    action.add_argument(
        "-c", "--config", type=Path, metavar="FILE", help="add one server: this gateway.toml"
    )
    action.add_argument("--undo", action="store_true", help="take the gateway out again")
    parser.add_argument("--file", type=Path, help="the agent's file; default: the user's own")
    parser.add_argument("--dry-run", action="store_true", help="show the change, and write nothing")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.server_command is not None:
        raise ConfigError("install takes no command. Add the server to the agent, then use --wrap.")
    agent = FORMATS[arguments.agent]
    # Every file is planned before any is written.
    for plan in list(_plans(agent, arguments)):
        _show(agent, plan)
        if plan.after.content == plan.before.content:
            terminal.show("Nothing to change.")
        elif arguments.dry_run:
            terminal.show("Nothing was written: this is a dry run.")
        else:
            backup = installation.apply(plan)
            terminal.show(f"Written. Restart {agent.title} to use it. Backup: {backup}")
    if not arguments.file and (arguments.wrap or arguments.undo):
        for name in filter(lambda name: _is_project_file(agent, Path(name)), agent.project_files):
            terminal.show(f"This folder has its own {name}. To change it, add --file {name}")
    return 0


def _plans(agent: Format, arguments: argparse.Namespace) -> Iterator[Plan]:
    paths = [arguments.file.expanduser().absolute()] if arguments.file else user_files(agent.name)
    existing = [path for path in paths if path.exists()]
    if arguments.undo:
        for path in existing or paths[:1]:
            yield installation.undo(agent, document.read(path, may_be_missing=True))
    elif arguments.wrap:
        documents = list(map(document.read, existing))
        lists = (each for one in documents for each in entries.server_lists(agent, one, one.data))
        if not any(each.servers for each in lists):
            raise ConfigError(
                f"{(existing or paths)[0]}: there is no server under {agent.root} to wrap. "
                f"Add one in {agent.title}, or name another of its files with --file."
            )
        yield from (installation.wrap(agent, each) for each in documents)
    else:
        before = document.read((existing or paths)[0], may_be_missing=True)
        plan = installation.register(agent, before, _config(arguments))
        if agent.withholds_environment:
            plan.notes.append(
                f"{agent.title} withholds your environment: put the variables that "
                f"{load.FILE_NAME} uses in its env_file."
            )
        yield plan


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


def _is_project_file(agent: Format, path: Path) -> bool:
    return path.is_file() and path.resolve() not in map(Path.resolve, user_files(agent.name))


def _show(agent: Format, plan: Plan) -> None:
    """Show the entries' settings, not the file's lines: those may hold anything."""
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
