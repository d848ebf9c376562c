"""Reads HTTP's authorization and cookie headers, in a trace, a command, code or a HAR file."""

import re
from collections.abc import Iterator
from itertools import chain

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.automata import StringSet
from mcp_gateway.engine.secrets.found import harmless
from mcp_gateway.engine.secrets.found.source import MAX_VALUE, Candidate, Form, Source
from mcp_gateway.engine.secrets.randomness import looks_generated
from mcp_gateway.engine.secrets.vocabulary import SESSION_COOKIE

_HEADER_NAMES = StringSet([b"cookie", b"authorization"])
_HEADER = re.compile(r"""(?a:(?i:cookie|authorization):|(?<=--)cookie )[ "']*+([^\r\n]*+)""")
_SCHEME_NAMES = StringSet([b"bearer", b"basic"])
_WITH_SCHEME = re.compile(r"(?i:bearer|basic)(?: ++|%20)([\w+/.~|:-]{8,}+=*+)", re.ASCII)
_SCHEME = re.compile(r"[A-Za-z][\w-]{1,20}(?: +|%20)(?:(?:token|key)=\"?)?")
# These schemes sign a request, and do not send the credential.
_NO_TOKEN_FOLLOWS = re.compile(r"(?i)aws4|digest |mac |signature ")
_TOKEN = re.compile(r"[^\s\"'`,;\\]*+")
_COOKIE = re.compile(r"([\w.$-]{1,80}+)=\"?([^\s;\"'\\]++)")
# As browser tools list them.
_LISTED = re.compile(r"^([\w.$-]++)=(\S++) \(domain: ", re.MULTILINE)
# Without its header, as a script reads it.
_SESSION_WORDS = StringSet([b"sess", b"sid="])
_IN_A_LIST = re.compile(r"(?i)(sess(?:ion)?(?:_?id)?|sid)=([\w%.+/:=-]{16,}+)")
# The end of a line of cookies.txt.
_JAR_WORDS = StringSet([b"true\t", b"false\t"])
_IN_A_JAR = re.compile(r"(?:TRUE|FALSE)\t\d++\t(\S++)\t(\S++)")
# Analytics, consent and load balancers, and the attributes of Set-Cookie.
_OTHER_COOKIE = re.compile(
    r"(?i)_g(?:a|id|cl)|_fb|_hj|_*utm|ajs_|amp_|mp_|awsalb|optanon|.*(?:consent|[cx]srf)|path\Z|domain\Z|expires\Z"
)


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield the values of those headers, and whatever follows `Bearer` or `Basic` elsewhere."""
    for header in source.matches(_HEADER_NAMES, _HEADER):
        name = "authorization" if source.text[header.start()] in "Aa" else "cookie"
        yield from in_header(source, *header.span(1), name)
    for scheme in source.matches(_SCHEME_NAMES, _WITH_SCHEME):
        if not source.is_settled(scheme.start(1)):
            yield from in_header(source, *scheme.span(), "bearer")
    for cookie in source.matches(_SESSION_WORDS, _IN_A_LIST):
        follows = source.before(cookie.start()).rpartition(" ")[0].endswith(";")
        if follows or source.text.startswith("; ", cookie.end()):
            yield Candidate(*cookie.span(2), "token", Form.BESIDE)
    listed = _LISTED.finditer(source.text) if " (domain: " in source.text else ()
    for cookie in chain(source.matches(_JAR_WORDS, _IN_A_JAR), effort.checked(listed)):
        if is_session_cookie(cookie[1], cookie[2]):
            yield Candidate(*cookie.span(2), "token", Form.BESIDE)


def in_header(source: Source, start: int, end: int, name: str) -> Iterator[Candidate]:
    """Yield the token or the cookies in a header's value."""
    text = source.text
    if "cookie" in name.lower():
        yield from _in_cookies(source, start, end)
        return
    scheme = _SCHEME.match(text, start, end)
    position = scheme.end() if scheme else start
    if source.is_settled(position):
        return
    token = _TOKEN.match(text, position, min(end, position + MAX_VALUE))
    assert token is not None
    if harmless.login_in(token[0]):
        yield Candidate(*token.span(), name, Form.CERTAIN)
    elif not _NO_TOKEN_FOLLOWS.match(text, start, end):
        yield Candidate(position, position + len(token[0].rstrip(".)")), "token", Form.BESIDE)


def is_session_cookie(name: str, value: str) -> bool:
    """Tell whether a cookie may sign its holder in."""
    is_random = len(value) >= 20 and looks_generated(value)
    return bool(is_random or SESSION_COOKIE.search(name)) and not _OTHER_COOKIE.match(name)


def _in_cookies(source: Source, start: int, end: int) -> Iterator[Candidate]:
    text = source.text
    if "=" not in text[start:end].rstrip("="):
        token = _TOKEN.match(text, start, end)
        if token and looks_generated(token[0]):
            yield Candidate(*token.span(), "token", Form.BESIDE)
        return
    while cookie := _COOKIE.match(text, start, end):
        effort.check()
        if is_session_cookie(cookie[1], cookie[2]):
            yield Candidate(*cookie.span(2), "token", Form.BESIDE)
        start = text.find(";", cookie.end(), end) + 1 or end
        start += text[start : start + 1] == " "
