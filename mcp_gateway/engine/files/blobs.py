"""Reads a file's bytes from base64, and keeps secrets out of them."""

from collections import Counter
from collections.abc import Callable

import pybase64

from mcp_gateway.engine.files import media_types
from mcp_gateway.engine.files.identify import bom_encoding, has_signature, looks_like_text
from mcp_gateway.engine.secrets import masks
from mcp_gateway.engine.secrets.masks import Masked
from mcp_gateway.engine.secrets.redactor import Redactor

_TO_STANDARD = str.maketrans("-_", "+/", " \t\r\n")


def encode(data: bytes) -> str:
    """Return the bytes in base64."""
    return pybase64.b64encode_as_string(data)


def decode(encoded: str) -> tuple[bytes, str]:
    """Return the bytes, and base64 for them that every client accepts. Raises ValueError."""
    try:
        if len(encoded) % 4 == 0:
            return pybase64.b64decode(encoded, validate=True), encoded
    except ValueError:
        pass
    if encoded.startswith("data:"):
        encoded = encoded.partition(";base64,")[2] or encoded
    digits = encoded.translate(_TO_STANDARD).rstrip("=")
    padded = digits + "=" * (-len(digits) % 4)
    return pybase64.b64decode(padded, validate=True), padded


def redact(
    data: bytes, media_type: str, redactor: Redactor, tally: Counter[str], masked: list[Masked]
) -> bytes | None:
    """Return a text file masked, and a binary file as it is, or None if it holds a secret.

    If anything is masked, the text is added to `masked`.
    """
    # Windows, for one, types a CSV file as a workbook.
    if not (media_types.is_text(media_type) or (not has_signature(data) and looks_like_text(data))):
        return None if redactor.holds_known_value(data) else data
    encoding = bom_encoding(data) or media_types.charset(media_type) or ""
    encoding += "-le" if encoding in ("utf-16", "utf-32") else ""

    def mask(text: bytes) -> bytes:
        needed = redactor.find_masks(text, tally)
        if not needed:
            return text
        masked.append(masks.apply_to_text(text, needed))
        return masks.apply_to_bytes(text, needed)

    is_wide = encoding.replace("-", "") in ("utf16le", "utf16be", "utf32le", "utf32be")
    return mask(_mask_as_utf8(data, encoding, mask) if is_wide else data)


def _mask_as_utf8(data: bytes, encoding: str, mask: Callable[[bytes], bytes]) -> bytes:
    """Apply every rule to text whose encoding hides ASCII from a search of its bytes."""
    whole = len(data) - len(data) % len("a".encode(encoding))
    try:
        narrow = data[:whole].decode(encoding, "surrogatepass").encode(errors="surrogatepass")
    except UnicodeError:
        return data
    safe = mask(narrow)
    if safe is narrow:
        return data
    return safe.decode(errors="surrogatepass").encode(encoding, "surrogatepass") + data[whole:]
