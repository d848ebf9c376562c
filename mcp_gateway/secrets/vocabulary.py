"""What a setting's name and value say about whether it is a credential."""

import re

from mcp_gateway.secrets.tokens import is_plain_words, looks_random


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Also when run together with what precedes them: PGPASSWORD, accesstoken.
_CREDENTIAL_ENDINGS = (
    *("token", "secret", "password", "passwd", "passphrase", "credential", "authorization"),
    *("apikey", "accesskey", "secretkey", "privatekey", "authkey", "sessionid", "sessid"),
)
_CREDENTIAL_WORDS = _words("pat pass pwd pw bearer jwt cookie")
# These name a credential or something harmless, so the value decides.
_AMBIGUOUS_WORDS = _words("key auth session sid sig signature salt")
_SECRET_KEYS = _words(
    "api secret access private role service encryption signing master account license licence "
    "subscription app application client auth admin session shared functions consumer"
)
_PUBLIC_QUALIFIERS = _words(
    "project partition sort primary foreign row public publishable cache issue space object "
    "routing idempotency gpg page next continuation max min num eos bos pad"
)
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
_PATH_START = re.compile(r"(?:~|\.\.?|[A-Za-z]:)[/\\]|/|\\\\")
_PATH_CHARACTERS = re.compile(r"[\w .~:@/\\()-]+")
_KEY_FILE = re.compile(r"[\w./\\-]+\.(?:json|pem|key|p12|pfx|crt|env|txt|ya?ml|toml|ini)")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_URL = re.compile(r"[a-z][a-z0-9+.:-]*://\S*|arn:\S+", re.IGNORECASE)


def name_words(name: str) -> list[str]:
    words = [word.lower() for word in _NAME_WORDS.findall(name)]
    while len(words) > 1 and words[-1] in _TRAILING_QUALIFIERS:
        words.pop()
    return words


def names_credential(name: str, value: str) -> bool:
    """Whether a setting of this name holds a credential in this value."""
    *_, qualifier, last = ["", "", *name_words(name)]
    if qualifier in _PUBLIC_QUALIFIERS:
        return False
    if last.endswith("s") and last != "pass":
        if value.isdigit():  # A count, as in OUTPUT_TOKENS.
            return False
        last = last[:-1]
    if last in _CREDENTIAL_WORDS or last.endswith(_CREDENTIAL_ENDINGS):
        return True
    if last == "key" and qualifier in _SECRET_KEYS:
        return True
    if last in _AMBIGUOUS_WORDS:
        return not is_plain_words(value) or (last != "session" and bool(re.search(r"\d\d", value)))
    return False


def is_switch(flag: str) -> bool:
    """Whether a flag such as --no-auth takes no value."""
    return next(iter(name_words(flag)), "") in _SWITCH_PREFIXES


def is_stock(value: str) -> bool:
    """Whether a value is a well-known default, or a placeholder that was never filled in."""
    return value.lower() in _STOCK_VALUES or _PLACEHOLDER.fullmatch(value) is not None


def is_location(value: str) -> bool:
    """Whether a value says where a credential is kept, rather than being one."""
    if _URL.fullmatch(value) or _KEY_FILE.fullmatch(value):
        return True
    if not (_PATH_START.match(value) and _PATH_CHARACTERS.fullmatch(value)):
        return False
    is_random_key = _BASE64.fullmatch(value) and looks_random(value)
    return not is_random_key
