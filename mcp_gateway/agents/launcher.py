"""The command with which an agent starts the gateway, and the gateway's own part of an entry."""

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

from mcp_gateway.agents.entries import Local, Remote
from mcp_gateway.config.load import FILE_VARIABLE
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.system.folders import CONFIG_VARIABLE, config_folder
from mcp_gateway.system.private import STATE_VARIABLE, private_path

# -E and -P keep the server's PYTHONPATH and the working folder out of the gateway's imports.
MODULE = ["-E", "-P", "-m", "mcp_gateway"]
# They say where the gateway's files are, and mean nothing to a server.
OWN_VARIABLES = (FILE_VARIABLE, CONFIG_VARIABLE, STATE_VARIABLE)

_RUN = [*MODULE, "run"]
_OWN_OPTIONS = ("--name", "--agent", "--deliver", "--log-level", "-c")
_TRIAL_SECONDS = 30


@dataclass(frozen=True)
class Run:
    """What follows `run`."""

    # The gateway's own settings, by their flag.
    options: dict[str, Any] = field(default_factory=dict)
    # How to reach the server. It is empty if a gateway.toml says that.
    source: list[Any] = field(default_factory=list, repr=False)

    def command(self) -> list[Any]:
        given = (flag for flag in _OWN_OPTIONS if flag in self.options)
        options = [word for flag in given for word in (flag, self.options[flag])]
        return [lasting_python(), *_RUN, *options, *self.source]


def installed_run(server: Local | Remote) -> Run | None:
    """None unless `install` wrote this entry, in any version."""
    if not isinstance(server, Local) or server.words[1 : len(_RUN) + 1] != _RUN:
        return None
    run, words = Run(), server.words[len(_RUN) + 1 :]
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


def run_arguments(server: Local | Remote) -> list[Any] | None:
    """What follows `run` in an entry that starts the gateway, whoever wrote it."""
    words = server.words if isinstance(server, Local) else []
    for index, (first, second) in enumerate(pairwise(words)):
        if second == "run" and re.search(r"(?:\A|[/\\])mcp[-_]gateway(?:\.exe)?\Z", str(first)):
            return words[index + 2 :]
    return None


def locations_for(entry_variables: Container[str], *, is_withheld: bool) -> dict[str, str]:
    """The variables without which an entry would look elsewhere for this user's files.

    It would if its agent withholds those that have moved them, or if its own move them.
    """
    paths = {}
    if is_withheld and os.environ.get(FILE_VARIABLE):
        paths[FILE_VARIABLE] = Path(os.environ[FILE_VARIABLE]).expanduser()
    for own, standard, folder in (
        (CONFIG_VARIABLE, "XDG_CONFIG_HOME", config_folder()),
        (STATE_VARIABLE, "XDG_STATE_HOME", private_path()),
    ):
        is_lost = is_withheld and (os.environ.get(own) or os.environ.get(standard))
        if is_lost or standard in entry_variables or "HOME" in entry_variables:
            paths[own] = folder
    return {name: str(path.absolute()) for name, path in paths.items()}


def lasting_python() -> str:
    """This Python, by a path that an upgrade keeps."""
    # Homebrew deletes the folder of an old version, and keeps a link to the present one.
    linked = re.sub(r"/Cellar/([^/]+)/[^/]+/", r"/opt/\1/", sys.executable)
    return linked if Path(linked).exists() else sys.executable


def check_installed() -> None:
    """Refuse to point an agent at a gateway that it could not start, now or next week."""
    mend = "Install it with `pipx install` or `uv tool install`, and run this again."
    if any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents):
        raise ConfigError(
            f"This gateway runs from a cache, as under uvx, which may be emptied: {sys.prefix}. "
            + mend
        )
    if not has_gateway(lasting_python()):
        raise ConfigError(f"The gateway is not installed in {lasting_python()}. {mend}")


@cache
def has_gateway(python: str) -> bool:
    try:
        trial = subprocess.run(
            [python, *MODULE, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0
