"""Reads a URL's password, a token in place of its user, and the secret in a webhook's URL."""

from collections.abc import Iterator

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.found.cues import KEY_IN_URL
from mcp_gateway.engine.secrets.found.source import MAX_VALUE, Candidate, Form, Source
from mcp_gateway.engine.secrets.randomness import looks_generated

_URL = r"""://[^\s"<>`]+"""
# People leave `/`, `#` and `@` unescaped. A port and a path are no password.
_USER_PART = lazy.regex(
    r"([^:/?#\[]{0,256})(?::(?!\d+(?:[/?,#']|\Z))(.{0,256}?))?@(?=[\w\[$%{][^@/?]*+(?:[/?]|\Z)|/)"
)
_USER_ALONE = lazy.regex(r"([\w.~%-]{16,256}+)@")
_NEXT_URL = lazy.regex(r"[,;'()|]\s*[\w+:]{1,30}://")
_WITHOUT_SCHEME = r"[\w.-]+:[^\s:@/\"']+@(?:(?:tcp|unix)\(|[a-z][\w.-]*:\d\d+\b)|:thin:\w+/[^\s@]+@"
_DRIVERS_PASSWORD = lazy.regex(r"(?::thin:\w+/|[\w.-]+:)([^@]+)@")

# Each service's URL up to its secret, which is then the rest of the path.
_WEBHOOKS = lazy.regex(
    "(?:"
    + "|".join(
        [
            r"hooks\.slack(?:-gov)?\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]+/){1,3}",
            r"(?:\w+\.)?discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/",
            r"[\w.-]+\.office(?:365)?\.com/webhook\w*/[\w@-]+/IncomingWebhook/",
            r"hooks\.zapier\.com/hooks/catch/\d+/",
            r"api\.telegram\.org/(?:file/)?bot(?=\d+:)",
            r"[\w.-]+\.(?:infura\.io|alchemy\.com)/(?:ws/)?v\d/(?=[\w-]{20})",
            r"[\w.-]+\.azurewebsites\.net/api/[\w/-]+\?code=",
        ]
    )
    + r")([\w-]+(?::[\w-]+|(?:/[\w-]{20,})*))"
)
_MAX_NAME_DISTANCE = 40
_MAY_HOLD_A_KEY = lazy.regex(f"hook|{KEY_IN_URL}")
_ANY_HOOK = lazy.regex(r"(?i)hooks?[./]")
_LAST_SEGMENT = lazy.regex(r"[^?#]*(?<!/commit)/([\w-]{20,}+)/?(?:[?#'),]|\Z)")
# An API that manages webhooks has their ids in its paths.
_MANAGEMENT = lazy.regex(
    r"(?!.*/hook/)(?:api\.|.*/(?:api|v\d|repos|docs|settings|blob|tree|commit)/)"
)


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield those parts of each URL, and the password in a driver's form without a scheme."""
    text = source.text
    for start, end in source.spans(_URL):
        start += len("://")
        for following in effort.checked(_NEXT_URL.finditer(text, start, end)):
            yield from _in_url(source, start, following.start())
            start = following.end()
        yield from _in_url(source, start, end)
    for start, end in source.spans(_WITHOUT_SCHEME):
        if password := _DRIVERS_PASSWORD.match(text, start, end):
            yield Candidate(*password.span(1), "password", Form.CERTAIN)


def _in_url(source: Source, start: int, end: int) -> Iterator[Candidate]:
    text, end = source.text, min(end, start + MAX_VALUE)
    if text.find("@", start, end) != -1 and (user := _USER_PART.match(text, start, end)):
        if user[2] and user[2] != user[1] and user[2] != "x-oauth-basic":
            yield Candidate(*user.span(2), "password", Form.CERTAIN)
        elif _USER_ALONE.fullmatch(f"{user[1]}@") and looks_generated(user[1]):
            yield Candidate(*user.span(1), "token", Form.CERTAIN)
    around = text[max(start - _MAX_NAME_DISTANCE, 0) : end].lower()
    if not _MAY_HOLD_A_KEY.search(around):  # As with nearly every URL.
        return
    if hook := _WEBHOOKS.match(text, start, end):
        yield Candidate(*hook.span(1), "token", Form.CERTAIN)
        return
    is_named = "hook" in source.before(start)[-_MAX_NAME_DISTANCE:].lower()
    is_hook = _ANY_HOOK.search(text, start, end) and not _MANAGEMENT.match(text, start, end)
    if is_named or is_hook:
        yield from in_webhook(source, start, end)


def in_webhook(source: Source, start: int, end: int) -> Iterator[Candidate]:
    """Yield the secret that ends a URL which is known to be a webhook's."""
    last = _LAST_SEGMENT.match(source.text, start, end)
    if last and looks_generated(last[1]):
        yield Candidate(*last.span(1), "token", Form.CERTAIN)
