"""Recognises what stands beside a credential's name without being one."""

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
    looks_random,
    reads_as_words,
)
from mcp_gateway.engine.secrets.vocabulary import Meaning, word_set

_PLACES = word_set(
    "page paging pagination next prev previous continuation continue cursor sync delta resume "
    "scroll skip after before start end last more forward backward marker offset sequence"
)
# A token or a key of one of these is its id. An agent must be able to hand it back.
_THINGS = _PLACES | word_set(
    # Units of work.
    "request idempotency dedup dedupe cancel cancellation progress task lock lease change batch "
    "version creation query search run execution trace correlation tracking concurrency "
    "aggregation grouping group alert incident event message thread "
    # What services keep.
    "doc docx document file folder node obj object parent child sheet spreadsheet wiki space image "
    "board whiteboard table form comment attachment media asset record item entity resource row "
    "column field component card cart checkout order transaction invoice payment design color "
    "product offer quote booking property listing place post article report pool"
)
_OTHER_TOKENS = _THINGS | word_set(
    "client csrf xsrf verification authenticity device push upload key fcm apns"
)
_OTHER_KEYS = _THINGS | word_set(
    "unique index hash range shard map lookup surrogate natural business composite customer "
    "workspace tenant team "
    "translation storage s routing site host pub ssh gpg pgp verify anon evaluated job recv "
    "socket websocket"
)
_SERVICES_TOO = word_set(
    "client upload page verification primary routing storage search sync payment"
)
# Before the word, these say that the value is made from a credential, or is the name of one.
_DERIVED = word_set("hashed encrypted checksum masked existing pull")
# Ids, digests and one-off codes, when they stand in a server's text.
_NOT_IN_TEXT = word_set("session sessionid sid sig signature code")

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
# An expansion, an escape, a call, markup or a list. A random password may have these too.
_SYNTAX = re.compile(
    r"""[$%#]\{|\$[('"]|\w[\[{]["'$]|\\[uUx][0-9A-Fa-f]{2}|&(?:lt|gt|amp|quot);|\A\D*\*\*\Z"""
    r"|\A[a-z_]{3,}(?::[\w,]+)?\|[a-z_]{3,}\b|\|\w++\||,\w++,\w++,|\w=[a-z]++=\w"
    r"|\w\(\)(?!\w)|\A[a-z]*+[({\[]\D*[)}\]]\Z|\A[&{]\w++\??\.[A-Za-z]|[a-z]\{[a-z]++:"
)
_UPWARDS = "01234567890 abcdefghijklmnopqrstuvwxyz"
_COUNTING = f"{_UPWARDS} {_UPWARDS[::-1]}"
_MIN_RUN = 3
_NO_LETTERS = re.compile(r"\\[uUx][0-9A-Fa-f]++|[^A-Za-z0-9]++")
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
_LABEL = re.compile(
    r"[\w./:#${}\[\]-]{1,80}(?: [\w./-]{1,24}){0,4}(?: ?\([\w ,]+\))?[ :*]{0,3}", re.ASCII
)
_DIGITS_INSIDE = re.compile(r"[a-z]\d\d+[A-Za-z]")  # As in the name of a cipher's class.
# Before the word, these make the name of a button or a page.
_ACTIONS = word_set(
    "forgot reset change show hide copy reveal generate create delete revoke rotate"
)
_FILE_NAME = re.compile(
    r"\.(?:[cm]?[jt]sx?|py|go|rb|rs|java|php|png|svg|jpg|css|html|md|vue|map)\Z"
)
_START_OF_LINK = re.compile(r"https?://[^\s\"'?]*+\Z")
_END_OF_LINK = re.compile(r"[\s\"'?#),\\]|\Z")
_BASE64_WITH_SLASH = re.compile(r"(?:/[A-Za-z0-9+]*){1,4}=*")
_BESIDE_AN_ID = re.compile(
    r"(?i)(?<![a-z])(?:pagination|paging|page_?info|has_?(?:more|next)|next_?page|page_?size"
    r"|symbol|decimals|mint|chain_?id|last_?(?:four|4)|logprob)\b"
)
_GRANTS_ACCESS = re.compile(r"(?i:access|api|auth|refresh|private|secret|session|bot|hook)|TOKEN")
_LETTERS_AND_DIGITS = re.compile("[a-z0-9]+")
_CAMEL_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z])")
_LOGIN = re.compile(r"[\w.@$-]+:[!-~]{4,}", re.ASCII)


