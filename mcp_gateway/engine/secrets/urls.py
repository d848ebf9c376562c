"""The credentials in a URL's user part and path."""

import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.tokens import is_plain_words, is_token_segment, looks_random

_URL = lazy.regex(r"\b[a-z][a-z0-9+.-]{0,30}://[^\s\"'<>]+", re.IGNORECASE)
_WHOLE_URL = lazy.regex(r"[a-z][a-z0-9+.:-]{0,30}://\S+", re.IGNORECASE)
# People leave `/`, `#` and `@` unescaped. A port and a path are no password.
_PASSWORD = lazy.regex(r"[^:/]*:(?!\d+(?:[/?,]|\Z))(.+?)@(?=[^@/?]*(?:[/?]|\Z))")
# Without a scheme: a proxy variable, or a driver's own form.
_BARE_PASSWORD = lazy.regex(
    r"(?:\A[\w.-]+:(?!//)|:thin:\w+/)(\S{1,256})@(?:tcp\(|unix\(|//|[\w.-]+:\d+/?\Z)"
)
_SHORTEST_SEGMENT = 8


def in_urls(text: str) -> Iterator[str]:
    for url in [text] if _WHOLE_URL.fullmatch(text) else _URL.findall(text):
        for each in re.split(r"[,;](?=\w+://)", url):
            yield from in_url(each)
    yield from _BARE_PASSWORD.findall(text)


def in_url(url: str, is_server: bool = False) -> Iterator[str]:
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
            is_long = len(segment) >= _SHORTEST_SEGMENT
            is_secret = previous == "sse" or (is_long and not is_plain_words(segment))
        if is_secret:
            yield segment
