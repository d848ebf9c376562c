"""Where each agent keeps the settings that apply to all of a user's projects."""

import os
from pathlib import Path

import platformdirs


def user_files(agent: str) -> list[Path]:
    """The files that the agent reads, the one to create first."""
    home = Path.home()
    opencode = _folder("XDG_CONFIG_HOME", home / ".config") / "opencode"
    return {
        "claude-desktop": [_application_folder("Claude") / "claude_desktop_config.json"],
        "claude-code": [_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json"],
        "cursor": [home / ".cursor" / "mcp.json"],
        "vscode": [_application_folder("Code") / "User" / "mcp.json"],
        "codex": [_folder("CODEX_HOME", home / ".codex") / "config.toml"],
        "gemini": [_folder("GEMINI_CLI_HOME", home) / ".gemini" / "settings.json"],
        "opencode": [opencode / "opencode.json", opencode / "opencode.jsonc"],
    }[agent]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def _application_folder(name: str) -> Path:
    return platformdirs.user_config_path(name, appauthor=False, roaming=True)
