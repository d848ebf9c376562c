"""Finds and makes the user's folders for this program: settings, cache and state."""

import os
import re
import sys
from pathlib import Path

CONFIG_VARIABLE = "MCP_GATEWAY_CONFIG_DIR"
STATE_VARIABLE = "MCP_GATEWAY_STATE_DIR"

_APPLICATION = "mcp-gateway"


def config_folder() -> Path:
    """Return the folder of the user's own gateway.toml."""
    if named := os.environ.get(CONFIG_VARIABLE):
        return Path(named)
    import platformdirs

    return platformdirs.user_config_path(_APPLICATION, appauthor=False)


def cache_folder() -> Path:
    """Return the folder in which servers' files are saved."""
    import platformdirs

    return platformdirs.user_cache_path(_APPLICATION, appauthor=False)


def storable_name(name: str) -> str:
    """Adapt a safe file name to what this system's folders can hold."""
    if sys.platform != "win32":
        return name
    # A colon would name another drive or a hidden stream, and CON a device.
    name = re.sub(r'[<>:"|?*]', "_", name)
    return f"_{name}" if re.match(r"(?i)(?:CON|PRN|AUX|NUL|COM\d|LPT\d) *(?:\.|$)", name) else name


def state_path(*names: str) -> Path:
    """Return a path in the state folder, which holds logins, backups and records."""
    if named := os.environ.get(STATE_VARIABLE):
        return Path(named, *names)
    import platformdirs

    return platformdirs.user_state_path(_APPLICATION, appauthor=False).joinpath(*names)


def make_private_folder(folder: Path) -> None:
    """Make a folder that only this user can open. On Windows it inherits that from the profile."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
