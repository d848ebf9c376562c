"""Which found values are masked again where they have no context.

Masking a project's name everywhere, because it is also a test database's password, would garble
every file of that project.
"""

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.tokens import is_plain_words, looks_generated

# A shorter value also stands in text that has nothing to do with it.
SHORTEST = 8
LONGEST = 4096

_WORDS_OR_CODE = lazy.regex(r"[\w .,:/()\[\]'\"-]+")
_LIKE_A_NAME = lazy.regex(r"[\w.-]+")
_NAME_BEFORE = lazy.regex(rb"""(?<![\w.-])([\w.-]++)\\*["']? *([=:]) *\\*["']?\Z""")
_END_OF_VALUE = lazy.regex(rb"""[\s"'\\,;}]|\Z""")
_NAMING_WORDS = vocabulary.word_set(
    "name user username login db database dbname schema project app application service host "
    "hostname image container namespace bucket queue repo repository package"
)
_REACH = 80


def spreads(value: bytes) -> bool:
    """Tell whether a value is distinctive enough to be looked for."""
    if not SHORTEST <= len(value) <= LONGEST:
        return False
    text = value.decode(errors="replace")
    return looks_generated(text) or not (_WORDS_OR_CODE.fullmatch(text) and is_plain_words(text))


def may_be_a_name(value: bytes) -> bool:
    text = value.decode(errors="replace")
    return _LIKE_A_NAME.fullmatch(text) is not None and not looks_generated(text)


def has_ordinary_name(data: bytes, start: int, end: int, field: str) -> bool:
    """Tell whether a span is the whole value of a setting that is no credential.

    `field` is the name of the JSON field that holds the data.
    """
    name, is_variable = field if end - start == len(data) else "", False
    before = _NAME_BEFORE.search(data[max(start - _REACH, 0) : start])
    if before and _END_OF_VALUE.match(data, end):
        name = before[1].decode()
        is_variable = name.isupper() and before[2] == b"="
    # After `error:` or `input:`, a password is only being echoed.
    names_a_thing = not _NAMING_WORDS.isdisjoint(vocabulary.name_words(name)[-1:])
    return (is_variable or names_a_thing) and not vocabulary.may_name_credential(name)
