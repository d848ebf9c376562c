"""From bytes to text."""

import chardet
import webencodings

from mcp_gateway.engine.documents.jobs import UnreadableFileError
from mcp_gateway.engine.files.identify import looks_like_text, marked_encoding

# The standard decodes GBK as its superset, and leaves a few encodings out that mail still uses.
_CORRECTIONS = {"gbk": "gb18030", "replacement": None}


def warm_up() -> None:
    decode("déjà vu".encode("cp1252"), None)


def decode(data: bytes, declared: str | None) -> tuple[str, list[str]]:
    """The text, and what its reader should be told. A label means what it does to a browser."""
    remarks = []
    encoding = marked_encoding(data) or (declared and codec(declared))
    if not encoding:
        era, whole = chardet.EncodingEra.MODERN_WEB, len(data) + 1
        guess = chardet.detect(data, encoding_era=era, max_bytes=whole, prefer_superset=True)
        # chardet takes a log with colour codes for binary.
        if guess["encoding"] is None and not looks_like_text(data):
            raise UnreadableFileError("it declares no charset, and its bytes fit none")
        encoding = guess["encoding"] or "utf-8"
        if encoding != "utf-8" and not data.isascii():
            remarks.append(f"charset guessed: {encoding}")
    text = data.decode(encoding, "replace").removeprefix("\ufeff")
    if "\ufffd" in text:
        remarks.append(f"\ufffd marks bytes that are not {encoding}")
    return text, remarks


def codec(label: str) -> str | None:
    """Python's name for what a label means."""
    if standard := webencodings.lookup(label):
        label = _CORRECTIONS.get(standard.name, standard.codec_info.name) or label
    try:
        b"a".decode(label, "replace")
    except (LookupError, UnicodeError):  # Such as mail's "unknown-8bit".
        return None
    return label
