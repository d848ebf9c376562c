"""Defines the text that a syntax reads, and the candidates that it yields."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.automata import StringSet, compile_any
from mcp_gateway.engine.secrets.masks import OPENING
from mcp_gateway.engine.secrets.spans import Span

# No syntax looks further than this from where it stands, which keeps every one of them linear.
MAX_VALUE = 8192
MAX_CONTEXT = 240

# For RE2, which reads a neighbourhood twenty times as fast as `re`. Its \s has no \v.
_CODE = (
    r"(?m)\b(?:self|this)\.\w|\b(?:def|func|fn|function)\b[ \w*]*\(|\b(?:const|let|var) \w+ *[=:]"
    r"|^[\s\v]*(?:return\b|import |from [\w.]+ import|class \w|interface \w+ ?[{<e])"
    r"|^[\s\v]*(?:(?:if|for|while) .*[:{]|\)[,:]?)$"
    r"|\) *=>|\w\(\)|\);$|\) *\{$|\w\($|\"\"\"|\w = [\w.]+\("
    r"|\b(?:if|for|function)\(|\)[;{}]\w|^# ?(?:define|include|endif)\b|\btypedef |\*/$"
)
# No syntax would take such a value to end anywhere else.
_PLAIN_TOKEN = re.compile(r"""[\w.~+/-]++(?<!\.)=*+(?=["']?(?:\s|\Z)|["'][,}\]])""", re.ASCII)


class Form(Enum):
    """How a value is written, which says how far its name can be trusted."""

    VARIABLE = auto()  # NAME=value, as a dotenv file or a shell has it.
    LITERAL = auto()  # In quotes, or in a place where only data can stand.
    BARE = auto()  # Without quotes: a value in a settings file, but an expression in code.
    BESIDE = auto()  # Merely next to the name, as the next word of a sentence also is.
    CERTAIN = auto()  # In a place that only a credential has, such as a URL's password.
    DECLARED = auto()  # Its record says that it is secret, or its column is full of passwords.
    ALONE = auto()  # In a text that may be nothing but a credential, as `master.key` is.
    ROWS = auto()  # In rows without a header. The name lists their columns, with commas.


class Label(NamedTuple):
    """What a whole value is called, and how far that can be trusted."""

    name: str
    form: Form = Form.LITERAL


class Text(str):
    """A piece of a source that knows where it stood."""

    __slots__ = ("start",)
    start: int

    @staticmethod
    def at(content: str, start: int) -> "Text":
        text = Text(content)
        text.start = start
        return text

    @staticmethod
    def of(match: re.Match[str], group: int) -> "Text":
        text = Text(match[group])
        text.start = match.start(group)
        return text


class Candidate(Struct, gc=False):
    """A span of a source that may be a credential."""

    start: int
    end: int
    name: str
    form: Form


class Source:
    """A text with one character for each byte of its UTF-8, so that RE2 and `re` agree on spans."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.data = text.encode("latin-1")
        # The credentials found so far, and the starts of those that need no second reading.
        self.accepted: set[Span] = set()
        self._settled: set[int] = set()

    def accept(self, start: int, end: int) -> None:
        """Record that a span is a credential."""
        self.accepted.add((start, end))
        if (token := _PLAIN_TOKEN.match(self.text, start)) and token.end() == end:
            self._settled.add(start)

    def is_settled(self, start: int) -> bool:
        """Tell whether a value needs no reading: it is masked, or is about to be."""
        return start in self._settled or self.text.startswith(OPENING, start)

    def matches(self, words: StringSet, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Find each match of a pattern that begins with one of the words, in either case."""
        done = 0
        for start, _ in effort.checked(words.spans(self._lower_case)):
            if start >= done and (match := pattern.match(self.text, start)):
                done = match.end()
                yield match

    @cached_property
    def _lower_case(self) -> bytes:
        return self.data.lower()

    def spans(self, pattern: str) -> Iterator[Span]:
        """Find each match of an RE2 pattern."""
        return (match.span() for match in effort.checked(_automaton(pattern).finditer(self.data)))

    def before(self, position: int) -> str:
        """Return the nearer part of what precedes a position on its line."""
        return self.text[max(position - MAX_CONTEXT, 0) : position].rpartition("\n")[2]

    def is_code_near(self, start: int, end: int, reach: int = MAX_CONTEXT) -> bool:
        """Tell whether the text round a span, not counting the span, reads as a program."""
        before = self.data[max(start - reach, 0) : start]
        after = self.data[end : end + reach]
        return _automaton(_CODE).search(before + b"?" + after) is not None


@cache
def _automaton(pattern: str) -> Any:
    return compile_any([pattern])
