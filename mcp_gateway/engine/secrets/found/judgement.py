"""Whether a candidate is a credential.

The surer the name and the form are, the less the value has to look like one. A value is one of:

    generated   long and random                 Zq8vN2xLr7Tk1WbY5cHd
    chosen      has digits or symbols           Summer2024!
    words       could be a name or a label      correct-horse-battery
"""

import re

from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.found import harmless
from mcp_gateway.engine.secrets.found.source import (
    LONGEST_VALUE,
    NEIGHBOURHOOD,
    Candidate,
    Form,
    Source,
)
from mcp_gateway.engine.secrets.masks import OPENING
from mcp_gateway.engine.secrets.tokens import looks_generated, reads_as_words
from mcp_gateway.engine.secrets.vocabulary import Meaning

_SHORTEST_PASSWORD = 6
_SHORTEST_TOKEN = 8
_SHORTEST_WORD = 8
_SHORTEST_PHRASE = 16

_DIGIT = re.compile(r"\d")
_LETTER = re.compile("[A-Za-z]")
_SYMBOLS_INSIDE = re.compile(r"[A-Za-z][!@#$%^&*+=~]+[A-Za-z]|\A[A-Za-z]{5,}[!@#$%&*]+\Z")
# Two digits or a symbol, and nothing that an address, a file's name or a call has.
_CHOSEN_BEYOND_DOUBT = re.compile(r"(?=.*(?:\d.*\d|\d.*[A-Za-z]|[!@#$%^&*]))\w[\w!@#$%^&*+-]{,63}")
_TOKEN_CHARACTERS = re.compile(r"[\w+/.~:|-]+=*")
_CONSTANT = re.compile(r"[A-Z0-9_]+|[a-z0-9]*_\w*|0x\w+|.*[,;].*")
_IDENTIFIER = re.compile(r"[a-z0-9]{1,12}(?:_[a-z0-9]{1,12})+|[A-Z0-9]{1,12}(?:_[A-Z0-9]{1,12})+")
_OPTION = re.compile(r"[a-z_-]{3,}=[^=]")
_TEST = re.compile(r"(?i:test)|\A(?:Example|Fuzz|Benchmark)|[/.][a-z]+\Z")
_LASTING = ("access", "api", "private", "refresh")
_PHRASE = re.compile(r"[a-z]{2,}(?:[ .-][a-z]+){2,}|[A-Za-z][a-z]+(?:-[A-Za-z][a-z]+){2,}")
_ABOUT_SECRETS = re.compile(
    r"(?i)api|secret|auth|crypt|credential|licen[cs]e|sign(?:ing)?\b|jwt|username"
)
_WEB_LINK = re.compile(r"(?<![=:])(?<![=:][\"'])https?://[^\s\"']*[?&#](?:amp;)?[\w.-]+=\Z")


def is_credential(source: Source, candidate: Candidate) -> bool:
    start, end, name, form = candidate.start, candidate.end, candidate.name, candidate.form
    # What is longer still, or has lines, is a file.
    if not _SHORTEST_PASSWORD <= end - start < LONGEST_VALUE or "\n" in source.text[start:end]:
        return False
    value = source.text[start:end][:NEIGHBOURHOOD]  # Enough to judge it by.
    if value.startswith(OPENING):
        return False
    if form is Form.CERTAIN:
        return not harmless.is_value(value)
    meaning = vocabulary.meaning(name)
    if not harmless.may_be_name(name) or harmless.is_value(value):
        return False
    if _is_tests_name(value, name, form) or harmless.spells_name(value, name, meaning):
        return False
    is_quoted = source.text[start - 1 : start] in ("'", '"')
    if form is not Form.LITERAL and not is_quoted and _is_code(source, candidate, value):
        return False
    if form is Form.BESIDE and not _can_stand_beside(value, meaning):
        return False
    if _is_in_link_for_user(source, candidate, meaning):
        return False
    is_doubtful = meaning.certainty == "maybe" and meaning.word != "pwd"
    if is_doubtful or not (meaning.is_last or name.isupper()):
        return _by_value_alone(source, candidate, value, meaning)
    if looks_generated(value):
        return True
    if meaning.is_password or meaning.word.endswith("secret") or meaning.qualifier == "secret":
        return _is_password(source, candidate, value, meaning)
    return _is_token(value, meaning, form)


