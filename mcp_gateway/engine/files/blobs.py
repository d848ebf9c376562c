"""A file's bytes: reading them from base64, and keeping secrets out of them."""

from collections import Counter

import pybase64

from mcp_gateway.engine.files import media_types
from mcp_gateway.engine.files.identify import has_signature, looks_like_text, marked_encoding
from mcp_gateway.engine.secrets import masks
from mcp_gateway.engine.secrets.masks import Masked
from mcp_gateway.engine.secrets.redactor import Redactor

_TO_STANDARD = str.maketrans("-_", "+/", " \t\r\n")


def encode(data: bytes) -> str:
    return pybase64.b64encode_as_string(data)


def decode(encoded: str) -> tuple[bytes, str]:
    """The bytes, and base64 for them that every client accepts. Raises ValueError."""
    try:
        if len(encoded) % 4 == 0:
            return pybase64.b64decode(encoded, validate=True), encoded
    except ValueError:
        pass
    if encoded.startswith("data:"):
        encoded = encoded.partition(";base64,")[2] or encoded
    digits = encoded.translate(_TO_STANDARD).rstrip("=")
    mended = digits + "=" * (-len(digits) % 4)
    return pybase64.b64decode(mended, validate=True), mended


def redact(
    data: bytes,
    media_type: str,
    redactor: Redactor,
    tally: Counter[str],
    masked: list[Masked],
) -> bytes | None:
    """A text file with its secrets masked; a binary file as it is, or None if it holds one.

    If anything is masked, the text is added to `masked`.
    """
    # Windows, for one, types a CSV file as a workbook.
    if not (media_types.is_text(media_type) or (not has_signature(data) and looks_like_text(data))):
        return None if redactor.holds_known_value(data) else data
    encoding = marked_encoding(data) or media_types.charset(media_type) or ""
    encoding += "-le" if encoding in ("utf-16", "utf-32") else ""
    if encoding.replace("-", "") in ("utf16le", "utf16be", "utf32le", "utf32be"):
        data = _redact_wide(data, encoding, redactor, tally, masked)
    return _redact_bytes(data, redactor, tally, masked)


def _redact_bytes(
    data: bytes, redactor: Redactor, tally: Counter[str], masked: list[Masked]
) -> bytes:
    needed = redactor.masks(data, tally)
    if not needed:
        return data
    masked.append(masks.in_text(data, needed))
    return masks.in_bytes(data, needed)


def _redact_wide(
    data: bytes, encoding: str, redactor: Redactor, tally: Counter[str], masked: list[Masked]
) -> bytes:
    """Apply every rule to text whose encoding hides ASCII from a search of its bytes."""
    whole = len(data) - len(data) % len("a".encode(encoding))
    try:
        narrow = data[:whole].decode(encoding, "surrogatepass").encode(errors="surrogatepass")
    except UnicodeError:
        return data
    safe = _redact_bytes(narrow, redactor, tally, masked)
    if safe is narrow:
        return data
    return safe.decode(errors="surrogatepass").encode(encoding, "surrogatepass") + data[whole:]
