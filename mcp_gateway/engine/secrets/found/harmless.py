"""Recognises the values that stand beside a credential's name without being one."""

import base64
import re
from functools import lru_cache
from itertools import islice
from operator import add

from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.randomness import (
    is_plain_words,
    is_scrambled,
    looks_generated,
    reads_as_words,
)
from mcp_gateway.engine.secrets.vocabulary import Meaning, word_set

_REFERENCE = re.compile(
    r"(?=[$#%{<@_\\])"  # Elsewhere, `re` need not try each alternative.
    r"(?:\$?\{\{.*?\}\}|[$#%]?\{[\w .:!\[\]()'\"$/|?=-]*\}|\$\([\w -].*?\)|<%.*?%>|\{%.*?%\}"
    r"|%\(\w+\)s|%[A-Z_]{3,}%|\A%[sdvq]|%[sdvq]\Z|\$[A-Z][A-Z0-9]*_[A-Z0-9_]+|\A\$[A-Za-z_:]+\d?\b"
    r"|<[A-Za-z][\w -]*>|\A@[\w.]+@\Z|\A__\w+__\Z|\\\([\w.]+\))"
)
# In lower case. Each alternative begins with a fixed letter, so `re` skips all others.
_STAND_IN = re.compile(
    r"example|sample|dummy|placeholder|redacted|change[-_]?(?:me|this|it)|replace[-_]?me|xxxx"
    r"|your(?<![^-_]your)[-_a-z]|todo(?<=\Atodo)\b|fixme(?<=\Afixme)|abcdefghijklmnopqrstuvwxyz"
    r"|1234567890abcdef|0123456789abcdef(?:\Z|0123)|_abc123\Z"
)
_BLANKED = re.compile(r"\A[(\[][A-Za-z ]+[)\]]\Z|\*\*\*|\.\.\.|\xe2\x80[\xa2\xa6]")
_REPEATED = re.compile(r"(.)\1\1{6}")
_KEPT_ELSEWHERE = re.compile(
    r"(?:vault|env|file|ssm|secretsmanager|keyring|secret|ref\+\w+|kms|urn|encrypted):[\w/]"
    r"|ENC[\[(]|![A-Za-z]+\Z|\{(?:cipher|vault)\}|\$ANSIBLE_VAULT|@Microsoft\.KeyVault"
    r"|projects/[\w-]+/|[*&][a-z_-]+\Z|\$\{|\$\([a-z]+\b|\{\{|-----|--[a-z]|#/|@[a-z-]+/"
    r"|&#?\w+;|[a-z]+:/[a-z]+/|[a-z/-]++[:#][a-z_-]*(?:key|token|pass\w+|secret)\Z"
)
_HASH = re.compile(
    r"\$(?:[1256y]|2[abxy]|apr1|argon2\w*|scrypt|pbkdf2[\w-]*|P|H|S)\$|\*[0-9A-F]{40}\Z"
    r"|\{(?:S?SHA\d*|MD5|CRYPT|bcrypt)\}|(?:pbkdf2|scrypt|argon2|bcrypt)\w*[$:]|SCRAM-SHA-\d+\$"
    r"|(?:sha\d+|md5)[:$=-]|md5[0-9a-f]{32}\Z|A[KS]IA[A-Z0-9]{16}\Z"
    r"|LS0tLS1CRUdJTiB(?:DRVJU|QVUJM)"  # A certificate or a public key, in base64.
)
# A version, even with its package, a date, a size, a colour, a coin's address or a code point.
_QUANTITY = re.compile(
    r"(?:[a-z][a-z0-9.-]*+:){0,3}[\^~<>=v ]*\d+(?:\.[\dx*]+)+(?:[-+.:][\w.]++){0,4}"
    r"(?:[ ,|][\d.,|<>=^~* ]++|\(@?[a-z][\w/.-]++@.*)?|\d{4}-\d\d-\d\d[\dT :.Z+-]*"
    r"|\d+(?:[kmg]i?b?|m?s|[hd]|px)|#[0-9a-fA-F]{6,8}"
    r"|0[xX](?:[0-9a-fA-F]{1,8}[uUlL]*\W*|[0-9a-fA-F]{40})|(?:\\[ux][0-9a-fA-F]+)+"
)
_REGEX_OR_LINK = re.compile(
    r"\[\^|\(\?[:P<=!i]|\\[dws][+*{]|a-[fz].*\]|0-9\]|\.[*+]\)|\]\([#\w]|\]\[\w+\]"
)
# Its own names decide.
_DOCUMENT = re.compile(r"""[{\[] ?[{\[]?\\*["']\w""")
# A random password may have these too, so they count only among words.
_SYNTAX = re.compile(
    "|".join(
        [
            r"""[$%#]\{|\$[('"]|\\[uUx][0-9A-Fa-f]{2}""",  # An expansion or an escape.
            r"""\w[\[{]["'$]|\w\(\)(?!\w)|\A[&{]\w++\??\.[A-Za-z]""",  # An expression.
            r"\A[a-z]*+[({\[]\D*[)}\]]\Z|[a-z]\{[a-z]++:",  # A binding, a selector or CSS.
            r"&(?:lt|gt|amp|quot);|\A\D*\*\*\Z",  # Markup.
            r"\A[a-z_]{3,}(?::[\w,]+)?\|[a-z_]{3,}\b",  # Rules, such as required|min:8.
            r"\|\w++\||,\w++,\w++,|\w=[a-z]++=\w",  # A list.
        ]
    )
)
_UPWARDS = "01234567890 abcdefghijklmnopqrstuvwxyz"
_COUNTING = f"{_UPWARDS} {_UPWARDS[::-1]}"
_MIN_RUN = 3
_BETWEEN_WORDS = re.compile(r"\\[uUx][0-9A-Fa-f]++|[^A-Za-z0-9]++")
_STOCK_WORD = (
    "my|the|a|an|some|top|super|very|test|testing|demo|mock|new|old|bad|wrong|invalid|valid|random"
    "|secure|strong|default|no|not|user|admin|root|guest|db|database|foo|bar|baz|abc|api|access"
    "|refresh|auth|client|session|secret|s3cr[e3]t|p[a@]ss(?:w[o0]r?d|phrase)?|pwd|token|key|value"
    "|string|really|long"
)
# Words that call a credential a test's, or say how to get one.
_DESCRIPTION = (
    "(?:test|fake|mock|wrong|invalid|generate|get)(?:[-_ ][a-z]+){0,5}[-_ ](?:key|token|secret|pass"
    "|password)"
)
_STOCK = re.compile(
    rf"(?:(?:{_STOCK_WORD})[-_ ]?){{1,5}}(?:\d|123|1234|12345|123456|456)?!?|{_DESCRIPTION}"
    r"|hunter2|qwerty\d*|letmein|boolean|integer|number|object|unknown|hidden|masked|encrypted"
    r"|include|inherit|prompt|mariadb|mongodb|keycloak|wordpress|external|internal|generated"
    # Types and algorithms, as a schema lists them beside a column's name.
    r"|(?:n?var)?(?:char|binary)(?:acter varying)?2?(?:\(\w+\))?(?: .*)?|u?(?:int|float)\d+|utf8\w*"
    r"|(?:sha|hs|rs|es|aes|base|argon|ed)-?\d+(?:i?d?|-[a-z]{3})|bcrypt|scrypt|pbkdf2"
)