@lru_cache(maxsize=256)
def names_credential_in_text(name: str) -> bool:
    """Tell whether what could name a credential in a setting also does in running text."""
    meaning = vocabulary.meaning(name)
    if meaning.certainty == "no" or meaning.word in _NOT_IN_TEXT or meaning.qualifier in _DERIVED:
        return False
    if name == "_token" or _FILE_NAME.search(name):  # The first is a form's, against CSRF.
        return False
    if not (meaning.is_last or name.isupper()) and looks_random(name) and looks_generated(name):
        return False  # Base64 has words by chance, and ends in =.
    if meaning.word.endswith("token"):
        kind = meaning.word.removesuffix("token") or meaning.qualifier
        # PAGE_TOKEN in a dotenv file is a service's, and no place in a list.
        return (
            kind not in _OTHER_TOKENS or "/" in name or (name.isupper() and kind in _SERVICES_TOO)
        )
    if meaning.word == "key" and meaning.qualifier in _OTHER_KEYS:
        return name.isupper() and meaning.qualifier in _SERVICES_TOO
    return True


@lru_cache(maxsize=1024)
def is_label(text: str) -> bool:
    """Tell whether a text is a credential's name and no more, as a heading or a label is."""
    if not _LABEL.fullmatch(text) or is_sentence(text.lower().removeprefix("your ")):
        return False
    meaning = vocabulary.meaning(text)
    is_name = names_credential_in_text(text) and (meaning.is_last or text.isupper())
    is_name = is_name and not _DIGITS_INSIDE.search(text)
    return (
        is_name
        and not looks_generated(text)
        and not (" " in text and meaning.qualifier in _ACTIONS)
    )


def names_a_thing(word: str) -> bool:
    """Tell whether a word is the noun for something that has an id, or for a field."""
    return word.lower() in _OTHER_KEYS or vocabulary.is_about(word)


def names_a_place(name: str) -> bool:
    """Tell whether a name is that of a place in a list, as `nextPageToken` and `cursor` are."""
    return not _PLACES.isdisjoint(vocabulary.name_words(name))


def may_name_id(name: str) -> bool:
    """Tell whether this is a token's name that does not say that it grants access."""
    return name[-5:].lower() == "token" and _GRANTS_ACCESS.search(name) is None


def is_id_by_neighbours(names: str) -> bool:
    """Tell from the names round a bare `token` that it is a place in a list, a coin or a card."""
    return _BESIDE_AN_ID.search(names) is not None


def ends_link(value: str, text: str) -> bool:
    """Tell whether a value is the last segment of a web link in a text, and so is an id."""
    at = text.find(f"/{value}")
    if at == -1 or not _END_OF_LINK.match(text, at + 1 + len(value)):
        return False
    link = _START_OF_LINK.search(text[max(at - 200, 0) : at])
    return link is not None and "hook" not in link[0].lower()


@lru_cache(maxsize=256)  # A log repeats its values.
def is_harmless(value: str) -> bool:
    """Tell whether a value is a stand-in, a reference, a hash or a quantity."""
    lower = value.lower()
    if _HASH.match(value) or _QUANTITY.fullmatch(value) or _REPEATED.search(value):
        return True
    if vocabulary.is_stock(value) or _STOCK.fullmatch(lower[:64]) or _STAND_IN.search(lower):
        return True
    if password := password_in(value):
        return is_harmless(password)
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
    if _SYNTAX.search(value) and reads_as_words(_NO_LETTERS.sub(" ", value)):
        return True
    if value[0] == "$" and value[1:3].isalnum() and looks_generated(value[1:]):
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
    return len(parts) > 1 and all(
        each in _LETTERS_AND_DIGITS.findall(_CAMEL_HUMP.sub(" ", name).lower())
        or re.fullmatch(_STOCK_WORD, each)
        for each in parts
    )


def is_sentence(value: str) -> bool:
    """Tell prose from a passphrase, by its small words."""
    return " " in value and not _SMALL_WORDS.isdisjoint(value.split())


def password_in(value: str) -> str | None:
    """Return the password, if a value is a login in base64, as `Basic`, Docker and npm have it."""
    try:
        login = base64.b64decode(value, validate=True).decode("latin-1")
    except ValueError:
        return None
    return login.partition(":")[2] if _LOGIN.fullmatch(login) else None
