"""Finds the user's folders for this program, and the names that they can hold."""

import os
import re
import sys
from pathlib import Path

CONFIG_VARIABLE = "MCP_GATEWAY_CONFIG_DIR"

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