_NAME = r"[A-Za-z_$@][\w$]*+"
_PATH = rf"{_NAME}(?:(?:\??\.|->|::){_NAME})*+"
_EXPRESSION = re.compile(rf"[(\[{{!&*-]*+({_PATH})(?:([(\[<])|[,;:)\]}}!?]*+\Z)")
_IN_A_TYPES_NAME = re.compile(r"ApiKey|Token|Credential|Config|OAuth")
_KEY_CLASS = re.compile(r"(?:[a-z_]+\.)*[A-Z]\w*(?:Private|Public|Signing)Key\w*")
_ATTRIBUTE = re.compile(r"[.>:]\D+\d?\Z")
_CREDENTIAL_WORD = re.compile(
    r"(?i)passw|\bpass|pwd|secrets?(?![a-z])|token|credential|key\b|woord"
)
_SMALL_WORDS = word_set(
    "the a an is are be to of for or and not no if in on with must should please enter your this "
    "that used too it was has can when after from by will does "
    "de la le el du des mot der die das ein di da do"
)
_BASE64_WITH_SLASH = re.compile(r"(?:/[A-Za-z0-9+]*){1,4}=*")
_LETTERS_AND_DIGITS = re.compile("[a-z0-9]+")
_CAMEL_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])")
_LOGIN = re.compile(r"([\w.@$-]+):([!-~]{4,})", re.ASCII)


