"""Recognises ids, digests and links that have a credential's name, by what stands round them."""

import re

from mcp_gateway.engine.secrets.found.names import ends_link, is_id_by_neighbours, may_name_id
from mcp_gateway.engine.secrets.found.source import MAX_CONTEXT, Candidate, Form, Source
from mcp_gateway.engine.secrets.vocabulary import Meaning, is_about, may_name_credential, word_set

_TEST = re.compile(r"(?i:test)|\A(?:Example|Fuzz|Benchmark)|[/.][a-z]+\Z")

_LASTING = ("access", "api", "private", "refresh")
# What stands before a link, and the link up to the name of its last parameter.
_LINK = re.compile(
    r"""(https?://|(?<=href=["'])|(?<=action=["'])|(?<=/url: )|(?<=\]\())"""
    r"""([^\s"']*)[?&#](?:amp;)?[\w.-]+=\Z"""
)
_SETTING = re.compile(r"""([\w.-]*)["']?(?: ?= ?["']?|:["']|: ["'])\Z""")
_FOR_PEOPLE = re.compile(
    r"(?i)href|src|action|link|download|preview|share|join|invit|confirm|verif|reset|unsubscribe|magic"
    r"|html|web_?(?:url|view)|signed|alt=media|\.(?:png|jpe?g|gif|pdf|zip|csv|mp[34]|(?:doc|xls)x?)\b"
)
_FOR_PROGRAMS = re.compile(r"\Aapi[.-]|\.api\.|/(?:api|v\d|graphql)\b|\A[\w.-]+:\d")
_FETCHING = re.compile(r"\b(?:curl|wget) ")
_KEY = re.compile(r"""(\w++)["']:""")
_MEETING = re.compile(r"(?i)zoom|meet|webex|join|/[jsw]/")

_TICKET = re.compile(r"[A-Z]{2,6}(?:-\d{1,6}){1,2}")
# An account on a blockchain: 256 bits in base58.
_ADDRESS = re.compile(r"[1-9A-HJ-NP-Za-km-z]{43,44}")
_DIGEST = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_SHORT_DIGEST = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}")
_NAMED_DIGEST = re.compile(r"""^\W*+([\w./-]++)["']?: ["']?([0-9a-f]++)["',]*+\r?$""", re.MULTILINE)
_CACHE_KEY = re.compile(r"(?:[\w.]{1,16}-){2,}(?:[0-9a-f]{40}|[0-9a-f]{64})")
_NOT_INDENTED = re.compile(r"\n(?! )")
_MAX_LIST_BYTES = 16384
_PRODUCT = re.compile(r"(?:[A-Z]+[a-z0-9]+){2,}|[a-z]+(?:-[a-z]+)+")

_DIVIDER = re.compile(r" *+(?:\||\xe2\x94\x82|\t) *+|  ++|,")
_ENDS_IN_DIVIDER = ("  ", "\t", "| ", "\x82 ", ",")
_HEADING = re.compile(r"[A-Za-z_ #]{0,24}")
_FIRST_LINE = re.compile(r"^.*[A-Za-z].*", re.MULTILINE)
_MAY_HOLD_VALUES = re.compile(r"(?i)value|text|field|param|variable|note|comment|description|env")
_MAX_TABLE_BYTES = 4096

# Words and short codes, as in default-token-x7k2p.
_RESOURCE = re.compile(r"[a-z]{2,16}\d{0,3}(?:[-./](?:[a-z]{1,16}|[a-z0-9]{1,10}))+")
_HAS_RANDOM_PARTS = re.compile(r"[a-z]\d[a-z].*-.*[a-z]\d[a-z]")
_STORED = re.compile(r"\b(?:tls|certs?|creds|credentials|auth|env|config)\b|/")
# Under any other qualifier, a secret that reads as words is the name of a stored one.
_OWN_SECRETS = word_set(
    "client jwt app api session signing shared webhook cookie auth token key consumer hmac"
)


