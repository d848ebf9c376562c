"""Finds the state folder."""

import os
from pathlib import Path

STATE_VARIABLE = "MCP_GATEWAY_STATE_DIR"


def private_path(*names: str) -> Path:
    """Return a path in the state folder, which holds logins, backups and records."""
    if named := os.environ.get(STATE_VARIABLE):
        return Path(named, *names)
    import platformdirs

    return platformdirs.user_state_path("mcp-gateway", appauthor=False).joinpath(*names)


def make_private_folder(folder: Path) -> None:
    """Make a folder that only this user can open. On Windows it inherits that from the profile."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
