"""Reads and writes the lock file: each server's tools and instructions as last reviewed."""

import json
from pathlib import Path

from msgspec import Struct, structs

from mcp_gateway.config.reading import read_text
from mcp_gateway.core import messages
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.messages import Json

FORMAT = 1


class Pins(Struct, frozen=True):
    """What was accepted of one server."""

    instructions: object = None
    tools: dict[str, Json] = {}


def lock_path(config_path: Path, wrapped: str | None = None) -> Path:
    """Return the lock file's path. A wrapped server has its own, so that it is pinned alone."""
    stem = config_path.name.removesuffix(".toml")
    if wrapped is not None:
        stem += f".wrapped.{wrapped}"
    return config_path.with_name(f"{stem}.lock")


def definition(tool: Json) -> Json:
    """Return what is pinned of a cleaned tool: all but `execution`, which only one era has."""
    return dict(json.loads(encode(messages.without(tool, "execution"))))


def dump(servers: dict[str, Pins]) -> bytes:
    """Serialise the pins in ASCII, so that an invisible character shows in a review."""
    pinned = {name: structs.asdict(pins) for name, pins in servers.items()}
    text = json.dumps({"format": FORMAT, "servers": pinned}, indent=2, sort_keys=True)
    return f"{text}\n".encode()


class LockFile:
    """The pins on disk, which `pin` may rewrite while gateways run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp: object = None
        self._servers: dict[str, Pins] | None = None

    def read(self) -> dict[str, Pins] | None:
        """Return the pins by server, or None if there is no file. A changed file is read again."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ConfigError(f"{self.path}: cannot be read: {error.strerror}.") from None
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        if stamp != self._stamp:
            self._servers, self._stamp = self._parse(read_text(self.path)), stamp
        return self._servers

    def _parse(self, text: str) -> dict[str, Pins]:
        try:
            document = json.loads(text)
            if document["format"] != FORMAT:
                raise ConfigError(f"{self.path}: was written by a newer mcp-gateway. Upgrade it.")
            return {
                name: Pins(pins["instructions"], dict(pins["tools"]))
                for name, pins in document["servers"].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ConfigError(
                f"{self.path}: is damaged. Restore it, or delete it and run `mcp-gateway pin`."
            ) from None
