"""Where the gateway keeps what only this user may read: logins, backups and what it remembers."""

import os
from pathlib import Path

STATE_VARIABLE = "MCP_GATEWAY_STATE_DIR"


def private_path(*names: str) -> Path:
    if named := os.environ.get(STATE_VARIABLE):
        return Path(named, *names)
    import platformdirs

    return platformdirs.user_state_path("mcp-gateway", appauthor=False).joinpath(*names)


def make_private_folder(folder: Path) -> None:
    """On Windows a folder under the user's profile is private by inheritance."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
