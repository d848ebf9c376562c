"""What a syntax reads, and what it yields."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.automata import compile_any
from mcp_gateway.engine.secrets.spans import Span

# No syntax looks further than this from where it stands, which keeps every one of them linear.
LONGEST_VALUE = 8192
NEIGHBOURHOOD = 240

# For RE2, which reads a neighbourhood twenty times as fast as `re`. Its \s has no \v.
_CODE = (
    r"(?m)\b(?:self|this)\.\w|\b(?:def|func|fn|function)\b[ \w*]*\(|\b(?:const|let|var) \w+ *[=:]"
    r"|^[\s\v]*(?:return\b|import |from [\w.]+ import|class \w|interface \w)"
    r"|^[\s\v]*(?:(?:if|for|while) .*[:{]|\)[,:]?)$"
    r"|\) *=>|\w\(\)|\);$|\) *\{$|\w\($|\"\"\"|\w = [\w.]+\("
    r"|\b(?:if|for|function)\(|\)[;{}]\w|^# ?(?:define|include|endif)\b|\btypedef |\*/$"
)


class Form(Enum):
    """How a value is written, which says how far its name can be trusted."""

    VARIABLE = auto()  # NAME=value, as a dotenv file or a shell has it.
    LITERAL = auto()  # In quotes, or in a place where only data can stand.
    BARE = auto()  # Without quotes: a value in a settings file, but an expression in code.
    BESIDE = auto()  # Merely next to the name, as the next word of a sentence also is.
    CERTAIN = auto()  # In a place that only a credential has, such as a URL's password.


class Candidate(NamedTuple):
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

    def spans(self, pattern: str) -> Iterator[Span]:
        return (match.span() for match in effort.checked(_automaton(pattern).finditer(self.data)))

    def sample(self, start: int, end: int) -> str:
        """Enough of a value to judge it by."""
        return self.text[start : min(end, start + NEIGHBOURHOOD)]

    def before(self, position: int) -> str:
        """The nearer part of what precedes a position on its line."""
        return self.text[max(position - NEIGHBOURHOOD, 0) : position].rpartition("\n")[2]

    def is_code_near(self, start: int, end: int) -> bool:
        """Whether the text round a span, not counting the span, reads as a program."""
        before = self.data[max(start - NEIGHBOURHOOD, 0) : start]
        after = self.data[end : end + NEIGHBOURHOOD]
        return _automaton(_CODE).search(before + b"?" + after) is not None


@cache
def _automaton(pattern: str) -> Any:
    return compile_any([pattern])