def _is_tests_name(value: str, name: str, form: Form) -> bool:
    """Test runners print `PASS: TestParseURL2`."""
    return name == "PASS" and form is Form.BARE and _TEST.search(value) is not None


def _is_code(source: Source, candidate: Candidate, value: str) -> bool:
    """Whether a value without quotes is part of a program, where only a literal can be one."""
    is_generated = looks_generated(value)
    if is_generated and value.isalnum():
        return False
    if harmless.is_expression(value):
        return True
    if candidate.form is Form.VARIABLE and _is_chosen(value) and not _CONSTANT.fullmatch(value):
        return False
    if is_generated and _TOKEN_CHARACTERS.fullmatch(value) and not _IDENTIFIER.fullmatch(value):
        return False
    return source.is_code_near(candidate.start, candidate.end)


def _can_stand_beside(value: str, meaning: Meaning) -> bool:
    """Whether a value is unlike the next word of a sentence, or the next name of a list."""
    is_verb = meaning.word == "pass" and not meaning.qualifier
    if is_verb or _OPTION.match(value):
        return False
    return looks_generated(value) or _CHOSEN_BEYOND_DOUBT.fullmatch(value) is not None


def _by_value_alone(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Judge a value whose name may as well be that of something harmless."""
    start, name, form = candidate.start, candidate.name, candidate.form
    if meaning.word == "auth" and harmless.is_login(value):
        return True
    if not looks_generated(value):
        is_setting = meaning.is_password or (form is Form.VARIABLE and meaning.qualifier != "")
        is_long = len(value) >= _SHORTEST_TOKEN and not value.isdigit()
        return is_setting and is_long and _CHOSEN_BEYOND_DOUBT.fullmatch(value) is not None
    if meaning.word != "key" or name.isupper() or meaning.qualifier:
        return True
    # Most things that are called just a key are ids.
    before = source.text[max(start - NEIGHBOURHOOD // 2, 0) : start]
    return _ABOUT_SECRETS.search(before) is not None or before.endswith(("?key=", "&key="))


def _is_password(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Judge a value that is not generated, and that has a password's name."""
    start, end, form = candidate.start, candidate.end, candidate.form
    if not value.isascii():  # A translation, unless it has what no word has.
        return " " not in value and bool(_DIGIT.search(value)) and form is not Form.BESIDE
    if _SYMBOLS_INSIDE.search(value) or (" " not in value and _is_chosen(value)):
        is_number = not _LETTER.search(value)
        return not is_number or (form is not Form.BESIDE and value.isdigit() and meaning.is_last)
    if form is Form.VARIABLE:
        return len(value) >= _SHORTEST_WORD
    if not meaning.is_password or harmless.is_about_credentials(value):
        return False
    if _PHRASE.fullmatch(value):
        return len(value) >= _SHORTEST_PHRASE and not harmless.is_sentence(value)
    is_word = value.isalpha() and value.islower() and len(value) >= _SHORTEST_WORD
    return is_word and not source.is_code_near(start, end)


def _is_token(value: str, meaning: Meaning, form: Form) -> bool:
    if len(value) < _SHORTEST_TOKEN or " " in value or not value.isascii():
        return False
    if form is Form.VARIABLE:
        return not value.isdigit() or len(value) >= _SHORTEST_PHRASE
    if not _LETTER.search(value):
        return False
    # A parser's tokens are words too, and some have a digit.
    digits = sum(map(str.isdigit, value))
    return _is_chosen(value) and digits >= (2 if meaning.word == "token" else 1)


def _is_chosen(value: str) -> bool:
    if _DIGIT.search(value) or _SYMBOLS_INSIDE.search(value):
        return True
    return value.isalpha() and not (value.islower() or value.istitle() or reads_as_words(value))


def _is_in_link_for_user(source: Source, candidate: Candidate, meaning: Meaning) -> bool:
    """A link to download, confirm or sign in is of no use without its one-off token."""
    if source.text[candidate.start - 1 : candidate.start] != "=":
        return False
    if candidate.name.startswith(("X-Amz-", "X-Goog-")):
        return True
    is_one_off = meaning.word in ("token", "jwt", "auth") and meaning.qualifier not in _LASTING
    return is_one_off and _WEB_LINK.search(source.before(candidate.start)) is not None
