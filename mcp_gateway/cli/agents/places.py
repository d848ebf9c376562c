"""Finding an agent's files."""

from pathlib import Path

from mcp_gateway.cli.agents import backups
from mcp_gateway.cli.agents.formats import Format
from mcp_gateway.system.agent_files import user_files


def known_files(agent: Format) -> list[Path]:
    """The user's own that exist, and every other that `install` has changed for this agent."""
    return _distinct([*user_files(agent.name), *backups.changed_files(agent.name)])


def project_files(agent: Format) -> list[Path]:
    """The working folder's others. Somebody else may have written these."""
    known = known_files(agent)
    return _distinct([*known, *map(Path, agent.project_files)])[len(known) :]


def file_to_add_to(agent: Format) -> Path:
    first, *others = user_files(agent.name)
    beside = (path for path in (first, *others) if path.parent == first.parent and path.exists())
    return next(beside, first)


def _distinct(paths: list[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in filter(Path.is_file, paths):
        found.setdefault(path.resolve(), path)
    return list(found.values())
