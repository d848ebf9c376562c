"""Finding `name=value` and `name: value` in text of unknown syntax.

Where a value ends depends on whether this is a shell command, a query or a connection string, and a
password may hold any separator. So a pair can have several readings, and all of them are masked.
"""

import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.tokens import is_plain_words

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


def pairs(text: str, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Each reading of each pair whose name is wanted."""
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
