"""Finds the values inside a setting whose syntax is unknown: in named pairs, and in URLs."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from urllib.parse import unquote

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.randomness import is_plain_words, is_token_segment, looks_random

_MAX_VALUE_LENGTH = 4096

_NAME = lazy.regex(
    r"(?<![\w.*-])([\w.-]++)[\"'\]]?\s*+=\s*|(?<![^\s\"'{,;=])([\w-]++)[\"']?:(?!//)[ \t]*"
)
_QUOTED = lazy.regex(r'"([^"]*)"|\'([^\']*)\'|\{((?:[^{}"]|\}\})*+)\}(?=;|\Z)')
_NEXT_PAIR = r"[;&,]\s*[\w .-]{1,60}[=:]|;\s|;?[\"']?\Z|[\"'](?:\s|[,}])"
_WORD_END = lazy.regex(rf"\s|{_NEXT_PAIR}")
_LINE_END = lazy.regex(rf"[\r\n]|{_NEXT_PAIR}")
_FIELD_END = lazy.regex(r";")
_ANY_SEPARATOR = lazy.regex(r"[\s;&|#,<>)\"']")
_CONNECTION_STRING = lazy.regex(r";\s*[\w ]{1,60}=")
_AUTHORIZATION = lazy.regex(r"[A-Za-z-]+ [^\s;&,\"']+")

_URL = lazy.regex(r"\b[a-z][a-z0-9+.-]{0,30}://[^\s\"'<>]+", re.IGNORECASE)
_WHOLE_URL = lazy.regex(r"[a-z][a-z0-9+.:-]{0,30}://\S+", re.IGNORECASE)
# People leave `/`, `#` and `@` unescaped. A port and a path are no password.
_PASSWORD = lazy.regex(r"[^:/]*:(?!\d+(?:[/?,]|\Z))(.+?)@(?=[^@/?]*(?:[/?]|\Z))")
# Without a scheme: a proxy variable, or a driver's own form.
_BARE_PASSWORD = lazy.regex(
    r"(?:\A[\w.-]+:(?!//)|:thin:\w+/)(\S{1,256})@(?:tcp\(|unix\(|//|[\w.-]+:\d+/?\Z)"
)
_MIN_SEGMENT_LENGTH = 8


def find_pairs(text: str, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Yield the name and each reading of every `name=value` or `name: value` that is wanted.

    Where a value ends depends on whether this is a shell command, a query or a connection string,
    and a password may hold any separator. So a pair can have several readings, and all are masked.
    """
    has_fields = _CONNECTION_STRING.search(text) is not None
    for pair in _NAME.finditer(text):
        if is_wanted(name := pair[1] or pair[2]):
            rest = text[pair.end() : pair.end() + _MAX_VALUE_LENGTH]
            is_query = text[max(pair.start() - 1, 0) : pair.start()] in ("?", "&", "[")
            for value in _readings(name, rest, is_header=bool(pair[2]), has_fields=has_fields):
                yield name, value
                if is_query and "%" in value:
                    yield name, unquote(value)


def _readings(name: str, rest: str, *, is_header: bool, has_fields: bool) -> Iterator[str]:
    if quoted := _QUOTED.match(rest):
        yield quoted[3].replace("}}", "}") if quoted[3] else quoted[quoted.lastindex or 0]
        return
    if name.lower() == "cookie":
        yield rest
        return
    if name.lower().endswith("authorization") and (with_scheme := _AUTHORIZATION.match(rest)):
        yield with_scheme[0]
        return
    yield _until(_LINE_END if is_header else _WORD_END, rest)
    if has_fields and not is_header and "=" not in (field := _until(_FIELD_END, rest)).rstrip("="):
        yield field.strip()
    # Not the first word of a phrase, which would then be masked everywhere.
    if not is_plain_words(shortest := _until(_ANY_SEPARATOR, rest)) or shortest[-1:].isdigit():
        yield shortest


def _until(end: re.Pattern[str], text: str) -> str:
    found = end.search(text)
    return text[: found.start()] if found else text


def in_urls(text: str) -> Iterator[str]:
    """Yield the credentials in each URL that a text holds."""
    for url in [text] if _WHOLE_URL.fullmatch(text) else _URL.findall(text):
        for each in re.split(r"[,;](?=\w+://)", url):
            yield from in_url(each)
    yield from _BARE_PASSWORD.findall(text)


def in_url(url: str, is_server: bool = False) -> Iterator[str]:
    """Yield the credentials in a URL's user part and path. More counts as one in a server's URL."""
    rest = url.partition("://")[2]
    if password := _PASSWORD.match(rest):
        yield from (password[1], unquote(password[1]))
    authority, _, path = re.split(r"[?#]", rest)[0].partition("/")
    user = unquote(authority.rpartition("@")[0].partition(":")[0])
    if looks_random(user):
        yield user
    if not url.lower().startswith(("http", "ws")):
        return
    segments = [unquote(segment) for segment in path.split("/") if segment]
    # A bridge such as mcp-remote gets a server's URL as an argument.
    is_server = is_server or bool({"mcp", "sse"} & set(segments[-2:]))
    for previous, segment in pairwise(["", *segments]):
        if not is_server:
            is_secret = is_token_segment(segment, previous)
        else:
            is_long = len(segment) >= _MIN_SEGMENT_LENGTH
            is_secret = previous == "sse" or (is_long and not is_plain_words(segment))
        if is_secret:
            yield segment
