"""Finding the credentials in settings: variables, arguments, headers and URLs.

Values nest (a header inside JSON inside a shell string), so every value is searched whatever its
name, and what is found inside is treated as a setting of its own.
"""

import base64
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal
from urllib.parse import unquote

from mcp_gateway.secrets import vocabulary
from mcp_gateway.secrets.private_keys import key_line_spans
from mcp_gateway.secrets.tokens import is_plain_words, is_token_segment, looks_random

# Shorter values occur in ordinary text by chance.
MIN_SECRET_LENGTH = 8

_URL = re.compile(r"\b[a-z][a-z0-9+.-]{0,30}://[^\s\"'<>]+", re.IGNORECASE)
# People leave `/`, `#` and `@` unescaped in passwords. A port and a path are no password.
_URL_PASSWORD = re.compile(r"[^:/@]*:(?!\d+(?:[/?,]|\Z))(.+?)@(?=[^@/?]*(?:[/?]|\Z))")
_DRIVER_PASSWORD = re.compile(r"(?:\A\w+:|:thin:\w+/)(\S+)@(?:tcp\(|unix\(|//)")
_SCHEME = re.compile(r"\b(bearer|basic)\s+([^\s\"',;]+)", re.IGNORECASE)
_WITH_SCHEME = re.compile(r"(?:bearer|basic|token|bot|api-?key|key|ssws)\s+(\S+)", re.IGNORECASE)
_PAIR_NAME = re.compile(
    r"(?<![\w.*-])([\w.-]+)[\"']?\s*=\s*|(?<![^\s\"'{,;=])([\w-]+)[\"']?:(?!//)[ \t]*"
)
_QUOTED = re.compile(r'"([^"]*)"|\'([^\']*)\'|(?<!\$)\{([^{}"]*)\}')
_BARE_TOKEN = re.compile(r"[^\s=:{]+=*")
_NEXT_PAIR = r"[;&,]\s*[\w .-]+[=:]|;\s|;?[\"']?\Z|[\"'](?:\s|[,}])"
_VALUE_END = re.compile(rf"\s|{_NEXT_PAIR}")
_SPACED_VALUE_END = re.compile(rf"[\r\n]|{_NEXT_PAIR}")


@dataclass(frozen=True, slots=True)
class Finding:
    """A credential, the setting that holds it, and why it is left unmasked, if it is."""

    place: str
    value: str = field(repr=False)
    left: Literal["too short", "a stock value"] | None = None


def in_variables(place: str, variables: Mapping[str, str]) -> Iterator[Finding]:
    """Credentials in environment variables or headers."""
    for name, value in variables.items():
        yield from _judge(f"{place}.{name}", _in_setting(name, value))


def in_arguments(place: str, arguments: Sequence[str]) -> Iterator[Finding]:
    for index, (previous, argument) in enumerate(pairwise(["", *arguments])):
        yield from _judge(f"{place}[{index}]", _in_argument(previous, argument))


def in_server_url(place: str, url: str) -> Iterator[Finding]:
    return _judge(place, [*_in_url(url, is_server=True), *_in_pairs(url)])


def in_document(place: str, text: str) -> Iterator[Finding]:
    """Credentials in a file: JSON, one setting to a line, or nothing but a token."""
    if _BARE_TOKEN.fullmatch(text.strip()):
        return _judge(place, [text.strip()])
    lines = [] if _as_json(text) else text.splitlines()
    found = [value for line in lines for value in _in_text(line.strip())]
    return _judge(place, [*found, *(_key_lines(text) if lines else _in_text(text))])


def _judge(place: str, values: Iterator[str] | list[str]) -> Iterator[Finding]:
    for value in dict.fromkeys(filter(None, values)):
        if vocabulary.is_stock(value):
            yield Finding(place, value, "a stock value")
        else:
            yield Finding(place, value, "too short" if len(value) < MIN_SECRET_LENGTH else None)


def _in_setting(name: str, value: str) -> Iterator[str]:
    yield from _in_text(value)
    yield from _by_name(name, value)


def _by_name(name: str, value: str) -> Iterator[str]:
    value = value.strip()
    if not vocabulary.names_credential(name, value):
        return
    if _as_json(value) or _key_lines(value) or vocabulary.is_location(value):
        return
    kind = vocabulary.name_words(name)[-1]
    if with_scheme := _WITH_SCHEME.fullmatch(value):
        yield with_scheme[1]
    elif kind.startswith("cookie") and "=" in value.rstrip("="):
        cookies = (cookie.partition("=")[2].strip() for cookie in value.split(";"))
        yield from filter(looks_random, cookies)
    elif kind in ("keys", "tokens", "secrets"):
        yield from (item.strip() for item in value.split(","))
    else:
        yield value.strip("\"'") if _QUOTED.fullmatch(value) else value
        if kind in ("auth", "credentials"):  # Often user:password.
            yield value.partition(":")[2]


