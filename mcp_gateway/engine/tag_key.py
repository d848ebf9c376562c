"""Stores the key of a user's tags, so that a mask means the same in all of their gateways."""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from mcp_gateway.core.logs import log
from mcp_gateway.engine.secrets.tags import KEY_BYTES, random_key
from mcp_gateway.system.files import write_atomically
from mcp_gateway.system.folders import make_private_folder, state_path

# The number is the format's version.
FILE_NAME = "tags-v1.key"


def load_tag_key() -> bytes:
    """Return the key in the state folder, creating it if need be."""
    return _key_at(state_path(FILE_NAME))


def load_tag_key_of(*client: str) -> bytes:
    """Derive the key of one client of `serve`, whose tags must mean nothing to another."""
    return hashlib.blake2b(json.dumps(client).encode(), key=load_tag_key()).digest()[:KEY_BYTES]


@cache
def _key_at(path: Path) -> bytes:
    try:
        if not path.exists():
            _create(path)
        if len(path.read_bytes()) != KEY_BYTES:
            log.warning("%s was damaged, and is replaced. Masks get new tags.", path)
            write_atomically(path, random_key())
        return path.read_bytes()
    except OSError as error:
        # No harm follows: a tag that a gateway does not know is refused.
        log.warning("cannot use %s (%s), so tags change with each start.", path, error.strerror)
        return random_key()


def _create(path: Path) -> None:
    """Link a whole file into place, so that gateways which start together agree on one key."""
    make_private_folder(path.parent)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        write_atomically(draft, random_key())
        with suppress(FileExistsError):
            os.link(draft, path)
