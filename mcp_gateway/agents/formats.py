"""Describes how each agent's file lists its servers and spells its variables."""

import os
import re
import unicodedata
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from mcp_gateway.core import lazy
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.system.agent_files import user_files

# In each syntax, `name` is an environment variable and `other` is something only the agent knows.
_NAME = r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)"
_DEFAULT = r"(?::-(?P<default>[^}]*))?"
_SHELL = lazy.regex(rf"\$\{{{_NAME}{_DEFAULT}\}}")
_SHELL_OR_BARE = lazy.regex(rf"\$(?P<brace>\{{)?{_NAME}(?(brace){_DEFAULT}\}})")
# The editors' own variables, such as ${userHome}, are in camel case.
_EDITOR = lazy.regex(rf"\$\{{(?:(?:env:|(?=[A-Z_])){_NAME}{_DEFAULT}|(?P<other>[^}}]+))\}}")
_OPENCODE = lazy.regex(rf"\{{(?:env:{_NAME}|(?P<other>file:[^}}]+))\}}")


class SettingsFormat(Struct, frozen=True, kw_only=True):
    """How one agent writes its servers."""

    name: str
    title: str
    root: str = "mcpServers"
    env_key: str = "env"
    headers_key: str = "headers"
    variables: re.Pattern[str] | None = None
    # The `type` that a server with a command, or one with a URL, is given if it needs one.
    local_type: str | None = None
    remote_type: str = "http"
    project_files: tuple[str, ...] = ()
    # Whether its servers get only a few basic variables, rather than the user's environment.
    withholds_environment: bool = False

    def for_file(self, path: Path) -> "SettingsFormat":
        """Return the format of one of this agent's files. VS Code reads two."""
        return _PORTABLE if self is VSCODE and is_shared(path) else self

    def workspace_of(self, path: Path) -> Path | None:
        """Find the project that a file belongs to, in which the agent starts its servers."""
        depths = [name.count("/") for name in self.project_files if path.match(name)]
        if not depths or path in user_files(self.name):
            return None
        folder = path.parents[max(depths)]
        return None if folder == Path.home() else folder

    def with_defaults(self, text: str) -> str:
        """Replace each variable that has a default by that default."""
        if self.variables is None:
            return text
        return self.variables.sub(lambda found: found.groupdict().get("default") or found[0], text)


CLAUDE_DESKTOP = SettingsFormat(
    name="claude-desktop", title="Claude Desktop", withholds_environment=True
)
CLAUDE_CODE = SettingsFormat(
    name="claude-code",
    title="Claude Code",
    variables=_SHELL,
    local_type="stdio",
    project_files=(".mcp.json",),
)
CURSOR = SettingsFormat(
    name="cursor", title="Cursor", variables=_EDITOR, project_files=(".cursor/mcp.json",)
)
VSCODE = SettingsFormat(
    name="vscode",
    title="VS Code",
    root="servers",
    variables=_EDITOR,
    local_type="stdio",
    project_files=(".vscode/mcp.json", ".mcp.json"),
)
# The files that VS Code shares with Claude Code and Copilot CLI.
_PORTABLE = replace(VSCODE, root="mcpServers", variables=_SHELL)
CODEX = SettingsFormat(
    name="codex",
    title="Codex",
    root="mcp_servers",
    headers_key="http_headers",
    project_files=(".codex/config.toml",),
    withholds_environment=True,
)
GEMINI = SettingsFormat(
    name="gemini",
    title="Gemini CLI",
    variables=_SHELL_OR_BARE,
    project_files=(".gemini/settings.json",),
)
OPENCODE = SettingsFormat(
    name="opencode",
    title="opencode",
    root="mcp",
    env_key="environment",
    variables=_OPENCODE,
    local_type="local",
    remote_type="remote",
    project_files=(
        *("opencode.json", "opencode.jsonc"),
        *(".opencode/opencode.json", ".opencode/opencode.jsonc"),
    ),
)
FORMATS = {
    each.name: each
    for each in (CLAUDE_DESKTOP, CLAUDE_CODE, CURSOR, VSCODE, CODEX, GEMINI, OPENCODE)
}
# Copilot CLI keeps its servers in one of VS Code's files.
COPILOT = "copilot"
AGENTS = (*FORMATS, COPILOT)

_BY_FILE_NAME = {
    "claude_desktop_config.json": CLAUDE_DESKTOP,
    ".claude.json": CLAUDE_CODE,
    ".mcp.json": CLAUDE_CODE,
    "mcp-config.json": _PORTABLE,
    "settings.json": GEMINI,
}


def is_shared(path: Path) -> bool:
    """Tell whether more than one agent reads a file of this name."""
    return path.name in (".mcp.json", "mcp-config.json")


def unique_name(given: str, taken: Container[str]) -> str:
    """Turn an agent's name for a server into one that the gateway accepts and that is free."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", given))
    name = stem = re.sub(r"[^A-Za-z0-9_-]+", "-", letters).strip("-_") or "server"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def editor_variables(workspace: Path | None) -> dict[str, str]:
    """Return those of an editor's own variables whose values can be worked out."""
    known = {"userHome": str(Path.home()), "pathSeparator": os.sep, "/": os.sep}
    if workspace is not None:
        known |= {"workspaceFolder": str(workspace), "workspaceRoot": str(workspace)}
        known["workspaceFolderBasename"] = workspace.name
    return known


def recognise(path: Path, data: Mapping[str, Any]) -> SettingsFormat:
    """Tell whose file this is. Under an unknown name, Cursor's syntax covers Claude Code's too."""
    if path.name in _BY_FILE_NAME and ("mcpServers" in data or "projects" in data):
        return _BY_FILE_NAME[path.name]
    for agent in (CODEX, CURSOR, VSCODE, OPENCODE):
        if agent.root in data:
            return agent
    roots = ", ".join(dict.fromkeys(each.root for each in FORMATS.values()))
    raise ConfigError(f"{path}: lists no servers. An agent's file has one of the keys {roots}.")
