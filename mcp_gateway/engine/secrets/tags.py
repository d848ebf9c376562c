"""Makes tags, which tell one mask from another without giving its value away."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.masks import OPENING, TAG_DIGITS

KEY_BYTES = 32

_JSON_ESCAPE = lazy.regex(rb'\\++(?:u00([2-7][0-9a-fA-F])|(["/]))?')


def random_key() -> bytes:
    """Return a new key for tags."""
    return os.urandom(KEY_BYTES)


class Tags:
    """Makes one client's masks. The key is loaded when the first is needed."""

    def __init__(self, load_key: Callable[[], bytes] = random_key) -> None:
        self._load_key = load_key

    def mask(self, secret: bytes) -> str:
        """Return the tagged mask for a secret."""
        return f"{OPENING}:{self._digest(_unescaped(secret), b'mask', TAG_DIGITS // 2)}]"

    def sign(self, data: bytes) -> str:
        """Return a signature that only this client's gateways can make."""
        return self._digest(data, b"signature", 16)

    def _digest(self, data: bytes, purpose: bytes, size: int) -> str:
        return hashlib.blake2b(data, key=self._key, person=purpose, digest_size=size).hexdigest()

    @cached_property
    def _key(self) -> bytes:
        return self._load_key()


def _unescaped(secret: bytes) -> bytes:
    """Undo JSON's escapes, so that a value has one tag however often it was wrapped in JSON."""
    if b"\\" not in secret:
        return secret
    return _JSON_ESCAPE.sub(
        lambda escape: bytes.fromhex(escape[1].decode()) if escape[1] else escape[2] or b"\\",
        secret,
    )
