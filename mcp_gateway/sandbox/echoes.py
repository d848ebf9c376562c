"""Takes the real values out of what a credential's host answers. Lengths stay as they are.

A server can have its host echo guesses. So nothing here may depend on a part of a value, neither
what is replaced nor what is held back, or the server would learn the value letter by letter.
"""

import json
import re
import string
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from mcp_gateway.engine.secrets import spellings
from mcp_gateway.engine.secrets.automata import compile_any

# In these spellings the server gets its stand-in back, and can go on using it.
_SPELLINGS: Sequence[Callable[[str], str]] = (
    str,
    partial(quote, safe=""),
    lambda text: json.dumps(text)[1:-1],
    str.lower,
    str.upper,
)
_FILLER = b"X"
# What the escapes, base64 and UTF-16 add to a value's own characters.
_IN_ANY_SPELLING = string.ascii_letters + string.digits + "%\\&#;+/=_-\0"
_MAX_BYTES_PER_CHARACTER = 16
_WRAPPED_BASE64 = re.compile(rb"[A-Za-z0-9+/]{60}(?:\r\n?|\n)\Z")


class EchoFilter:
    """Finds a sandbox's real values, the keys of `stand_ins`, in every known spelling."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._reals = reals = sorted(stand_ins, key=len, reverse=True)
        self._exact = {
            spell(real).encode(): spell(stand_ins[real]).encode()
            for real in reals
            for spell in reversed(_SPELLINGS)  # Of two that are equal, the plainer wins.
        }
        self._alphabet = "".join({*_IN_ANY_SPELLING, *"".join(reals)}).encode()
        self._longest = max(map(len, reals), default=0) * _MAX_BYTES_PER_CHARACTER

    @cached_property
    def _any_spelling(self) -> Any:
        return compile_any(map(spellings.pattern, self._reals))

    def remove(self, data: bytes, encoded: Mapping[bytes, bytes]) -> bytes:
        """Replace each real value. `encoded` has the rewritten Basic values of the request."""
        for real, stand_in in (*encoded.items(), *self._exact.items()):
            data = data.replace(real, stand_in.ljust(len(real), _FILLER)[: len(real)])
        if not self._reals:
            return data
        return bytes(self._any_spelling.sub(lambda found: _FILLER * len(found[0]), data))

    def bytes_to_hold(self, data: bytes) -> int:
        """Count the bytes at the end that must wait for the next ones: the whole last word."""
        end = data[-self._longest :]
        before = end.rstrip(self._alphabet)
        if _WRAPPED_BASE64.search(before):
            return len(end)
        return len(end) - len(before)


class BodyFilter:
    """Filters one answer's body, which may be cut anywhere."""

    def __init__(self, echoes: EchoFilter, encoded: Mapping[bytes, bytes]) -> None:
        self._echoes = echoes
        self._encoded = encoded
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        """Take the next chunk, and return what can be passed on now."""
        data = self._echoes.remove(self._held + chunk, self._encoded)
        ready = len(data) - self._echoes.bytes_to_hold(data)
        self._held = data[ready:]
        return data[:ready]

    def end(self) -> bytes:
        """Return the rest of a body that came whole. A broken one may end in half a value."""
        return self._held
