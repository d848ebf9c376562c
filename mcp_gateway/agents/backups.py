"""Keeps a copy of an agent's file from before each change.

They hold credentials, so they are kept in a private folder and not beside a file that may be in
a repository. A copy made by an install is named after what that install wrote, so while the file
is untouched its earlier bytes can be found again.
"""

import hashlib
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from mcp_gateway.system.files import write_atomically
from mcp_gateway.system.folders import make_private_folder, state_path

_FORMAT_VERSION = "v1"


def save(agent: str, path: Path, content: bytes, installed: bytes | None) -> Path:
    """Back up `content`, and return where. `installed` is what an install puts in its place."""
    folder = _folder(path)
    make_private_folder(folder)
    origin = {"agent": agent, "path": str(path)}
    write_atomically(folder.with_suffix(".json"), json.dumps(origin).encode())
    occasion = "undo" if installed is None else _digest(installed)
    backup = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{occasion}{path.suffix}"
    write_atomically(backup, content, mode=0o600)
    return backup


def content_before_installs(path: Path, content: bytes) -> bytes:
    """Return the file as it was before those installs that nothing else has followed."""
    for backup in sorted(_folder(path).glob("[0-9]*"), reverse=True):
        if f"-{_digest(content)}" in backup.name:
            content = backup.read_bytes()
    return content


def changed_files(agent: str) -> list[Path]:
    """List every file that has been changed for this agent, a project's too."""
    paths = []
    for file in state_path("backups", _FORMAT_VERSION).glob("*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads(file.read_bytes())
            if origin["agent"] == agent:
                paths.append(Path(origin["path"]))
    return sorted(paths)


def _folder(path: Path) -> Path:
    return state_path("backups", _FORMAT_VERSION, _digest(os.fsencode(path.resolve())))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
