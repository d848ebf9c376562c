"""Running every syntax over a text, and over the texts that are escaped inside it."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.automata import Gate
from mcp_gateway.engine.secrets.found.cues import CUES
from mcp_gateway.engine.secrets.found.judgement import is_credential
from mcp_gateway.engine.secrets.found.source import Candidate, Source
from mcp_gateway.engine.secrets.found.values import whole_value
from mcp_gateway.engine.secrets.gaps import UNSEEN
from mcp_gateway.engine.secrets.spans import Rewritten, Span

_UNSEEN = re.compile(UNSEEN)
# What a listing puts before each line: its number, with grep's file name or an editor's arrow.
_LINE_NUMBER = r"(?m:^(?: *\d+(?:\t|\xe2\x86\x92|\| ?)|[\w./-]*[./][\w./-]*[:-]\d+[:-]|\d+:))"
# But not a time of day, or a line of .pgpass.
_LINE_NUMBERS = re.compile(_LINE_NUMBER + r"(?!\d+:\d|[\w*.-]+:[\w*@.-]+:\S)")
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|(?<![\w\'])\'(?:[^\'\\\n]++|\\.)*+\'?')
_HOLDS_TEXT = r"""\\[nt"']"""
_ESCAPE = re.compile(r"""\\(?:[nrt"'\\/]|u00[0-7][0-9a-fA-F])""")
_DEEPEST = 5
_DECORATIONS = {"unseen": _UNSEEN, "numbered": _LINE_NUMBERS}
_GATE = Gate(
    {syntax: [cue] for syntax, cue in CUES.items()}
    | {"unseen": [UNSEEN], "numbered": [_LINE_NUMBER], "escaped": [_HOLDS_TEXT]}
)


class Found(NamedTuple):
    """A credential's span, and its value without the escapes of the text round it."""

    start: int
    end: int
    value: bytes


def credentials(data: bytes, name: str = "") -> Iterator[Found]:
    """The credentials in a text, which is the value of a JSON field if it has a `name`."""
    text = data.decode("latin-1")
    if name:
        source = Source(text)
        yield from _judged(source, whole_value(source, 0, len(text), name))
    yield from _in_text(text, _DEEPEST)


def _in_text(text: str, depth: int) -> Iterator[Found]:
    source = Source(text)
    cued = _GATE.open_to(source.data)
    syntaxes = [syntax for syntax in CUES if syntax in cued]
    if not syntaxes:
        return
    for name, decoration in _DECORATIONS.items():
        if depth and name in cued and (plain := Rewritten(text, decoration)).text != text:
            yield from _moved(_in_text(plain.text, depth - 1), plain, 0)
            return
    strings = _strings_that_hold_text(text) if depth and "escaped" in cued else []
    for start, end in strings:
        inner = Rewritten(text[start:end], _ESCAPE, _unescaped)
        yield from _moved(_in_text(inner.text, depth - 1), inner, start)
    for syntax in syntaxes:
        candidates = import_module(f"{__package__}.syntaxes.{syntax}").candidates(source)
        yield from _judged(source, (each for each in candidates if not _is_inside(each, strings)))


def _judged(source: Source, candidates: Iterator[Candidate]) -> Iterator[Found]:
    for candidate in effort.checked(candidates):
        if is_credential(source, candidate):
            value = source.text[candidate.start : candidate.end]
            yield Found(candidate.start, candidate.end, value.encode("latin-1"))


def _strings_that_hold_text(text: str) -> list[Span]:
    """The insides of the strings that have lines or quotes of their own."""
    matches = effort.checked(_STRING.finditer(text))
    strings = (match for match in matches if re.search(_HOLDS_TEXT, match[0]))
    return [(each.start() + 1, each.end() - (each[0][-1] == each[0][0])) for each in strings]


def _is_inside(candidate: Candidate, strings: list[Span]) -> bool:
    """Whether it lies within a string, where only the unescaped text is read right."""
    index = bisect_right(strings, (candidate.start, 0)) - 1
    return index >= 0 and candidate.start < strings[index][1]


@cache
def _unescaped(escape: str) -> str:
    return "'" if escape == "\\'" else str(json.loads(f'"{escape}"'))


def _moved(found: Iterator[Found], rewritten: Rewritten, offset: int) -> Iterator[Found]:
    for each in found:
        start, end = rewritten.origin(each.start, each.end)
        yield Found(offset + start, offset + end, each.value)
