"""Planning a change to an agent's file, and making it."""

import os
import shlex
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from mcp_gateway.cli.agents import backups, document, entries, wrapping
from mcp_gateway.cli.agents.document import Document
from mcp_gateway.cli.agents.entries import Entry, Remote, Unsupported
from mcp_gateway.cli.agents.formats import CLAUDE_DESKTOP, Format
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.system.files import write_atomically

# The entry that serves a gateway.toml.
NAME = "gateway"


@dataclass(frozen=True)
class Plan:
    before: Document
    after: Document
    # What the user must know. These may hold a server's URL.
    notes: list[str] = field(default_factory=list, repr=False)
    is_undo: bool = False


def register(agent: Format, before: Document, config: Path) -> Plan:
    data = deepcopy(before.data)
    if data.get(agent.root) is None:
        data[agent.root] = {}
    servers = next(entries.server_lists(agent, before, data)).servers
    if NAME not in servers:
        servers[NAME] = _new_entry(agent)
    elif _served_config(agent, servers[NAME]) is None:
        raise ConfigError(f"{before.path}: has another server named {NAME}. Rename that one.")
    entries.set_local(agent, servers[NAME], wrapping.gateway_command("-c", str(config)))
    return Plan(before, before.holding(data))


def wrap(agent: Format, before: Document) -> Plan:
    after, notes = _change_each(agent, before, wrapping.wrap)
    return Plan(before, after, [*notes, *_login_notes(agent, before, after)])


def undo(agent: Format, before: Document) -> Plan:
    try:
        earlier = backups.before_installs(before.path, before.content)
    except OSError as error:
        raise ConfigError(f"{error.filename}: cannot be read: {error.strerror}.") from None
    after, notes = _change_each(agent, document.parse(before.path, earlier), _take_out)
    return Plan(before, after, notes, is_undo=True)


def apply(plan: Plan) -> Path:
    """Write the file, and return where its backup is."""
    path, content = plan.before.path.resolve(), plan.after.content
    if path.exists() and not os.access(path, os.W_OK):
        raise ConfigError(f"{path}: is read-only. Make it writable, or change it by hand.")
    try:
        backup = backups.keep(path, plan.before.content, None if plan.is_undo else content)
        if document.read(plan.before.path, may_be_missing=True).content != plan.before.content:
            raise ConfigError(f"{path}: has just been changed. Close the agent and try again.")
        if content or plan.before.path.is_symlink():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content, mode=None if path.exists() else 0o600)
        else:
            path.unlink()  # The install made it.
    except OSError as error:
        place = error.filename or path
        raise ConfigError(f"{place}: cannot be written: {error.strerror}.") from None
    return backup


def changed_entries(
    agent: Format, before: Document, after: Document
) -> Iterator[tuple[str, Entry, Entry]]:
    """The label of each entry that differs, and its two forms. A missing one is empty."""
    old, new = (
        {
            listed.label(name): entry
            for listed in entries.server_lists(agent, each, each.data)
            for name, entry in listed.servers.items()
        }
        for each in (before, after)
    )
    for label in old | new:
        if old.get(label) != new.get(label):
            yield label, old.get(label, {}), new.get(label, {})


def _change_each(
    agent: Format, before: Document, change: Callable[[Format, Entry], Entry | None]
) -> tuple[Document, list[str]]:
    data, notes = deepcopy(before.data), []
    for listed in entries.server_lists(agent, before, data):
        for name, entry in list(listed.servers.items()):
            try:
                changed = change(agent, entry)
            except Unsupported as reason:
                notes.append(f"{listed.label(name)} is left as it is: {reason}.")
                continue
            if changed is not None:
                listed.servers[name] = changed
            elif entry is not None:
                del listed.servers[name]
    return before.holding(data), notes


def _new_entry(agent: Format) -> Entry:
    entry: Entry = {"type": agent.local_type} if agent.local_type else {}
    entries.set_local(agent, entry, wrapping.gateway_command())
    if agent is CLAUDE_DESKTOP:  # It is not started from a shell, so it would not find npx or uvx.
        entry[agent.env_key] = {"PATH": os.environ.get("PATH", os.defpath)}
    wrapping.pass_surroundings(agent, entry)
    return entry


def _arguments(agent: Format, entry: Entry) -> list[object] | None:
    try:
        return wrapping.gateway_arguments(entries.read(agent, entry))
    except Unsupported:
        return None


def _served_config(agent: Format, entry: Entry) -> object | None:
    match _arguments(agent, entry):
        case ["-c", config]:
            return config
    return None


def _take_out(agent: Format, entry: Entry) -> Entry | None:
    if (arguments := _arguments(agent, entry)) is None:
        return entry
    if arguments[:1] != ["-c"]:
        return wrapping.unwrap(agent, entry)
    added = entry.keys() - {"type", "command", "args", "env_vars", agent.env_key}
    added |= entries.texts(entry, agent.env_key).keys() - {"PATH", *wrapping.SURROUNDINGS}
    passed = entry.get("env_vars") or ()
    if added or arguments[2:] or any(name not in wrapping.SURROUNDINGS for name in passed):
        raise Unsupported("it has settings that were added since. Remove it by hand")
    return None


def _login_notes(agent: Format, before: Document, after: Document) -> Iterator[str]:
    for label, old, _ in changed_entries(agent, before, after):
        server = entries.read(agent, old)
        if isinstance(server, Remote) and old.get("oauth") is not False and not _has_token(server):
            yield (
                f"{label} cannot use a sign-in made in {agent.title} any more. If it needs one, "
                f"run: mcp-gateway login --url {shlex.quote(server.url)}"
            )


def _has_token(server: Remote) -> bool:
    names = (*server.headers, *server.header_variables)
    return bool(server.bearer_variable) or "authorization" in map(str.lower, names)
