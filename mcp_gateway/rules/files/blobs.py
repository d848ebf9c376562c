"""A file's bytes: reading them from base64, and keeping secrets out of them."""

from collections import Counter
from collections.abc import Callable

import pybase64

from mcp_gateway.rules.files import media_types
from mcp_gateway.rules.files.identify import has_signature, looks_like_text, marked_encoding
from mcp_gateway.rules.secrets.redactor import Redactor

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
    on_masked: Callable[[str, str], None],
) -> bytes | None:
    """A text file with its secrets masked; a binary file as it is, or None if it holds one.

    `on_masked` is given the text after and before, if anything was masked.
    """
    # Windows, for one, types a CSV file as a workbook.
    if not (media_types.is_text(media_type) or (not has_signature(data) and looks_like_text(data))):
        return None if redactor.holds_known_value(data) else data
    encoding = marked_encoding(data) or media_types.charset(media_type) or ""
    encoding += "-le" if encoding in ("utf-16", "utf-32") else ""
    if encoding.replace("-", "") not in ("utf16le", "utf16be", "utf32le", "utf32be"):
        encoding = "utf-8"
    masked = redactor.data(_redact_wide(data, encoding, redactor, tally), tally)
    if masked is not data:
        on_masked(masked.decode(encoding, "replace"), data.decode(encoding, "replace"))
    return masked


def _redact_wide(data: bytes, encoding: str, redactor: Redactor, tally: Counter[str]) -> bytes:
    """Apply every rule to text whose encoding hides ASCII from a search of its bytes."""
    if encoding == "utf-8":
        return data
    whole = len(data) - len(data) % len("a".encode(encoding))
    try:
        narrow = data[:whole].decode(encoding, "surrogatepass").encode(errors="surrogatepass")
    except UnicodeError:
        return data
    masked = redactor.data(narrow, tally)
    if masked is narrow:
        return data
    return masked.decode(errors="surrogatepass").encode(encoding, "surrogatepass") + data[whole:]
