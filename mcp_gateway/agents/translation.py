"""Translates an agent's servers into the text of a gateway.toml and its env file."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomlkit

from mcp_gateway.agents import entries, launcher, toml, wrapping
from mcp_gateway.agents.entries import Entry, LocalEntry, RemoteEntry, UnsupportedEntryError
from mcp_gateway.agents.formats import SettingsFormat, unique_name
from mcp_gateway.agents.settings_file import SettingsFile
from mcp_gateway.agents.values import ValueTranslator
from mcp_gateway.engine.secrets import discovery

_SWITCHES = ("type", "enabled", "disabled")


@dataclass(frozen=True, repr=False)
class Translation:
    """The files that `import` writes."""

    config: str
    # Empty if no env file is needed.
    env_file: str
    # The name of each server in the config, by its label in the agent's file.
    names: dict[str, str]
    # The variables that hold the credentials.
    stored: list[str]
    # What could not be carried over, and what is left to do.
    warnings: list[str] = field(default_factory=list)


def translate(agent: SettingsFormat, source: SettingsFile, env_path: Path) -> Translation:
    """Translate every server of a file, for a gateway.toml in the same folder as `env_path`."""
    workspace = agent.workspace_of(source.path)
    redactor = entries.redactor_for(agent, source, with_short=False)
    values = ValueTranslator(agent, redactor, workspace)
    tables: dict[str, Entry] = {}
    names, warnings = {}, []
    for listed in entries.server_lists(agent, source, source.data):
        folder = Path(listed.project) if listed.project else workspace
        for given, written in listed.servers.items():
            label, name = listed.label(given), unique_name(given, tables)
            try:
                entry = _unwrapped_entry(agent, written)
                server = entries.read(agent, entry)
                if isinstance(server, RemoteEntry):
                    tables[name] = _remote_table(name, server, values)
                else:
                    tables[name] = _local_table(agent, name, server, entry, values)
                    start = folder or _guess_folder(tables[name], source.path)
                    _set_folder(tables[name], start, env_path.parent)
                    if start and not folder:
                        warnings.append(
                            f"{label} has a relative path, which is taken from {start}. "
                            f"If {agent.title} started it elsewhere, change its cwd."
                        )
            except UnsupportedEntryError as reason:
                warnings.append(f"{label} is not imported: {reason}.")
                continue
            names[label] = name
            if left := _keys_left(agent, server, entry):
                warnings.append(f"{label}: not carried over: {', '.join(left)}.")
    warnings += _variable_warnings(agent, values, env_path.name)
    env_file = values.env_file()
    config = _config_text(tables, env_path.name if env_file else None)
    return Translation(config, env_file, names, list(values.stored), warnings)


def _unwrapped_entry(agent: SettingsFormat, written: Any) -> Entry:
    if entries.is_turned_off(written):
        raise UnsupportedEntryError("it is turned off")
    entry = wrapping.unwrap(agent, written)
    if launcher.words_after_run(entries.read(agent, entry)) is not None:
        raise UnsupportedEntryError("it is the gateway itself")
    return entry


def _local_table(
    agent: SettingsFormat, name: str, server: LocalEntry, entry: Entry, values: ValueTranslator
) -> Entry:
    words = list(map(entries.as_text, server.words))
    env = {each: f"${{{each}:-}}" for each in entries.passed_variables(entry)}
    given = entries.string_table(entry, agent.env_key)
    findings = list(discovery.in_arguments("", words))
    command, *arguments = (
        values.translate(
            word,
            f"{name}_{previous if re.fullmatch(r'--[a-z-]+', previous) else 'argument'}",
            [each for each in findings if each.place == f"[{index}]"],
        )
        for index, (previous, word) in enumerate(pairwise(["", *words]))
    )
    return {
        "command": command,
        "args": arguments,
        "env": env | _translate_table(name, given, values),
        "cwd": values.translate(str(entry.get("cwd") or ""), f"{name}_folder"),
    }


def _guess_folder(table: Entry, source: Path) -> Path | None:
    """Guess where a server of no project was started, if its relative paths make that matter."""
    cwd = table["cwd"]
    if not _is_relative(cwd):
        return None
    words = [cwd, table["command"], *table["args"], *table["env"].values()]
    paths = list(filter(_is_relative, (word.rpartition("=")[2] for word in words)))
    # A bare word is more likely a package or a subcommand, whatever files there are.
    paths = [each for each in paths if each and (each == cwd or re.search(r"[./\\]", each))]
    for folder in (Path.cwd(), source.parent):
        places = (folder / each if each == cwd else folder / cwd / each for each in paths)
        if any(map(os.path.exists, places)):
            return folder
    if cwd or any(re.match(r"\.\.?[/\\]", each) for each in paths):
        return Path.cwd()
    return None


def _is_relative(path: str) -> bool:
    return not (path.startswith(("$", "~")) or Path(path).anchor)


def _set_folder(table: Entry, project: Path | None, config_folder: Path) -> None:
    """Anchor relative paths at the project, since the gateway takes them from its own file."""

    def within(folder: str, path: str) -> str:
        return path if path.startswith(("$", "~")) else str(Path(folder, path))

    if project is not None and project != config_folder:
        table["cwd"] = within(str(project), table["cwd"])
    if table["cwd"] and re.match(r"(?![A-Za-z]:).+[/\\]", table["command"]):
        table["command"] = within(table["cwd"], table["command"])


def _remote_table(name: str, server: RemoteEntry, values: ValueTranslator) -> Entry:
    url = values.translate(
        server.url, f"{name}_url_secret", discovery.in_server_url("", server.url)
    )
    headers = _translate_table(name, server.headers, values)
    headers |= {header: f"${{{each}:-}}" for header, each in server.header_variables.items()}
    if server.bearer_variable:
        headers["Authorization"] = f"Bearer {values.variable(server.bearer_variable)}"
    return {"url": url, "transport": server.transport, "headers": headers}


def _translate_table(name: str, table: dict[str, str], values: ValueTranslator) -> dict[str, str]:
    return {
        key: values.translate(text, f"{name}_{key}", discovery.in_variables("", {key: text}))
        for key, text in table.items()
    }


def _keys_left(agent: SettingsFormat, server: LocalEntry | RemoteEntry, entry: Entry) -> list[str]:
    if isinstance(server, RemoteEntry):
        carried = entries.connection_keys(agent)
    else:
        carried = ("command", "args", "cwd", "env_vars", agent.env_key)
    is_set = (key for key, value in entry.items() if value not in (None, [], {}))
    return [key for key in is_set if key not in (*carried, *_SWITCHES)]


def _variable_warnings(
    agent: SettingsFormat, values: ValueTranslator, env_name: str
) -> Iterator[str]:
    for name, spelling in values.unknown.items():
        yield f"Only {agent.title} knows {spelling}: set {name} in {env_name}."
    if names := sorted(values.inherited - values.stored.keys()):
        yield f"Export these, or set them in {env_name}: {', '.join(names)}."


def _config_text(tables: dict[str, Entry], env_name: str | None) -> str:
    text = f"env_file = {toml.inline(env_name).as_string()}\n\n" if env_name else ""
    for name, table in tables.items():
        settings = {key: toml.inline(value) for key, value in table.items() if value}
        text += f"[servers.{name}]\n{tomlkit.dumps(settings)}\n"
    return text.removesuffix("\n")
