"""What a setting's name and value say about whether it is a credential."""

import re
from functools import lru_cache
from typing import Literal

from mcp_gateway.rules.secrets.tokens import is_plain_words, looks_random


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Also when run together with what precedes them: PGPASSWORD, accesstoken.
_CREDENTIAL_ENDINGS = (
    *("token", "secret", "password", "passwd", "passphrase", "credential", "authorization"),
    *("apikey", "accesskey", "secretkey", "privatekey", "authkey", "sessionid", "sessid"),
)
_CREDENTIAL_WORDS = _words("pat pass pwd pw cred bearer jwt cookie")
# These name a credential or something harmless, so the value decides.
_AMBIGUOUS_WORDS = _words("key auth session sid sig signature salt code")
_SECRET_KEYS = _words(
    "api secret access private role service encryption signing master account license licence "
    "subscription app application client auth admin session shared functions consumer"
)
_PUBLIC_KEYS = _words(
    "project partition sort foreign row public publishable cache issue space object routing "
    "idempotency gpg"
)
# Tokens that count or page, rather than grant access.
_OTHER_TOKENS = _words("max min num next continuation eos bos pad")
_TRAILING_QUALIFIERS = _words("prod production dev staging test live old new value base b v")
_SWITCH_PREFIXES = _words("no use enable disable skip require allow ignore ask show")

_STOCK_VALUES = _words(
    "postgres postgresql password passw0rd password1 password123 changeme changeit "
    "mysecretpassword minioadmin rootpassword administrator admin123 12345678 123456789 "
    "undefined disabled required optional redacted localhost development anonymous messages "
    "endpoint elasticsearch rabbitmq same-origin keychain"
)
_PLACEHOLDER = re.compile(
    r"\$\{.*\}|\$\(.*\)|\$[A-Z_][A-Z0-9_]*|%[A-Z_][A-Z0-9_]*%|<.*>|\{\{.*\}\}|\{env:.*\}"
    r"|\[[A-Z_ ]+\]"
    r"|(?i:(?:\w+[-_])?(?:your|insert|enter|replace|paste)[-_ ][a-z_ -]*|[a-z_ -]+[-_ ]here"
    r"|(?:\w+[-_])?[x*.]{6,}|change[-_ ]?(?:me|this)|placeholder|not[-_ ]?(?:set|needed|used))",
    re.DOTALL,
)
_PATH_START = re.compile(r"(?:~|\.[\w.]*|[A-Za-z]:|\$\{?\w+\}?|%\w+%)[/\\]|\\\\")
_KEY_FILE = re.compile(
    r"[\w./\\-]+\.(?:json|pem|key|p12|pfx|crt|env|txt|ya?ml|toml|ini)|id_(?:rsa|ed25519|ecdsa)"
    r"|[\w./-]+/(?:[\w-]+\.[a-z]{2,4}|credentials)"
)
_TICKET = re.compile(r"[A-Z]+-\d+")
_URL = re.compile(r"[a-z][a-z0-9+.:-]*://\S*|arn:\S+", re.IGNORECASE)


def name_words(name: str) -> list[str]:
    words = [word.lower() for word in _NAME_WORDS.findall(name)]
    while len(words) > 1 and words[-1] in _TRAILING_QUALIFIERS:
        words.pop()
    return words


@lru_cache(maxsize=1024)
def _certainty(name: str) -> Literal["no", "maybe", "yes"]:
    words = name_words(name)
    *_, qualifier, last = ["", "", *words]
    last = last[:-1] if last.endswith("s") and last != "pass" else last
    if name == "PWD":  # The working folder, or a password in ODBC.
        return "maybe"
    if last == "key" and qualifier in _PUBLIC_KEYS:
        return "no"
    if last == "token" and (words == ["page", "token"] or _OTHER_TOKENS.intersection(words)):
        return "no"
    is_credential = last in _CREDENTIAL_WORDS or last.endswith(_CREDENTIAL_ENDINGS)
    if is_credential or (last == "key" and qualifier in _SECRET_KEYS):
        return "maybe" if words[0] in _SWITCH_PREFIXES else "yes"
    return "maybe" if last in _AMBIGUOUS_WORDS else "no"


def may_name_credential(name: str) -> bool:
    return _certainty(name) != "no"


def names_credential(name: str, value: str) -> bool:
    """Whether a setting of this name holds a credential in this value."""
    certainty = _certainty(name)
    if certainty != "maybe":
        is_count = value.isdigit() and name.lower().endswith("tokens")
        return certainty == "yes" and not is_count
    last = name_words(name)[-1]
    if last == "code":
        return looks_random(value)
    if last == "pwd":
        return not value.startswith("/")
    if last == "session":
        return not is_plain_words(value)
    has_parts = bool(re.search(r"\d\d", value)) or (last == "auth" and ":" in value)
    return (has_parts or not is_plain_words(value)) and not _TICKET.fullmatch(value)


def is_switch(flag: str) -> bool:
    """Whether a flag such as --no-auth takes no value."""
    return next(iter(name_words(flag)), "") in _SWITCH_PREFIXES


def is_stock(value: str) -> bool:
    """Whether a value is a well-known default, or a placeholder that was never filled in."""
    return value.lower() in _STOCK_VALUES or _PLACEHOLDER.fullmatch(value) is not None


def is_location(value: str) -> bool:
    """Whether a value says where a credential is kept, rather than being one."""
    if _URL.fullmatch(value) or _KEY_FILE.fullmatch(value) or _PATH_START.match(value):
        return True
    # A random key may start with a slash, but not with a word such as home or Users.
    top = value.split("/")[1] if value.startswith("/") else ""
    is_word = len(top) > 2 and top[1:].isalpha() and top[1:].islower()
    return is_word or (value.startswith("/") and is_plain_words(value))
