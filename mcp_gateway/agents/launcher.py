"""Builds and recognises the command with which an agent starts the gateway."""

import os
import re
import subprocess
import sys
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from mcp_gateway.agents.entries import LocalEntry, RemoteEntry
from mcp_gateway.config.load import FILE_VARIABLE
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.system.folders import CONFIG_VARIABLE, STATE_VARIABLE, config_folder, state_path

# -E and -P keep the server's PYTHONPATH and the working folder out of the gateway's imports.
MODULE = ["-E", "-P", "-m", "mcp_gateway"]
# They say where the gateway's files are, and mean nothing to a server.
OWN_VARIABLES = (FILE_VARIABLE, CONFIG_VARIABLE, STATE_VARIABLE)

_RUN = [*MODULE, "run"]
_OWN_OPTIONS = ("--name", "--agent", "--deliver", "--log-level", "-c")
_MAX_TRIAL_SECONDS = 30


@dataclass(frozen=True)
class RunArguments:
    """What follows `run` in an entry that `install` wrote."""

    # The gateway's own settings, by their flag.
    options: dict[str, Any] = field(default_factory=dict)
    # How to reach the server. It is empty if a gateway.toml says that.
    source: list[Any] = field(default_factory=list, repr=False)

    def command(self) -> list[Any]:
        """Build the whole command line, for this installation."""
        given = (flag for flag in _OWN_OPTIONS if flag in self.options)
        options = [word for flag in given for word in (flag, self.options[flag])]
        return [stable_python(), *_RUN, *options, *self.source]


def parse_installed(server: LocalEntry | RemoteEntry) -> RunArguments | None:
    """Parse an entry that any version of `install` wrote. Returns None for another."""
    if not isinstance(server, LocalEntry) or server.words[1 : len(_RUN) + 1] != _RUN:
        return None
    run, words = RunArguments(), server.words[len(_RUN) + 1 :]
    while words and words[0] != "--":
        word = words.pop(0)
        flag, is_joined, value = str(word).partition("=")
        flag = "-c" if flag == "--config" else flag
        if flag in _OWN_OPTIONS and (is_joined or words):
            run.options[flag] = value if is_joined else words.pop(0)
        else:
            run.source.append(word)
    run.source.extend(words)
    return run


def words_after_run(server: LocalEntry | RemoteEntry) -> list[Any] | None:
    """Return what follows `run` in an entry that starts the gateway, whoever wrote it."""
    words = server.words if isinstance(server, LocalEntry) else []
    for index, (first, second) in enumerate(pairwise(words)):
        if second == "run" and re.search(r"(?:\A|[/\\])mcp[-_]gateway(?:\.exe)?\Z", str(first)):
            return words[index + 2 :]
    return None


def locations_for(entry_variables: Container[str], *, is_withheld: bool) -> dict[str, str]:
    """Return the variables without which an entry would look elsewhere for this user's files.

    It would if its agent withholds those that have moved them, or if its own move them.
    """
    paths = {}
    if is_withheld and os.environ.get(FILE_VARIABLE):
        paths[FILE_VARIABLE] = Path(os.environ[FILE_VARIABLE]).expanduser()
    for own, standard, folder in (
        (CONFIG_VARIABLE, "XDG_CONFIG_HOME", config_folder()),
        (STATE_VARIABLE, "XDG_STATE_HOME", state_path()),
    ):
        is_lost = is_withheld and (os.environ.get(own) or os.environ.get(standard))
        if is_lost or standard in entry_variables or "HOME" in entry_variables:
            paths[own] = folder
    return {name: str(path.absolute()) for name, path in paths.items()}


def stable_python() -> str:
    """Return this Python's path, in a form that outlasts an upgrade."""
    # Homebrew deletes the folder of an old version, and keeps a link to the present one.
    linked = re.sub(r"/Cellar/([^/]+)/[^/]+/", r"/opt/\1/", sys.executable)
    return linked if Path(linked).exists() else sys.executable


def check_installed() -> None:
    """Refuse to point an agent at a gateway that it could not start, now or next week."""
    hint = "Install it with `pipx install` or `uv tool install`, and run this again."
    if any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents):
        raise ConfigError(
            f"This gateway runs from a cache, as under uvx, which may be emptied: {sys.prefix}. "
            + hint
        )
    if not has_gateway(stable_python()):
        raise ConfigError(f"The gateway is not installed in {stable_python()}. {hint}")


@cache
def has_gateway(python: str) -> bool:
    """Tell whether this Python can start the gateway, by trying."""
    try:
        trial = subprocess.run(
            [python, *MODULE, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MAX_TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0
