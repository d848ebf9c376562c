"""Finding an agent's files."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from mcp_gateway.agents import backups
from mcp_gateway.agents.formats import SettingsFormat
from mcp_gateway.system.agent_files import user_files


def known_files(agent: SettingsFormat) -> list[Path]:
    """The user's own that exist, and every other that `install` has changed for this agent."""
    return existing([*user_files(agent.name), *backups.changed_files(agent.name)])


def project_files(agent: SettingsFormat) -> list[Path]:
    """The working folder's others. Somebody else may have written these."""
    known = known_files(agent)
    return existing([*known, *map(Path, agent.project_files)])[len(known) :]


def file_to_add_to(agent: SettingsFormat) -> Path:
    first, *others = user_files(agent.name)
    beside = (path for path in existing([first, *others]) if path.parent == first.parent)
    return next(beside, first)


def existing(paths: Iterable[Path]) -> list[Path]:
    """Each file once, by the first path that leads to it."""
    found: dict[Path, Path] = {}
    for path in filter(_may_exist, paths):
        found.setdefault(target(path), path)
    return list(found.values())


def target(path: Path) -> Path:
    # `Path.resolve` raises on a loop of links before Python 3.13.
    return Path(os.path.realpath(path))


def _may_exist(path: Path) -> bool:
    """A file that cannot be looked at may hold servers, so reading it must say why.

    A device or a pipe is passed over, since reading it might never end.
    """
    try:
        return stat.S_IFMT(path.stat().st_mode) in (stat.S_IFREG, stat.S_IFDIR)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return True
