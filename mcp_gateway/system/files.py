"""Writing a file so that a crash or a reader never meets half of it."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_PRIVATE = 0o600


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Without `mode`, an existing file keeps its own and a new one is private."""
    path = path.resolve()  # Replacing a link would cut it off from its target.
    if mode is None:
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else _PRIVATE
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".mcp-gateway-")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        temporary.chmod(mode)
        temporary.replace(path)
    finally:
        with suppress(FileNotFoundError):
            temporary.unlink()