@lru_cache(maxsize=256)  # A log repeats its values.
def is_harmless(value: str) -> bool:
    """Tell whether a value is a stand-in, a reference, a hash or a quantity."""
    lower = value.lower()
    if _HASH.match(value) or _QUANTITY.fullmatch(value) or _REPEATED.search(value):
        return True
    if vocabulary.is_stock(value) or _STOCK.fullmatch(lower[:64]) or _STAND_IN.search(lower):
        return True
    if login := login_in(value):  # Some services take a key as the user.
        return is_harmless(login[2]) and not looks_generated(login[1])
    if value.isalnum():  # As most credentials are. All that follows needs some other character.
        return _is_sequence(lower)
    if _KEPT_ELSEWHERE.match(value) or _DOCUMENT.match(value) or _BLANKED.search(value):
        return True
    if vocabulary.is_location(value) and not _is_random_path(value):
        return True
    if is_scrambled(value):
        return False
    if _REGEX_OR_LINK.search(value):
        return True
    if _SYNTAX.search(value) and reads_as_words(_BETWEEN_WORDS.sub(" ", value)):
        return True
    if value.startswith("$") and value[1:3].isalnum() and looks_generated(value[1:]):
        return False  # No variable has such a name.
    rest = _REFERENCE.sub("", value)
    return rest != value and not looks_generated(rest)


def _is_sequence(value: str) -> bool:
    """Tell whether a value only counts up or down, or does so in two halves as `def456` does."""
    steps = enumerate(map(add, value, value[1:]), 1)
    breaks = [*islice((at for at, pair in steps if pair not in _COUNTING), 2)]
    return not breaks or (len(breaks) == 1 and _MIN_RUN <= breaks[0] <= len(value) - _MIN_RUN)


def _is_random_path(value: str) -> bool:
    """Tell base64 from a path, since one in 64 such values begins with a slash."""
    return _BASE64_WITH_SLASH.fullmatch(value) is not None and looks_generated(value)


def is_expression(value: str) -> bool:
    """Tell whether text without quotes is a call, an attribute or a variable being passed on."""
    expression = _EXPRESSION.match(value)
    if expression is None:
        return value[0] in "([{" and not looks_generated(value)
    path, opening = expression.groups()
    is_type = value[-1] in ",;)" and path[0].isupper() and _IN_A_TYPES_NAME.search(path)
    if is_type or _KEY_CLASS.fullmatch(path):
        return True
    if (
        "." in path
        and is_about_credentials(last := path.rpartition(".")[2])
        and last.isidentifier()
    ):
        return is_plain_words(last) or reads_as_words(last)
    if looks_generated(path) or (not reads_as_words(path) and looks_generated(value)):
        return False
    if opening:
        return len(path) > 3 or not looks_generated(value)
    return bool(_ATTRIBUTE.search(path)) or value[-1] in ",;)" or path[0] in "$@"


def is_about_credentials(value: str) -> bool:
    """Tell whether words are a label or another setting's name, such as `db_password`."""
    return _CREDENTIAL_WORD.search(value) is not None


def spells_name(value: str, name: str, meaning: Meaning) -> bool:
    """Tell whether a value repeats its name, as in S3_SECRET=my_s3_secret."""
    if value.isupper() and not meaning.is_last:  # As in TXT_PSK_WITH_AES = "PSK-AES128".
        words = set(vocabulary.name_words(value))
        return len(words.intersection(vocabulary.name_words(name))) > max(len(words) / 2, 1)
    parts = value.replace("-", "_").split("_")
    if len(parts) == 1:
        return False
    named = _LETTERS_AND_DIGITS.findall(_CAMEL_HUMP.sub(" ", name).lower())
    return all(each in named or re.fullmatch(_STOCK_WORD, each) for each in parts)


def is_sentence(value: str) -> bool:
    """Tell prose from a passphrase, by its small words."""
    return " " in value and not _SMALL_WORDS.isdisjoint(value.split())


def login_in(value: str) -> re.Match[str] | None:
    """Match the user and the password in base64, as `Basic`, Docker and npm have them."""
    try:
        login = base64.b64decode(value, validate=True).decode("latin-1")
    except ValueError:
        return None
    return _LOGIN.fullmatch(login)
