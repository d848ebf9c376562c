"""Decides whether a candidate is a credential.

The surer the name and the form are, the less the value has to look like one. A value is one of:

    generated   long and random                 Zq8vN2xLr7Tk1WbY5cHd
    chosen      has digits or symbols           Summer2024!
    words       could be a name or a label      correct-horse-battery
"""

import re

from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.found import harmless, lookalikes
from mcp_gateway.engine.secrets.found.names import names_credential_in_text
from mcp_gateway.engine.secrets.found.source import MAX_CONTEXT, MAX_VALUE, Candidate, Form, Source
from mcp_gateway.engine.secrets.masks import OPENING
from mcp_gateway.engine.secrets.randomness import (
    UUID,
    is_plain_words,
    is_scrambled,
    looks_generated,
    looks_random,
    reads_as_words,
)
from mcp_gateway.engine.secrets.vocabulary import Meaning

_MIN_PASSWORD_LENGTH = 6
_MIN_TOKEN_LENGTH = 8
_MIN_WORD_LENGTH = 8
_MIN_PHRASE_LENGTH = 16
_MIN_KEY_WITH_SYMBOLS = 48

_DIGIT = re.compile(r"\d")
_LETTER = re.compile("[A-Za-z]")
_SYMBOLS_INSIDE = re.compile(r"[A-Za-z][!@#$%^&*+=~]+[A-Za-z]|\A[A-Za-z]{5,}[!@#$%&*]+\Z")
# Two digits or a symbol, and nothing that an address, a file's name or a call has.
_CHOSEN_BEYOND_DOUBT = re.compile(r"(?=.*(?:\d.*\d|\d.*[A-Za-z]|[!@#$%^&*]))\w[\w!@#$%^&*+-]{,63}")
_TOKEN_CHARACTERS = re.compile(r"[\w+/.~:|-]+=*")
_CONSTANT = re.compile(r"[A-Z0-9_]+|[a-z0-9]*_\w*|0x\w+|.*[,;].*")
_IDENTIFIER = re.compile(r"[a-z0-9]{1,12}(?:_[a-z0-9]{1,12})+|[A-Z0-9]{1,12}(?:_[A-Z0-9]{1,12})+")
_OPTION = re.compile(r"[a-z_-]{3,}=[^=]")
# No id is this long in both cases, or is 256 or 512 bits in base64.
_KEY_BEYOND_DOUBT = re.compile(
    r"(?=.*[a-z][A-Z])(?:(?:[a-z]{2,10}[_-]){0,3}[A-Za-z0-9+/]{30,64}(?:_\w+)?|[\w+/-]{38,86}==?)"
)
_WORD_WITH_NUMBER = re.compile(r"(?<!\S)[A-Za-z]{3,}+\d\d")
_WORDS_AND_NUMBER = re.compile(r"[A-Za-z][a-z]+(?:_[a-z]+)?[_.]?\d{2,4}|[A-Za-z]{8,}\d")
_WORD = re.compile(r"[a-z]+\d{0,4}")
_FIELD_NAME = re.compile(r"[a-z_]{2,}\d[a-z_]*")
_SEED_PHRASE = re.compile(r"[a-z]{3,8}(?: [a-z]{3,8}){11,}")
_CODE_INSIDE = re.compile(r"[a-z]\d++[a-z]|\d{4}")
# A setting among others in a literal, as in connect("user=app password=...").
_IN_A_STRING = re.compile(r"""["'](?:\w++=[^\s"';]++[ ;]++)++\w++=\Z""")
# Words with a number that is no width in bits, or with a digit and a symbol.
_NO_IDENTIFIER = re.compile(
    r"[A-Za-z][A-Za-z-]{4,}+(?!16|32|64|128|256|384|512)\d{2,4}|(?=.*\d)[A-Za-z][\w-]++[!@#][\w!@#]*+"
)
_COMMIT = re.compile("[0-9a-f]{7}")
_UUID = re.compile(UUID)
_IN_GROUPS = re.compile(r"(?=.*[A-Z0-9])\w{4}(?: \w{4}){3,}")  # As apps' passwords are shown.
# Of a name in camel case, a piece that is too short for a word.
_NOT_A_WORD = re.compile(r"(?:\A[a-z]|(?<![A-Z])[A-Z])[a-z]?(?![a-z])")
_SYMBOL = re.compile(r"[!@#$%^&*+=~?<>(){}\[\]]")
_SETTING = re.compile(r"(?:[a-z_-]{3,}|[A-Z]+(?:_[A-Z]+)+)=[^=]")
_AN_ID = re.compile(rf"{UUID}|[a-z]{{2,5}}[_-][A-Za-z0-9]{{14,28}}|\w+:.*")
_IN_BOTH_CASES = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*(?:\d.*\d|[!#$%^&*]))")
_ONE_WORD = re.compile(r"[^\s/(),:@]{8,64}|\w+@\d+!?")
_PHRASE = re.compile(r"[a-z]{2,}(?:[ .-][a-z]+){2,}|[A-Za-z][a-z]+(?:-[A-Za-z][a-z]+){2,}")
_ABOUT_SECRETS = re.compile(
    r"(?i)api|secret|auth|crypt|credential|licen[cs]e|\bsign(?:ing)?\b|jwt|username|login\("
)


def is_credential(source: Source, candidate: Candidate) -> bool:
    """Judge a candidate by its name, its form, its value and the text round it."""
    start, end, name, form = candidate.start, candidate.end, candidate.name, candidate.form
    # What is longer still, or has lines, is a file.
    if not _MIN_PASSWORD_LENGTH <= end - start < MAX_VALUE or "\n" in source.text[start:end]:
        return False
    value = source.text[start:end][:MAX_CONTEXT]  # Enough to judge it by.
    if value.startswith(OPENING):
        return False
    if form is Form.CERTAIN:
        return not harmless.is_harmless(value)
    if form is Form.DECLARED:
        return not (
            _is_computed(source, start, value) or harmless.is_harmless(value) or _is_caption(value)
        )
    meaning = vocabulary.meaning(name)
    if not names_credential_in_text(name) or harmless.is_harmless(value):
        return False
    if meaning.word == "mnemonic":  # A wallet's, and not an instruction's.
        return _SEED_PHRASE.fullmatch(value) is not None
    if harmless.spells_name(value, name, meaning):
        return False
    if (
        form is not Form.VARIABLE
        and _is_name(value)
        and (value.isupper() or _is_too_plain(value, meaning))
    ):
        return False
    is_quoted = source.text[start - 1 : start] in ("'", '"')
    if form is not Form.LITERAL and not is_quoted and _is_code(source, candidate, value, meaning):
        return False
    may_hold_settings = form is Form.BARE or name.endswith("s")
    if may_hold_settings and not meaning.is_password and _SETTING.match(value):
        return False  # Another setting, which its own name decides.
    if form is Form.BESIDE and not _can_stand_beside(value, meaning):
        return False
    if lookalikes.is_something_else(source, candidate, value, meaning):
        return False
    is_doubtful = meaning.certainty == "maybe" and meaning.word != "pwd"
    if is_doubtful or not (meaning.is_last or name.isupper()):
        return _by_value_alone(source, candidate, value, meaning)
    if looks_generated(value):
        return True
    if meaning.is_password or meaning.word.endswith("secret") or meaning.qualifier == "secret":
        return _is_password(source, candidate, value, meaning)
    return _is_token(value, meaning, form)


def seems_password(value: str) -> bool:
    """Tell whether a cell is a password rather than a remark, a name or a rule, by itself."""
    value = value[:MAX_CONTEXT]
    if looks_generated(value) or (_PHRASE.fullmatch(value) and " " not in value):
        return not _is_name(value)
    if " " in value:
        return _WORD_WITH_NUMBER.search(value) is not None and not harmless.is_sentence(value)
    is_other = (
        _FIELD_NAME.fullmatch(value) or _OPTION.match(value.replace(":", "=")) or _is_name(value)
    )
    return (
        not is_other and value.isascii() and _is_chosen(value) and not harmless.is_expression(value)
    )


def speaks_for_itself(value: str, *, is_password: bool = False) -> bool:
    """Tell whether a value is a credential although it stands some words from the name."""
    if _AN_ID.fullmatch(value):
        return False
    if is_password and _IN_BOTH_CASES.match(value) and _ONE_WORD.fullmatch(value):
        return True
    return looks_random(value) and looks_generated(value)


def _is_name(value: str) -> bool:
    """Tell whether a value is a variable's or a column's name, such as S3_BUCKET."""
    return bool(_IDENTIFIER.fullmatch(value)) and (is_plain_words(value) or reads_as_words(value))


def _is_too_plain(value: str, meaning: Meaning) -> bool:
    """Tell whether only a generated value would do, and this is words such as `api_key_v2`."""
    may_be_chosen = meaning.is_password or "secret" in (meaning.word, meaning.qualifier)
    return not (may_be_chosen or _CODE_INSIDE.search(value))


def _is_caption(value: str) -> bool:
    """Tell whether a value is what a page or a report shows in a credential's place."""
    is_words = all(map(str.isalpha, value.replace("_", " ").replace("-", " ").split()))
    return is_words and (
        harmless.is_about_credentials(value) or harmless.is_sentence(value.lower())
    )


def _is_computed(source: Source, start: int, value: str) -> bool:
    """Tell whether a declared value is part of an expression, as a Terraform output's is."""
    _, assigned, before = source.before(start).partition(" = ")
    is_bare = bool(assigned) and not before.endswith(("'", '"'))
    return is_bare and ("." in value or "(" in value) and reads_as_words(value)


def _is_code(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Tell whether a value without quotes is part of a program, where only literals count."""
    is_generated = looks_generated(value)
    if is_generated and value.isalnum():
        return False
    if harmless.is_expression(value):
        return True
    if candidate.form is Form.VARIABLE and _is_chosen(value) and not _CONSTANT.fullmatch(value):
        return False
    if meaning.is_password and _NO_IDENTIFIER.fullmatch(value):
        return False
    if _is_chosen(value) and _IN_A_STRING.search(source.before(candidate.start)):
        return False
    if candidate.form is Form.BESIDE and is_scrambled(value):
        return False
    if is_generated and _TOKEN_CHARACTERS.fullmatch(value) and not _IDENTIFIER.fullmatch(value):
        return False
    return source.is_code_near(candidate.start, candidate.end)


def _can_stand_beside(value: str, meaning: Meaning) -> bool:
    """Tell whether a value is unlike the next word of a sentence, or the next name of a list."""
    is_verb = meaning.word == "pass" and not meaning.qualifier
    if is_verb or _OPTION.match(value) or _COMMIT.fullmatch(value):
        return False
    if meaning.is_password and _WORDS_AND_NUMBER.fullmatch(value):
        return True
    if _is_name(value):
        return False
    if _CHOSEN_BEYOND_DOUBT.fullmatch(value):
        return not (_FIELD_NAME.fullmatch(value) and reads_as_words(value))
    is_one_word = (
        meaning.is_password
        or meaning.word == "secret"
        or (len(value) >= _MIN_KEY_WITH_SYMBOLS and meaning.certainty == "yes")
        or is_scrambled(value)
        or _TOKEN_CHARACTERS.fullmatch(value.replace("%", ""))
    )
    return bool(is_one_word) and looks_generated(value)


def _by_value_alone(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Judge a value whose name may as well be that of something harmless."""
    start, name, form = candidate.start, candidate.name, candidate.form
    if meaning.word == "auth" and harmless.login_in(value):
        return True
    if meaning.word == "auth" and form is Form.VARIABLE:  # Perhaps a user and a password.
        value = value.replace("/", ":").rpartition(":")[2]
    before = source.text[max(start - MAX_CONTEXT // 2, 0) : start]
    if not looks_generated(value):
        is_setting = meaning.is_password or (form is Form.VARIABLE and meaning.qualifier != "")
        is_setting = is_setting or (name == "Key" and "jwt" in before.lower())  # As .NET has it.
        is_long = len(value) >= _MIN_TOKEN_LENGTH and not value.isdigit()
        return is_setting and is_long and _CHOSEN_BEYOND_DOUBT.fullmatch(value) is not None
    if not (meaning.is_last or name.isupper()) and _UUID.fullmatch(value):
        return False
    if meaning.word != "key" or name.isupper() or _KEY_BEYOND_DOUBT.fullmatch(value):
        return True
    if name[-1].isdigit() or meaning.qualifier not in ("", "primary"):
        return not _UUID.fullmatch(value)
    # Most things that are called just a key are ids.
    return _ABOUT_SECRETS.search(before) is not None or before.endswith(("?key=", "&key="))


def _is_password(source: Source, candidate: Candidate, value: str, meaning: Meaning) -> bool:
    """Judge a value that is not generated, and that has a password's name."""
    start, end, form = candidate.start, candidate.end, candidate.form
    if not value.isascii():  # A translation, unless it has what no word has.
        is_mixed = _DIGIT.search(value) and _LETTER.search(value)
        return " " not in value and bool(is_mixed) and form is not Form.BESIDE
    if _IN_GROUPS.fullmatch(value):
        return not reads_as_words(value)
    if _SYMBOLS_INSIDE.search(value) or (" " not in value and _is_chosen(value)):
        is_number = not _LETTER.search(value)
        return not is_number or (form is not Form.BESIDE and value.isdigit() and meaning.is_last)
    if form is Form.VARIABLE:
        return len(value) >= _MIN_WORD_LENGTH
    if not meaning.is_password or harmless.is_about_credentials(value):
        return False
    if _PHRASE.fullmatch(value):
        return len(value) >= _MIN_PHRASE_LENGTH and not harmless.is_sentence(value)
    is_word = value.isalpha() and value.islower() and len(value) >= _MIN_WORD_LENGTH
    return is_word and not vocabulary.is_about(value) and not source.is_code_near(start, end)


def _is_token(value: str, meaning: Meaning, form: Form) -> bool:
    """Judge a value that is not generated, and that has a token's name."""
    if len(value) < _MIN_TOKEN_LENGTH or " " in value or not value.isascii():
        return False
    if form is Form.VARIABLE:
        return not value.isdigit() or len(value) >= _MIN_PHRASE_LENGTH
    is_next_word = form is Form.BESIDE and not value[0].isupper() and reads_as_words(value)
    if is_next_word or not _LETTER.search(value):
        return False
    if (meaning.word, meaning.qualifier) == ("token", "") and (
        is_plain_words(value) or _WORD.fullmatch(value)
    ):
        return False  # A design's or a text's, such as blue-500.
    # A parser's tokens are words too, and some have a digit.
    digits = sum(map(str.isdigit, value))
    return _is_chosen(value) and digits >= (2 if meaning.word == "token" else 1)


def _is_chosen(value: str) -> bool:
    """Tell whether a value has the digits, symbols or odd case of a chosen password."""
    if _DIGIT.search(value) or _SYMBOLS_INSIDE.search(value):
        return True
    has_symbols = _SYMBOL.search(value) and _LETTER.search(value) and not value.isupper()
    if not (value.isalpha() or has_symbols) or value.islower() or value.istitle():
        return False
    return not reads_as_words(value) or len(_NOT_A_WORD.findall(value)) > 1
