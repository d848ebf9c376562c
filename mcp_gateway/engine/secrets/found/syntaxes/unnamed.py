"""Reads the values that show by themselves that they are credentials, whatever they are called."""

import base64
import re
import string
from collections.abc import Iterator

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.found.cues import AWS_SESSION, CUES
from mcp_gateway.engine.secrets.found.names import names_a_place
from mcp_gateway.engine.secrets.found.source import MAX_VALUE, Candidate, Form, Source
from mcp_gateway.engine.secrets.randomness import looks_generated

_MAX_PREFIX_LENGTH = 64
_MAX_NAME_LENGTH = 24
_IN_A_VARIABLE = string.ascii_uppercase + string.digits + "_"

# None is part of a link, a path or a file's name.
_VALUE = lazy.regex(
    r"(?<![\w/.+-])(?:(?P<jwt>eyJ[\w-]++\.(?P<claims>eyJ[\w-]++)\.[\w-]{20,}+)"
    rf"|(?P<session>(?:{AWS_SESSION})[A-Za-z0-9+/]{{100,}}+=*+)"
    r"|(?P<bot>\d{8,10}+:AA[\w-]{33}+)"
    r"""|(?P<name>[A-Z][A-Z\d_]++)=["']?"""
    r"(?P<variable>(?=\S{0,62}?[a-z][A-Z])(?=\S{0,63}?\d)"
    r"(?:[A-Za-z0-9]{32,64}+|[\w+/]{43}=)))"
    r"(?![\w/+=-]|\.\w)",
    re.ASCII,
)
# A page token or a presigned link may be a JWT too, but says nothing of who holds it.
_OF_A_LOGIN = lazy.regex(
    rb'"(?:sub|user_?[iI]d|uid|username|email|roles?|scopes?|scp)": ?(?!"12345)'
)
_PUBLIC = vocabulary.word_set("public pub wallet program sheet spreadsheet calendar price hash")


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield a login's JWT, AWS's or Telegram's token, and a variable too random for an id."""
    text, done = source.text, 0
    for start, end in source.spans(CUES["unnamed"]):
        if end <= done:
            continue
        before = text[max(start - _MAX_PREFIX_LENGTH, 0) : start]
        start -= len(before) - len(before.rstrip(_IN_A_VARIABLE))
        value, done = _VALUE.match(text, start, start + MAX_VALUE), end
        if value and _is_credential(source, value):
            done = value.end()
            yield Candidate(*value.span(value.lastgroup or 0), "token", Form.CERTAIN)


def is_page_token(text: str, field: str) -> bool:
    """Tell whether a field's whole value is a JWT that only marks a place in a list."""
    is_jwt = text.startswith("eyJ") and _VALUE.fullmatch(text) is not None
    return is_jwt and names_a_place(field[-_MAX_NAME_LENGTH:]) and not field.isupper()


def _is_credential(source: Source, value: re.Match[str]) -> bool:
    before = source.before(value.start())
    if before.endswith(("=", "?", "&")) and "://" in before.rpartition(" ")[2]:
        return False  # Its name in the link decides.
    if value["session"] or value["bot"]:
        return True
    if name := value["name"]:
        is_public = not _PUBLIC.isdisjoint(vocabulary.name_words(name))
        is_open = not (is_public or vocabulary.is_about(name) or name.endswith(("KEY", "TOKEN")))
        return is_open and looks_generated(value["variable"])
    if names_a_place(before[-_MAX_NAME_LENGTH:].rpartition(",")[2]):
        return False
    claims = value["claims"][: len(value["claims"]) // 4 * 4]
    return _OF_A_LOGIN.search(base64.urlsafe_b64decode(claims)) is not None