def _in_argument(previous: str, argument: str) -> Iterator[str]:
    yield from _in_text(argument)
    yield from _by_flag(previous, argument)


def _by_flag(previous: str, argument: str) -> Iterator[str]:
    name, _, value = argument.removeprefix("--env=").partition("=")
    if " " in value and " " not in name and (previous in ("-e", "--env") or argument[0] == "-"):
        yield from _by_name(name, value)  # One argument, so its spaces are part of the value.
    is_flag = previous.startswith("-") and "=" not in previous
    if is_flag and not vocabulary.is_switch(previous) and not argument.startswith("--"):
        yield from _by_name(previous, argument)
    if previous in ("-u", "--user") and not argument.replace(":", "").isdigit():
        yield argument.partition(":")[2]


def _in_text(text: str) -> Iterator[str]:
    if document := _as_json(text):
        yield from _in_json("", document)
        return
    yield from _key_lines(text)
    for url in _URL.findall(text):
        for each in re.split(r"[,;](?=\w+://)", url):
            yield from _in_url(each)
    yield from _DRIVER_PASSWORD.findall(text)
    for scheme, value in _SCHEME.findall(text):
        if scheme.lower() == "basic":
            yield from _in_basic(value)
        elif not (value.isalpha() and is_plain_words(value)):  # "Bearer authentication"
            yield value
    yield from _in_pairs(text)
    yield from _in_command_line(text)


def _in_json(name: str, value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from _in_setting(name, value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _in_json(key, item)
        if isinstance(value.get("name"), str) and isinstance(value.get("value"), str):
            yield from _by_name(value["name"], value["value"])
    elif isinstance(value, list):
        for previous, item in pairwise(["", *value]):
            yield from _in_json(name, item)
            if isinstance(previous, str) and isinstance(item, str):
                yield from _by_flag(previous, item)


def _in_url(url: str, is_server: bool = False) -> Iterator[str]:
    rest = url.partition("://")[2]
    if password := _URL_PASSWORD.match(rest):
        yield unquote(password[1])
    authority, _, path = re.split(r"[?#]", rest)[0].partition("/")
    user = unquote(authority.rpartition("@")[0].partition(":")[0])
    if looks_random(user):
        yield user
    segments = [unquote(segment) for segment in path.split("/") if segment]
    # A bridge such as mcp-remote gets a server's URL as an argument.
    is_server = is_server or bool({"mcp", "sse"} & set(segments[-2:]))
    if not url.lower().startswith(("http", "ws")):
        return
    for previous, segment in pairwise(["", *segments]):
        if (is_server and previous == "sse") or (
            len(segment) >= MIN_SECRET_LENGTH
            and (not is_plain_words(segment) if is_server else is_token_segment(segment, previous))
        ):
            yield segment


def _in_basic(encoded: str) -> Iterator[str]:
    try:
        user, colon, password = base64.b64decode(encoded + "==").decode().partition(":")
    except ValueError:
        return
    if colon:
        yield encoded
        # Some services take the key as the user name.
        yield from (password, user) if looks_random(user) or not password else (password,)


def _in_pairs(text: str) -> Iterator[str]:
    for pair in _PAIR_NAME.finditer(text):
        name, before = pair[1] or pair[2], text[max(pair.start() - 1, 0) : pair.start()]
        if quoted := _QUOTED.match(text, pair.end()):
            yield from _by_name(name, quoted[quoted.lastindex or 0])
            continue
        if name.lower() == "cookie":
            yield from _by_name(name, text[pair.end() :])
            continue
        # Headers and connection strings have spaces in their values; shell words do not.
        end = (_SPACED_VALUE_END if pair[2] or before == ";" else _VALUE_END).search(
            text, pair.end()
        )
        value = text[pair.end() : end.start() if end else None]
        yield from _by_name(name, unquote(value) if before in ("?", "&") else value)


def _in_command_line(text: str) -> Iterator[str]:
    try:
        words = shlex.split(text) if " " in text else []
    except ValueError:
        words = text.split()
    if len(words) > 1:
        for previous, word in pairwise(["", *words]):
            is_nested = previous == "-c" or _as_json(word)
            yield from _in_argument(previous, word) if is_nested else _by_flag(previous, word)


def _key_lines(text: str) -> list[str]:
    data = text.encode(errors="replace")
    return [data[start:end].decode() for start, end in key_line_spans(data)]


def _as_json(text: str) -> object:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
