"""Tells from a setting's name and value whether it is a credential."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.randomness import is_plain_words, looks_random


def word_set(text: str) -> frozenset[str]:
    """Split a text into a set of words."""
    return frozenset(text.split())


_NAME_WORDS = lazy.regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These count also when run together with what precedes them: PGPASSWORD, accesstoken.
_PASSWORD_ENDINGS = (
    *("password", "passwort", "passwd", "passphrase", "passcode", "bindpw", "rootpw"),
    *("requirepass", "storepass", "keypass"),
)
_TOKEN_ENDINGS = (
    *("token", "secret", "credential", "authorization", "sessionid", "sessid", "masterauth"),
    "authtok",
    *("apikey", "accesskey", "secretkey", "privatekey", "authkey", "appkey", "sharedkey"),
)
# "Password" in other languages, as a label or a heading spells it.
TRANSLATIONS = frozenset(
    in_case(word)
    for word in (
        *("kennwort", "wachtwoord", "mot de passe", "contraseña", "senha", "hasło", "lösenord"),
        *("пароль", "密码", "密碼", "パスワード", "비밀번호"),
    )
    for in_case in (str.lower, str.capitalize, str.upper)
)
_PASSWORD_WORDS = word_set("pass pwd pw pswd psk dbpass smtppass")
_TOKEN_WORDS = word_set("pat cred bearer jwt cookie totp mnemonic")
# These name a credential or something harmless, so the value decides.
_AMBIGUOUS_WORDS = word_set("key auth session sid sig signature salt pepper code")
_SECRET_KEYS = word_set(
    "api secret access private role service encryption signing master account license licence "
    "subscription app application client auth admin session shared preshared functions consumer "
    "recovery unseal stream ingest integration hmac"
)
# Credentials whose last word says nothing by itself.
_PAIRS = {
    **dict.fromkeys([("seed", "phrase"), ("recovery", "phrase")], "passphrase"),
    **dict.fromkeys([("backup", "code"), ("recovery", "code")], "passcode"),
    **dict.fromkeys([("totp", "seed"), ("wallet", "seed"), ("key", "material")], "secret"),
}
_PUBLIC_KEYS = word_set(
    "project partition sort foreign row public publishable cache issue space object idempotency"
)
# Tokens that count or page, rather than grant access.
_OTHER_TOKENS = word_set("max min num next continuation eos bos pad")
# After a credential's word, these say which credential it is...
_QUALIFIERS = word_set(
    "prod production dev development staging stage test qa uat live local old new value base b v "
    "primary secondary backup replica readonly ro rw data string str plain plaintext hex wo"
)
# ...and these, that the setting is about one.
_ABOUT = word_set(
    "file path dir directory folder url uri endpoint host server port name id arn ref reference "
    "env var variable header param parameter field attribute column type kind format mode method "
    "scheme algorithm alg encryption encoding length len size count limit budget usage min max "
    "ttl expiry expires expire expiration lifetime timeout age days hours minutes seconds ms at "
    "time date interval hash hashed digest checksum fingerprint thumbprint policy pattern regex "
    "prefix suffix label hint prompt message text title description placeholder error help "
    "enabled required provider source store manager command cmd helper scope audience issuer "
    "version region location domain user username email sock socket alias index list reset "
    "uuid requirement image tag branch commit sha revision namespace "
    "accessor address symbol standard mint contract balance amount status state owner"
)
_FIELDS = word_set(
    "etag uuid guid status state created updated modified owner author role note "
    "comment account tenant project client subscription slug head"
)
_SWITCH_PREFIXES = word_set("no use enable disable skip require allow ignore ask show")
_KINDS_OF_LOGIN = word_set("basic bearer oauth refresh empty for ssl tls http")
_MAX_NAME_LENGTH = 128
SESSION_COOKIE = lazy.regex(r"(?i)sess|sid|auth|token|jwt|login|remember|secret|key")

_STOCK_VALUES = word_set(
    "postgres postgresql password passw0rd password1 password123 changeme changeit "
    "mysecretpassword minioadmin rootpassword administrator admin123 12345678 123456789 "
    "undefined disabled required optional redacted localhost development anonymous messages "
    "endpoint elasticsearch rabbitmq same-origin keychain"
)
_ASKED_FOR = (
    r"(?:[a-z]*(?:key|token|secret|password|passphrase)|pass|pat|credentials?|value|string|id|url"
    r"|me|this|it|own|your|insert|enter|replace|paste)"
)
_PREFIX = r"(?:(?=[^-_]*+[-_])\w+[-_])?"  # Looking ahead spares most values the backtracking.
_PLACEHOLDER = lazy.regex(
    r"\$\{.*\}|\$\(.*\)|\$[A-Z_][A-Z0-9_]*|%[A-Z_][A-Z0-9_]*%|<.*>|\{\{.*\}\}|\{env:.*\}"
    r"|\[[A-Z_ ]+\]"
    # An instruction ends in what it asks for. A passphrase that begins like one does not.
    rf"|(?i:{_PREFIX}(?:your|insert|enter|replace|paste)[-_ ]?"
    rf"(?:[a-z0-9]+[-_ ]){{0,6}}{_ASKED_FOR}"
    rf"|(?=.*+(?<=here))(?:[a-z]+[-_ ]){{0,6}}{_ASKED_FOR}(?:[-_ ](?:goes|in))?[-_ ]?here"
    rf"|{_PREFIX}[x*.]{{6,}}|change[-_ ]?(?:me|this)|placeholder|not[-_ ]?(?:set|needed|used))",
    re.DOTALL,
)
_PATH_START = lazy.regex(r"(?:~|\.[\w.]*|[A-Za-z]:|\$\{?\w+\}?|%\w+%)[/\\]|\\\\")
_KEY_FILE = lazy.regex(
    r"[\w./\\-]+\.(?:json|pem|key|p12|pfx|crt|env|txt|ya?ml|toml|ini)|id_(?:rsa|ed25519|ecdsa)"
    r"|[\w./-]+/(?:[\w-]+\.[a-z]{2,4}|credentials)"
)
_TICKET = lazy.regex(r"[A-Z]+-\d+")
_URL = lazy.regex(r"op://.*|[a-z][a-z0-9+.:-]*://\S*|arn:\S+", re.IGNORECASE)


class Meaning(NamedTuple):
    """What a name says of its value."""

    certainty: Literal["no", "maybe", "yes"]
    # The word that says so, in the singular, and the word before it.
    word: str = ""
    qualifier: str = ""
    # Whether nothing but qualifiers follows that word.
    is_last: bool = True

    @property
    def is_password(self) -> bool:
        """Whether a person may have chosen the value, so that it need not look random."""
        return self.word in _PASSWORD_WORDS or self.word.endswith(_PASSWORD_ENDINGS)


def name_words(name: str) -> list[str]:
    """Split a name into words in lower case, without final qualifiers such as `prod`."""
    words = [word.lower() for word in _NAME_WORDS.findall(name)]
    while len(words) > 1 and words[-1] in _QUALIFIERS:
        words.pop()
    return words


def meaning(name: str) -> Meaning:
    """Work out what a name says of its value."""
    return _meaning(name) if len(name) <= _MAX_NAME_LENGTH else Meaning("no")


@lru_cache(maxsize=4096)
def _meaning(name: str) -> Meaning:
    if name == "PWD":  # The working folder, or a password in ODBC.
        return Meaning("maybe", "pwd")
    if name in TRANSLATIONS:
        return Meaning("yes", "password")
    if name.lower().endswith("secret_id"):  # A login to Vault, or the name of a stored secret.
        return Meaning("maybe", "secret")
    words = name_words(name.partition(" (")[0].removesuffix(" field"))  # As a form labels one.
    for length in range(len(words), 0, -1):
        found = _by_last_word(words[:length])
        if found is not None and length == len(words):
            return found
        if found is not None and found.certainty == "yes":
            # SMTP_PASSWORD_EU is one. TOKEN_BUCKET and PASSWORD_STRENGTH may not be.
            is_certain = found.is_password and length > 1
            return found._replace(certainty="yes" if is_certain else "maybe", is_last=False)
        if _singular(words[length - 1]) in _ABOUT or words[length - 1] in _ABOUT:
            break
    return Meaning("no")


def _by_last_word(words: list[str]) -> Meaning | None:
    """Judge a name by its last word. Return None if that word says nothing."""
    qualifier, word = ["", *words][-2], _singular(words[-1])
    found = Meaning("yes", _PAIRS.get((qualifier, word), word), qualifier)
    word = found.word
    if word == "key" and qualifier in _PUBLIC_KEYS:
        return Meaning("no")
    if word == "token" and (qualifier in _OTHER_TOKENS or words == ["page", "token"]):
        return Meaning("no")
    if words[-1] == "tokens" and _OTHER_TOKENS.intersection(words):
        return Meaning("no")
    is_token = word in _TOKEN_WORDS or word.endswith(_TOKEN_ENDINGS)
    if found.is_password or is_token or (word == "key" and qualifier in _SECRET_KEYS):
        return found._replace(certainty="maybe") if _is_switch(words) else found
    return found._replace(certainty="maybe") if word in _AMBIGUOUS_WORDS else None


def _singular(word: str) -> str:
    return word if word.endswith("ss") else word.removesuffix("s")


def _is_switch(words: list[str]) -> bool:
    """Tell a switch, such as USE_TOKEN or --no-api-key, from a name like NO_REPLY_PASSWORD."""
    if not words or words[0] not in _SWITCH_PREFIXES:
        return False
    return all(word in _SECRET_KEYS or word in _KINDS_OF_LOGIN for word in words[1:-1])


def may_name_credential(name: str) -> bool:
    """Tell whether any value could be a credential under this name."""
    return meaning(name).certainty != "no"


def names_webhook(name: str) -> bool:
    """Tell whether a name may be that of a URL which is itself the credential."""
    return "webhook" in name[:_MAX_NAME_LENGTH].lower()


def is_about(name: str) -> bool:
    """Tell whether a name is that of an ordinary field, such as `user_id` or `created_at`."""
    words = name_words(name[-_MAX_NAME_LENGTH:])
    return bool(words) and not {words[-1], _singular(words[-1])}.isdisjoint(_ABOUT | _FIELDS)


def is_certainly_credential(name: str) -> bool:
    """Tell whether a name is enough to make its value a credential."""
    found = meaning(name)
    return found.certainty == "yes" and found.is_last


def names_credential(name: str, value: str) -> bool:
    """Tell whether a setting of this name holds a credential in this value."""
    certainty, word, _, is_last = meaning(name)
    if certainty != "maybe":
        is_count = value.isdigit() and name.lower().endswith("tokens")
        return certainty == "yes" and not is_count
    if word == "code":
        return looks_random(value)
    if word == "pwd":
        return not value.startswith("/")
    if word == "session":
        return not is_plain_words(value)
    if value.isdigit() and not is_last:
        return False
    has_parts = bool(re.search(r"\d\d", value)) or (word == "auth" and ":" in value)
    return (has_parts or not is_plain_words(value)) and not _TICKET.fullmatch(value)


def is_switch(flag: str) -> bool:
    """Tell whether a flag such as --no-auth takes no value."""
    return _is_switch(name_words(flag))


def is_stock(value: str) -> bool:
    """Tell whether a value is a well-known default, or a placeholder that was never filled in."""
    return value.lower() in _STOCK_VALUES or _PLACEHOLDER.fullmatch(value) is not None


def is_location(value: str) -> bool:
    """Tell whether a value says where a credential is kept, rather than being one."""
    if _URL.fullmatch(value) or _KEY_FILE.fullmatch(value) or _PATH_START.match(value):
        return True
    # A random key may start with a slash, but not with a word such as home or Users.
    top = value.split("/")[1] if value.startswith("/") else ""
    is_word = len(top) > 2 and top[1:].isalpha() and top[1:].islower()
    return is_word or (value.startswith("/") and is_plain_words(value))
