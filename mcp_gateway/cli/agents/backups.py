"""Copies of an agent's file from before each change.

They hold credentials, so they are kept in a private folder and not beside a file that may be in
a repository. A copy made by an install is named after what that install wrote, so while the file
is untouched its earlier bytes can be found again.
"""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path

from mcp_gateway.system.files import write_atomically
from mcp_gateway.system.private import make_private_folder, private_path

_FORMAT_VERSION = "v1"


def keep(path: Path, content: bytes, installed: bytes | None) -> Path:
    """`installed` is what an install is about to write in its place."""
    folder = _folder(path)
    make_private_folder(folder)
    occasion = "undo" if installed is None else _digest(installed)
    backup = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{occasion}{path.suffix}"
    write_atomically(backup, content, mode=0o600)
    return backup


def before_installs(path: Path, content: bytes) -> bytes:
    """The file as it was before those installs that nothing else has followed."""
    for backup in sorted(_folder(path).glob("[0-9]*"), reverse=True):
        if f"-{_digest(content)}" in backup.name:
            content = backup.read_bytes()
    return content


def _folder(path: Path) -> Path:
    return private_path("backups", _FORMAT_VERSION, _digest(os.fsencode(path.resolve())))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
