"""Derives from a URI a file name that is safe to store and replay on every turn, or none."""

import re
import unicodedata
from itertools import pairwise
from urllib.parse import unquote

from msgspec import Struct

from mcp_gateway.core import lazy
from mcp_gateway.engine.files import media_types
from mcp_gateway.engine.secrets.masks import PLACEHOLDER
from mcp_gateway.engine.secrets.randomness import is_token_segment
from mcp_gateway.engine.secrets.redactor import Redactor

MAX_NAME_BYTES = 255

# A single letter before a colon is a Windows drive, not a scheme.
_URI = lazy.regex(
    r"(?:(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+):)?(?://(?P<authority>[^/\\?#]*))?"
    r"(?P<path>[^?#]*)(?P<rest>.*)",
    re.DOTALL,
)
_SEPARATOR = lazy.regex(r"[/\\]")
# Controls, line separators, direction overrides, and the surrogates that stand for invalid UTF-8.
_UNSAFE = lazy.regex(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_INVALID_UTF8 = lazy.regex(r"[\ud800-\udfff]")
_EXTENSION = lazy.regex(r"(?<=.)\.([A-Za-z0-9_+-]{1,16})\Z", re.DOTALL)


class Location(Struct, frozen=True):
    """What a URI says about its file."""

    # The last segment, redacted and trimmed, if it can be a name.
    segment: str | None
    # The last segment exactly as the URI has it, if the URI is fit to be shown as it is.
    shown_as: str | None

    @property
    def extension(self) -> str:
        return _split(self.segment or "")[1]


def locate(uri: str, redactor: Redactor) -> Location:
    """Find a URI's last segment, and whether the URI is fit to be shown as it is."""
    # Redacting first keeps a secret whole even if it holds a character that divides a URI.
    masked = redactor.redact(uri)
    parts = _URI.fullmatch(masked)
    assert parts is not None
    scheme, authority = (parts["scheme"] or "").lower(), parts["authority"]
    if scheme and authority is None and (scheme == "data" or not _SEPARATOR.search(parts["path"])):
        return Location(None, None)
    decoded = unquote(parts["path"], errors="surrogateescape")
    original = [segment for segment in _SEPARATOR.split(decoded) if segment]
    segments = _masked_segments(decoded, redactor, is_web=scheme in ("http", "https"))
    is_fit = (
        bool(scheme and original)
        and masked == uri
        and segments == original
        and not (parts["rest"] or "@" in (authority or "") or _UNSAFE.search(uri + decoded))
        and not _SEPARATOR.match(decoded[-1:])
        and unquote(uri.rpartition("/")[2]) == original[-1]
    )
    last = _tidy(segments[-1], redactor) if segments else None
    return Location(last, original[-1] if is_fit else None)


def mask_uri(uri: str, redactor: Redactor) -> str:
    """Mask a URI's secrets and token-like segments, and change nothing else."""
    masked = redactor.redact(uri)
    parts = _URI.fullmatch(masked)
    assert parts is not None
    if (parts["scheme"] or "").lower() not in ("http", "https"):
        return masked
    path = "/".join(_mask_tokens(parts["path"].split("/")))
    return masked[: parts.start("path")] + path + parts["rest"]


def file_name(segment: str | None, media_type: str, redactor: Redactor) -> str | None:
    """Make a name from `segment`, with an extension that fits `media_type`."""
    name = _with_extension(segment, media_type) if segment else None
    if name and (masked := redactor.redact(name)) != name:
        # Changing the extension or cutting the stem happened to spell a secret.
        name = _with_extension(masked, media_type)
        return name if name and redactor.redact(name) == name else None
    return name


def default_name(media_type: str) -> str:
    """Make a name for a file that has none."""
    return f"file.{next(iter(media_types.extensions(media_type)), 'bin')}"


def _masked_segments(path: str, redactor: Redactor, *, is_web: bool) -> list[str]:
    # Invalid UTF-8 becomes a control character, which survives redaction and gives no name.
    masked = redactor.redact(_INVALID_UTF8.sub("\x01", path))
    segments = [each for each in _SEPARATOR.split(masked) if each]
    return _mask_tokens(segments) if is_web else segments


def _mask_tokens(segments: list[str]) -> list[str]:
    return [
        PLACEHOLDER if is_token_segment(segment, previous) else segment
        for previous, segment in pairwise(["", *segments])
    ]


def _tidy(segment: str, redactor: Redactor) -> str | None:
    if _UNSAFE.search(segment):
        return None
    return _trim(redactor.redact(unicodedata.normalize("NFC", segment))) or None


def _trim(name: str) -> str:
    end = len(name)
    while end and (name[end - 1] == "." or name[end - 1].isspace()):
        end -= 1
    return name[:end].lstrip()


def _split(name: str) -> tuple[str, str]:
    found = _EXTENSION.search(name)
    return (name[: found.start()], found[1].lower()) if found else (name, "")


def _with_extension(name: str, media_type: str) -> str | None:
    stem, extension = _split(name)
    if not (extension and _fits(extension, media_type)):
        fitting = media_types.extensions(media_type)
        if not fitting:
            return None
        stem, extension = name, fitting[0]
    room = MAX_NAME_BYTES - len(extension) - 1
    return f"{stem.encode()[:room].decode(errors='ignore')}.{extension}"


def _fits(extension: str, media_type: str) -> bool:
    if media_type == media_types.OCTET_STREAM:
        return True
    if media_types.essence(media_type) == media_types.PLAIN_TEXT:
        usual = media_types.from_extension(extension)
        return media_types.is_text(usual) if usual else extension != "bin"
    return extension in media_types.extensions(media_type)