def is_something_else(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Tell whether a candidate is shown to be no credential, however random it looks."""
    name = candidate.name
    if source.text[candidate.start - 1 : candidate.start] == "=" and _is_in_link(
        source, candidate, meaning
    ):
        return True
    if name == "PASS":  # A test runner's line.
        return candidate.form is Form.BARE and _TEST.search(value) is not None
    if candidate.form is Form.BESIDE and _is_in_ordinary_column(source, candidate):
        return True
    if _DIGEST.fullmatch(value) and _is_in_lock_file(source, candidate):
        return True
    if name.isupper():
        return False
    if name == "key" and _CACHE_KEY.fullmatch(value):
        return True
    if _TICKET.fullmatch(value) and (
        candidate.form is Form.BESIDE or _is_in_prose(source, candidate)
    ):
        return True
    if (meaning.word, meaning.is_last) == ("token", False) and _ADDRESS.fullmatch(value):
        return True
    is_beside = candidate.form is Form.BESIDE and meaning.is_password
    if is_beside and _COMMIT.fullmatch(value) and source.before(candidate.start).strip() != name:
        return True
    if _is_resources_name(value, candidate, meaning):
        return True
    if name.lower() == "token" and is_id_by_neighbours(_names_round(source, candidate)):
        return True
    if may_name_id(name):
        start = max(candidate.start - 4 * MAX_CONTEXT, 0)
        if ends_link(value, source.text[start : candidate.end + 4 * MAX_CONTEXT]):
            return True
    return _PRODUCT.fullmatch(name) is not None and _is_digest(source, candidate, value, meaning)


def _is_in_lock_file(source: Source, candidate: Candidate) -> bool:
    """Tell whether a digest is among the checksums of CocoaPods or Mix."""
    text, start = source.text, candidate.start
    heading = text.rfind("SPEC CHECKSUMS:", max(start - _MAX_LIST_BYTES, 0), start)
    is_listed = heading != -1 and _NOT_INDENTED.search(text, heading, start) is None
    return is_listed or "{:hex, " in source.before(start)


def _is_in_prose(source: Source, candidate: Candidate) -> bool:
    """Tell whether the name follows a word, or the value is followed by one."""
    before = source.before(candidate.start).rstrip(": ").removesuffix(candidate.name)
    around = before[-2:], source.text[candidate.end : candidate.end + 2]
    return any(each.strip(" ").isalpha() and " " in each for each in around)


def _names_round(source: Source, candidate: Candidate) -> str:
    """Return the keys of the JSON object that holds a candidate, and that object's own."""
    before = source.text[max(candidate.start - MAX_CONTEXT, 0) : candidate.start]
    outer, _, inner = before.rpartition("}")[2].rpartition("{")
    after = source.text[candidate.end : candidate.end + MAX_CONTEXT].partition("}")[0]
    return " ".join(_KEY.findall(outer.rpartition(",")[2] + inner + after.partition("{")[0]))


def _is_in_link(source: Source, candidate: Candidate, meaning: Meaning) -> bool:
    """Tell whether this is the one-off token that a link to download, join or sign in needs."""
    if candidate.name.startswith(("X-Amz-", "X-Goog-")):
        return True
    is_one_off = meaning.word in ("token", "jwt", "auth") and meaning.qualifier not in _LASTING
    if not (is_one_off or meaning.word in ("pwd", "passcode")):
        return False
    line = source.before(candidate.start)
    link = _LINK.search(line) if "?" in line or "#" in line else None
    if link is None:
        return False
    if _FETCHING.search(line):
        return False
    if not is_one_off:
        return _MEETING.search(link[2]) is not None
    # As a setting's value or in a call of an API, it is how a program signs in.
    setting = _SETTING.search(line[: link.start()][-40:])
    name = setting[1] if setting else ""
    return not (name or _FOR_PROGRAMS.search(link[2])) or bool(_FOR_PEOPLE.search(name + link[2]))


def _is_in_ordinary_column(source: Source, candidate: Candidate) -> bool:
    """Tell whether a cell that follows a credential's name is under a heading such as DIGEST."""
    line = source.before(position := candidate.start)
    if not (line.endswith(_ENDS_IN_DIVIDER) and candidate.name in line):
        return False
    above = source.text[max(position - _MAX_TABLE_BYTES, 0) : position - len(line)]
    header = _FIRST_LINE.search(above.rpartition("\n\n")[2])
    headings = _DIVIDER.split(header[0].strip()) if header else []
    column = len(_DIVIDER.findall(line.lstrip(" ")))
    is_header = column < len(headings) and all(map(_HEADING.fullmatch, headings))
    own = headings[column] if is_header else ""
    return is_about(own) and not _MAY_HOLD_VALUES.search(own)


def _is_resources_name(value: str, candidate: Candidate, meaning: Meaning) -> bool:
    """Tell whether this names something, as in `tlsSecret: wildcard-tls-2024`."""
    if meaning.is_password or not _RESOURCE.fullmatch(value):
        return False
    if candidate.form is Form.BESIDE or candidate.name.endswith("s"):
        return not _HAS_RANDOM_PARTS.search(value)
    is_own = meaning.qualifier in _OWN_SECRETS or not meaning.qualifier
    return meaning.word == "secret" and (not is_own or _STORED.search(value) is not None)


def _is_digest(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Tell whether this is the commit or checksum of a branch or a package with such a name."""
    if candidate.form is Form.BESIDE or source.text[candidate.start - 1] == ":":
        return "-" in candidate.name and _SHORT_DIGEST.fullmatch(value) is not None
    if not _DIGEST.fullmatch(value):
        return False
    if meaning.certainty == "maybe" and meaning.word != "key" and len(value) == 40:
        return True
    around = source.text[max(candidate.start - MAX_CONTEXT, 0) : candidate.end + MAX_CONTEXT]
    return any(
        len(digest) == len(value) and _PRODUCT.fullmatch(name) and not may_name_credential(name)
        for name, digest in _NAMED_DIGEST.findall(around)
    )
