"""How masks stand in a text. The same functions read what was shown and what is written."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from mcp_gateway.rules.secrets import vocabulary
from mcp_gateway.rules.secrets.gaps import COLOUR
from mcp_gateway.rules.secrets.masks import MASK, PLACEHOLDER
from mcp_gateway.rules.secrets.spans import Span

_WINDOW = 160
_CONTEXT_LENGTH = 24
_SURROUNDINGS_LENGTH = 64
# Less than this from other lines would match by chance.
_DISTINCTIVE_LENGTH = 12

# Where each alternative begins with a fixed character, `re` skips to the next such one.
_LINE_BREAK = re.compile(r"\n|\r\n?|\\\\*+(?:r\\++)?n")
# Servers add line numbers and diff signs on reading; agents re-indent and re-quote on writing.
_LINE_PREFIX = re.compile(r"\s*+(?:(?:[^\s:]++:)?\d++[:\t→|]|[+-](?![\w-]*+ *\Z|-))")
_LAYOUT = re.compile(rf"{COLOUR}|\\+[nrt]|[\s\"'\\\ufeff]")
# The start of a URL or of a header's value, which stands between the name and the mask.
_START_OF_VALUE = re.compile(r"(?<![\w+:])[\w+:]++//[^\s\"']*+\Z|(?i:\b(?:bearer|basic) +)\Z")
_JOINT_AND_WORD = re.compile(r"([^\w.-]*+)([\w.-]++)")
_COLOUR = re.compile(COLOUR)
_NOT_OF_A_NAME = {"": re.compile(r"[\W_]"), ".": re.compile(r"[^\w.]|_")}
_JOINT = re.compile(r"[=:>(|]|[\"'],|\A *[\"']")
_OPEN_JOINT = re.compile(r"[:=|>(\\-] *\Z")
_WORD_AND_SPACE = re.compile(r"[a-z],? [`*(]*\Z")
# Words that a syntax puts between a name and its value, and fields that hold any kind of text.
_NO_NAMES = vocabulary.word_set(
    "value default string str cdata text content contents result data body output newtext oldtext "
    "newstring oldstring"
)


class Run(NamedTuple):
    """One mask or, as with the lines of a key, several plain ones with nothing between them."""

    mask: str
    name: str
    spans: list[Span]
    # The text on both sides, as far as the next masks, without its layout.
    surroundings: tuple[str, str]


def runs(text: str, spans: Sequence[Span], field: str) -> Iterator[Run]:
    """`field` is the name of the JSON field that holds the text."""
    first = done = 0
    for index, (start, end) in enumerate(spans):
        following = spans[index + 1] if index + 1 < len(spans) else (len(text), len(text))
        name = name_at(text, spans[first][0], field)
        after = without_layout(text[end : min(following[0], end + _WINDOW)])
        is_plain_pair = text[start:end] == text[slice(*following)] == PLACEHOLDER
        if is_plain_pair and _normal(after) in ("", name.replace(".", "")):
            continue
        opening = spans[first][0]
        before = without_layout(text[max(opening - _WINDOW, done) : opening])
        surroundings = before[-_SURROUNDINGS_LENGTH:], after[:_SURROUNDINGS_LENGTH]
        yield Run(text[start:end], name, list(spans[first : index + 1]), surroundings)
        first, done = index + 1, end


def name_at(text: str, position: int, field: str) -> str:
    """The name that a mask stands under, in a spelling that reformatting does not change."""
    lines = _LINE_BREAK.split(text[max(position - _WINDOW, 0) : position])
    name = _name_after(lines[-1], lines[-2] if len(lines) > 1 else "")
    if name or len(lines) > 1 or _normal(field) in _NO_NAMES:
        return name
    return _normal(field, keep=".") if position < _WINDOW else ""


def name_marks(name: str) -> set[str]:
    """`db.password` in a properties file is `password` in YAML."""
    spellings = (_normal(name), _normal(name.rpartition(".")[2]))
    return {f"named\n{each}" for each in spellings if each}


def context_marks(text: str, start: int, end: int) -> Iterator[str]:
    """What stands beside a mask, for where it has no name or the name was changed."""
    before = _lines(text[max(start - _WINDOW, 0) : start])
    after = _lines(text[end : end + _WINDOW])
    left, right = "".join(before)[-_CONTEXT_LENGTH:], "".join(after)[:_CONTEXT_LENGTH]
    if any(map(str.isalnum, before[-1])):
        yield f"line starts\n{before[-1][-_CONTEXT_LENGTH:]}"
    else:
        yield f"between\n{left}\n{right}"
        if len(left) >= _DISTINCTIVE_LENGTH:
            yield f"follows\n{left}"
    if len(right) >= _DISTINCTIVE_LENGTH:
        yield f"precedes\n{right}"


def is_in_sentence(text: str, position: int) -> bool:
    """Whether a mask follows a word and a space, as it does where it is being talked about."""
    return _WORD_AND_SPACE.search(text[max(position - 8, 0) : position]) is not None


def dress(text: str, position: int) -> tuple[str, str]:
    """The quote that opens a mask, and the line's last characters before it, escapes and all."""
    line = _without_prefix(text[max(position - _WINDOW, 0) : position].rpartition("\n")[2])
    quote = line[-1:] if line[-1:] in "\"'`" else ""
    return quote, line.lstrip()[-_SURROUNDINGS_LENGTH:]


@lru_cache(maxsize=1024)
def _name_after(line: str, previous: str) -> str:
    line = _COLOUR.sub("", _without_prefix(line))
    is_joined = False
    for word, joint in _words_from_the_end(line):
        if _normal(word) in _NO_NAMES or word in ("-", "b", "r"):
            is_joined |= word != "-"
            continue
        # In prose, the word before a mask is not its name.
        is_name = is_joined or _JOINT.search(joint) or word.isupper()
        return _normal(word, keep=".") if is_name or vocabulary.may_name_credential(word) else ""
    # A field of an object that opens on this line has no name further up.
    is_deferred = (is_joined and "{" not in line) or _OPEN_JOINT.search(previous) is not None
    return _name_after(f"{previous}:", "") if previous and is_deferred else ""


def _words_from_the_end(line: str) -> Iterator[tuple[str, str]]:
    """Each word before the value that a line ends in, and what follows that word."""
    line = MASK.sub("_ ", line)
    if "//" in line or line.endswith(" "):
        line = _START_OF_VALUE.sub("", line)
    backwards, position = line[::-1], 0
    while match := _JOINT_AND_WORD.match(backwards, position):
        yield match[2][::-1], match[1][::-1]
        position = match.end()


def _without_prefix(line: str) -> str:
    prefix = _LINE_PREFIX.match(line)
    return line[prefix.end() :] if prefix else line


def _normal(name: str, keep: str = "") -> str:
    return _NOT_OF_A_NAME[keep].sub("", name[-_WINDOW:].lower())


def _lines(text: str) -> list[str]:
    lines = _LINE_BREAK.split(MASK.sub(PLACEHOLDER, text))
    return [_LAYOUT.sub("", _without_prefix(line)) for line in lines]


@lru_cache(maxsize=256)  # Each mask that is written is compared with each that was shown.
def without_layout(text: str) -> str:
    return "".join(_lines(text))
