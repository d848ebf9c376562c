"""A folder of files that only this user can read, kept under a size. Gateways may share it."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

import platformdirs

from mcp_gateway.system.files import write_atomically
from mcp_gateway.system.folders import storable_name

# What a folder and a file's last block take on disk, so that tiny files are bounded too.
_ENTRY_OVERHEAD = 8192


def save(name: str, data: bytes, capacity: int) -> Path | None:
    """Save a file, and delete the oldest to make room. None if it is too large. Raises OSError."""
    if len(data) + _ENTRY_OVERHEAD > capacity:
        return None
    root = platformdirs.user_cache_path("mcp-gateway", appauthor=False) / "files"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root.chmod(0o700)
    entry = root / hashlib.sha256(name.encode() + b"/" + data).hexdigest()[:16]
    entry.mkdir(mode=0o700, exist_ok=True)
    # Written afresh, since an agent may have edited the last copy.
    write_atomically(path := entry / storable_name(name), data, 0o600)
    _trim(root, capacity, entry)
    return path


def _trim(root: Path, capacity: int, newest: Path) -> None:
    entries = []
    for entry in root.iterdir():
        with suppress(OSError):  # Another gateway is trimming too.
            size = _ENTRY_OVERHEAD + sum(file.lstat().st_size for file in entry.iterdir())
            entries.append((entry == newest, entry.stat().st_mtime_ns, size, entry))
    for is_newest, _, size, entry in sorted(entries, reverse=True):
        capacity -= size
        if capacity < 0 and not is_newest:
            shutil.rmtree(entry, ignore_errors=True)
