"""Finds the word that every mask holds, also where base64 hides it."""

from collections.abc import Iterator
from contextlib import suppress

from mcp_gateway.core import lazy
from mcp_gateway.core.codec import encode
from mcp_gateway.core.messages import Json, field
from mcp_gateway.engine.files import blobs
from mcp_gateway.engine.secrets.masks import may_hold_mask
from mcp_gateway.engine.secrets.spellings import base64_digits
from mcp_gateway.engine.write_back.memory import MaskMemory

# The last is in UTF-16. Without the outer NUL, both byte orders are the same.
_WORDS = (b"EDACTED", b"edacted", "EDACTED".encode("utf-16-le")[:-1])
_IN_BASE64 = [digits for word in _WORDS for digits in base64_digits(word)]
_ENCODED_WORD = lazy.regex("|".join(_IN_BASE64))
_WRAPPING = lazy.regex(r"\s++|\\++[rn]")
_DIGITS = lazy.regex(r"[\w+/-]*+")
# In digits: enough for the rest of a mask on each side of the word, in UTF-16.
_REACH = 48
# Below it, one search for all the spellings is quicker than one for each.
_SHORT = 256
_KEYS_OF_AN_EDIT = (
    lazy.regex(r'"(?:old|search|find|needle|original)\w*":'),
    lazy.regex(r'(?i:path|file)\w*":'),
)


def needs_check(request: Json, memory: MaskMemory) -> bool:
    """Tell quickly whether a request may hold a mask or a placeholder, or edit beside a value."""
    if request["method"] != "tools/call":
        return False
    text = encode(field(request, "params").get("arguments")).decode()
    if may_hold_mask(text) or _may_be_encoded(text):
        return True
    return memory.knows_files and all(each.search(text) for each in _KEYS_OF_AN_EDIT)


def encoded_mentions(text: str) -> Iterator[str]:
    """Decode the surroundings of each place where base64 inside a text spells the word."""
    if not _may_be_encoded(text):
        return
    digits = _WRAPPING.sub("", text)
    for word in _ENCODED_WORD.finditer(digits):
        before = _run(digits[max(word.start() - _REACH, 0) : word.start()][::-1])[::-1]
        window = before + _run(digits[word.start() : word.end() + _REACH])
        for shift in range(4):  # Where the base64 begins is not known.
            part = window[shift:]
            with suppress(ValueError):
                data = blobs.decode(part[:-1] if len(part) % 4 == 1 else part)[0]
                yield data.replace(b"\0", b"").decode("latin-1")


def _may_be_encoded(text: str) -> bool:
    if "\\" in text or "\n" in text:
        for wrapping in ("\\r", "\\n", "\\t", "\\", "\r", "\n", "\t", " "):
            text = text.replace(wrapping, "")
    if len(text) < _SHORT:
        return _ENCODED_WORD.search(text) is not None
    return any(map(text.__contains__, _IN_BASE64))


def _run(text: str) -> str:
    digits = _DIGITS.match(text)
    return digits[0] if digits else ""
