"""Makes handles: URIs that stand in for ones that are unfit to show, and lead back to them."""

import hashlib
import os
import re
from urllib.parse import quote

from mcp_gateway.core import lazy
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import InvalidParamsError

SCHEME = "mcp-gateway:"

HANDLE = lazy.regex(
    r"mcp-gateway://(?P<server>[\w-]+)/(?P<id>[0-9a-f]{16})/(?P<rest>.*)", re.DOTALL
)
_MAX_CHARACTERS = 8 << 20
_ENTRY_OVERHEAD = 256


def is_handle(uri: str) -> bool:
    """Tell whether a URI is in the gateway's scheme, whoever made it."""
    return uri.lstrip()[: len(SCHEME)].lower() == SCHEME


def server_of(uri: str) -> str | None:
    """Return the server that a handle belongs to."""
    handle = HANDLE.fullmatch(uri)
    return handle["server"] if handle else None


class Handles:
    """One client's handles. The key is secret, so an id reveals nothing and cannot be forged."""

    def __init__(self, key: bytes | None = None) -> None:
        self._key = key or os.urandom(32)
        self._originals: BoundedTable[tuple[str, str], tuple[str, bool]] = BoundedTable(
            _MAX_CHARACTERS
        )

    def for_uri(self, server: str, uri: str, name: str) -> str:
        """Return a handle for a URI, which ends in the file's name."""
        return self._create(server, uri, is_prefix=False) + quote(name, safe="")

    def for_template(self, server: str, template: str, hidden: int) -> str:
        """Return a template with a handle in place of its first `hidden` characters."""
        return self._create(server, template[:hidden], is_prefix=True) + template[hidden:]

    def restore(self, server: str, text: str) -> str:
        """Return the original if `text` is a handle of this server, and any other text as it is."""
        handle = HANDLE.fullmatch(text)
        if handle is None or handle["server"] != server:
            return text
        entry = self._find(server, handle["id"])
        if entry is None:
            raise InvalidParamsError(
                f"The gateway no longer knows the URI {text}. "
                "Repeat the call that returned it to get a new one."
            )
        original, is_prefix = entry
        return original + handle["rest"] if is_prefix else original

    def _create(self, server: str, original: str, *, is_prefix: bool) -> str:
        message = f"{server} {is_prefix} {original}".encode(errors="surrogatepass")
        handle_id = hashlib.blake2b(message, key=self._key, digest_size=8).hexdigest()
        self._keep(server, handle_id, original, is_prefix)
        return f"{SCHEME}//{server}/{handle_id}/"

    def _keep(self, server: str, handle_id: str, original: str, is_prefix: bool) -> None:
        weight = len(original) + _ENTRY_OVERHEAD
        if weight < _MAX_CHARACTERS // 16:  # A data: URI must not push all the others out.
            self._originals.put((server, handle_id), (original, is_prefix), weight)

    def _find(self, server: str, handle_id: str) -> tuple[str, bool] | None:
        return self._originals.get((server, handle_id))
