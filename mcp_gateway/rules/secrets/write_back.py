"""Stopping an agent from writing a masked file back over the real credential.

A mask is recognised by the text beside it, so a call that merely mentions the placeholder passes.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pybase64

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER, KnownValues

_MAX_CONTEXTS = 8192
# Enough to know a file by, and few enough that one file does not push the others out.
_MAX_MASKS_OF_A_TEXT = 512
_WINDOW = 160
_CONTEXT_LENGTH = 24
# Less than this from other lines would match by chance.
_DISTINCTIVE_LENGTH = 12

_LINE_BREAK = re.compile(r"[\r\n]|\\n")
# Servers add line numbers and diff signs on reading; agents re-indent and re-quote on writing.
_LINE_PREFIX = re.compile(r"\A\s*(?:(?:\S+:)?\d+[:\t→|]|[+-](?!-))")
_LAYOUT = re.compile(r"\\[nrt]|[\s\"'\\\ufeff]")
_NAME = re.compile(r"(?:\\n|(?<![\w\\-]))([\w-]++)[\"'\\]*\s*[=:][\s\"'\\]*\Z")
_WORD = re.compile(r"\w")
_BASE64 = re.compile(r"[A-Za-z0-9+/\s]{16,}+={0,2}\s*")
_ENCODED_PLACEHOLDER = KnownValues([PLACEHOLDER])


class MaskMemory:
    """The surroundings of the masks that one client has been shown."""

    def __init__(self) -> None:
        self._contexts: BoundedTable[tuple[str, str], bool] = BoundedTable(_MAX_CONTEXTS)

    def __bool__(self) -> bool:
        return len(self._contexts) > 0

    def remember(self, masked: str, original: str = "") -> None:
        """Note the masks in `masked`, but not placeholders that `original` already held."""
        literal = set(_contexts(original, _MAX_MASKS_OF_A_TEXT))
        for context in _contexts(masked, _MAX_MASKS_OF_A_TEXT):
            if context not in literal:
                self._contexts.put(context, True)

    def recognises(self, text: str) -> bool:
        if _BASE64.fullmatch(text) and _ENCODED_PLACEHOLDER.found_in(text.encode()):
            with suppress(ValueError):
                text = pybase64.b64decode(text).decode(errors="replace")
        return any(self._contexts.get(context) for context in _contexts(text))


def _contexts(text: str, most: int | None = None) -> Iterator[tuple[str, str]]:
    for mask in islice(re.finditer(re.escape(PLACEHOLDER), text), most):
        before = _LINE_BREAK.split(text[max(mask.start() - _WINDOW, 0) : mask.start()])
        after = _LINE_BREAK.split(text[mask.end() : mask.end() + _WINDOW])
        before = [_LAYOUT.sub("", _LINE_PREFIX.sub("", line)) for line in before]
        after = [_LAYOUT.sub("", _LINE_PREFIX.sub("", line)) for line in after]
        left, right = "".join(before)[-_CONTEXT_LENGTH:], "".join(after)[:_CONTEXT_LENGTH]
        if name := _NAME.search(text, max(mask.start() - _WINDOW, 0), mask.start()):
            yield "named", name[1]
        if _WORD.search(before[-1]):
            yield "line starts", before[-1][-_CONTEXT_LENGTH:]
        else:
            yield "between", f"{left}\n{right}"
            if len(left) >= _DISTINCTIVE_LENGTH:
                yield "follows", left
        if len(right) >= _DISTINCTIVE_LENGTH:
            yield "precedes", right
