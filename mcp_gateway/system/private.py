"""Where the gateway keeps what only this user may read: logins and backups."""

from pathlib import Path

import platformdirs

# What moves `private_path`. A gateway whose agent withholds it would look in another place.
LOCATION_VARIABLE = "XDG_STATE_HOME"


def private_path(*names: str) -> Path:
    return platformdirs.user_state_path("mcp-gateway", appauthor=False).joinpath(*names)


def make_private_folder(folder: Path) -> None:
    """On Windows a folder under the user's profile is private by inheritance."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
