"""Runs every syntax over a text, and over the texts that are escaped inside it."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, filterfalse

from msgspec import Struct

from mcp_gateway.engine.secrets import effort, vocabulary
from mcp_gateway.engine.secrets.automata import PatternSet
from mcp_gateway.engine.secrets.found import headers
from mcp_gateway.engine.secrets.found.cues import CUES, DATA_CUES, TRANSLATED
from mcp_gateway.engine.secrets.found.judgement import is_credential
from mcp_gateway.engine.secrets.found.records import Table
from mcp_gateway.engine.secrets.found.source import MAX_VALUE, Candidate, Form, Label, Source
from mcp_gateway.engine.secrets.found.syntaxes import (
    assignments,
    commands,
    files,
    pages,
    tables,
    trees,
    unnamed,
    urls,
)
from mcp_gateway.engine.secrets.found.values import labelled_values, whole_value
from mcp_gateway.engine.secrets.masks import mask_at
from mcp_gateway.engine.secrets.spans import Rewritten, Span
from mcp_gateway.engine.secrets.spellings import UNSEEN

_UNSEEN = re.compile(UNSEEN)
# What a listing puts before each line: its number, with grep's file name or an editor's arrow.
_LINE_NUMBER = r"(?m:^(?: *\d+(?:\t|\xe2\x86\x92|\| ?|\) )|[\w./-]*[./][\w./-]*[:-]\d+[:-]|\d+:))"
# But not a time of day, or a line of .pgpass.
_LINE_NUMBERS = re.compile(_LINE_NUMBER + r"(?!\d+:\d|[\w*.-]+:[\w*@.-]+:\S)")
# Where it ends a label. Chinese and Japanese have a colon of their own.
_WIDE_COLON = "\xef\xbc\x9a"
_TRANSLATED = re.compile(
    rf"""(?:{TRANSLATED})(?:{_WIDE_COLON}|(?=["'* ]*+(?:[:=,;|<\t\r\n]|\Z)))"""
)
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|(?<![\w\'])\'(?:[^\'\\\n]++|\\.)*+\'?')
_HOLDS_TEXT = re.compile(r"""\\[nrt"']|"[\[{(]{1,2}(?:'|\d+, )""")
_ESCAPE = re.compile(r"""\\(?:[nrt"'\\/]|u00[0-7][0-9a-fA-F])""")
# A text as a list of its lines, which is how a notebook keeps its outputs.
_LISTED_LINES = re.compile(
    r'\[\s*+"(?=(?:[^"\\\n]++|\\[^n])*+\\n",)((?:[^"\\\n]++|\\n",\s*+"|\\.)*+)'
)
_BETWEEN_LINES = re.compile(rf'\\n",(?: ?"|\r?\n)|^[ \t]*+"|{_ESCAPE.pattern}', re.MULTILINE)
_MAX_DEPTH = 5
# No name and value are shorter together.
_MIN_TEXT_LENGTH = 10
_DECORATIONS = {"unseen": _UNSEEN, "numbered": _LINE_NUMBERS}
_SYNTAXES = {
    "assignments": assignments.candidates,
    "headers": headers.candidates,
    "urls": urls.candidates,
    "commands": commands.candidates,
    "pgpass": files.in_pgpass,
    "paths": files.under_paths,
    "tables": tables.candidates,
    "trees": trees.candidates,
    "markup": pages.in_markup,
    "snapshots": pages.in_snapshots,
    "unnamed": unnamed.candidates,
}
_CUES = PatternSet(
    {syntax: [cue] for syntax, cue in (CUES | DATA_CUES).items()}
    | {"unseen": [UNSEEN], "numbered": [_LINE_NUMBER], "escaped": [_HOLDS_TEXT.pattern]}
)


class FoundCredential(Struct, gc=False):
    """A credential's span, its value without the escapes of the text round it, and its name."""

    start: int
    end: int
    value: bytes
    name: str


def find_credentials(
    data: bytes, label: Label | None = None, field: str = ""
) -> Iterator[FoundCredential]:
    """Find the credentials in a text. `label` may call it one, and `field` is its key in JSON."""
    text = data.decode("latin-1")
    if unnamed.is_page_token(text, field):
        return
    if label:
        source = Source(text)
        if label.form is Form.ROWS:
            labelled = _in_rows(source, label.name.split(","))
        elif vocabulary.names_webhook(label.name) and text.startswith("http"):
            labelled = urls.in_webhook(source, 0, min(len(text), MAX_VALUE))
        else:
            labelled = whole_value(source, 0, len(text), *label)
        yield from _credentials_among(source, labelled)
    yield from _in_text(text, _MAX_DEPTH)


def _in_rows(source: Source, names: list[str]) -> Iterator[Candidate]:
    """Yield the labelled cells of rows that come without the header that their query implies."""
    if table := Table.of(names, Form.BESIDE):
        read = trees.rows_in if source.text.startswith(("[", "(")) else tables.rows_in
        rows = [row for row in read(source.text) if len(row) == len(names)]
        yield from labelled_values(source, table.labels(rows))


def _in_text(text: str, depth: int, *, reads_tables: bool = True) -> Iterator[FoundCredential]:
    """Search a text without its colours and line numbers, and `depth` levels of strings in it."""
    source = Source(text)
    cued = _CUES.matching(source.data)
    is_translated = depth and "translated" in cued
    if is_translated and (english := Rewritten(text, _TRANSLATED, _in_english)).text != text:
        yield from _map_back(_in_text(english.text, depth - 1), english, 0)
        return
    if _SYNTAXES.keys().isdisjoint(cued):
        return
    syntaxes = [
        syntax
        for name, syntax in _SYNTAXES.items()
        if name in cued and (reads_tables or name != "tables")
    ]
    for name, decoration in _DECORATIONS.items():
        if depth and name in cued and (plain := Rewritten(text, decoration)).text != text:
            # A table's first column may be numbers too. Then its header has none.
            cells = [*tables.candidates(source)] if name == "numbered" and "tables" in cued else []
            yield from _credentials_among(source, iter(cells))
            found = _in_text(plain.text, depth - 1, reads_tables=not cells)
            yield from _map_back(found, plain, 0)
            return
    strings = list(_strings_that_hold_text(text)) if depth and "escaped" in cued else []
    for start, end in strings:
        if end - start < _MIN_TEXT_LENGTH:
            continue
        inner = Rewritten(text[start:end], _ESCAPE, _unescaped)
        yield from _map_back(_in_text(inner.text, depth - 1), inner, start)
    if strings and ("tables" in cued or "markup" in cued):
        yield from _in_listed_lines(text)
    candidates: Iterator[Candidate] = chain.from_iterable(syntax(source) for syntax in syntaxes)
    if strings:
        candidates = filterfalse(partial(_is_inside, strings), candidates)
    yield from _credentials_among(source, candidates)


def _in_listed_lines(text: str) -> Iterator[FoundCredential]:
    """Search the tables whose lines are each a string of a list, and so say nothing alone."""
    for listed in effort.checked(_LISTED_LINES.finditer(text)):
        joined = Rewritten(listed[1], _BETWEEN_LINES, _joined)
        source = Source(joined.text)
        for name in {"tables", "markup"}.intersection(_CUES.matching(source.data)):
            found = _credentials_among(source, _SYNTAXES[name](source))
            yield from _map_back(found, joined, listed.start(1))


def _credentials_among(
    source: Source, candidates: Iterator[Candidate]
) -> Iterator[FoundCredential]:
    """Yield the candidates that are credentials, once each, although several syntaxes find them."""
    for candidate in effort.checked(candidates):
        start, end = candidate.start, candidate.end
        # A mask in a URL reads as a user and a password.
        is_new = (start, end) not in source.accepted and not mask_at(source.data, start)
        if is_new and is_credential(source, candidate):
            source.accept(start, end)
            yield FoundCredential(start, end, source.data[start:end], candidate.name)


def _strings_that_hold_text(text: str) -> Iterator[Span]:
    """Yield the insides of the strings that have lines, quotes or Python's literals in them."""
    line_end = 0
    while escape := _HOLDS_TEXT.search(text, line_end):  # No string spans lines.
        line_start = text.rfind("\n", 0, escape.start()) + 1
        line_end = text.find("\n", escape.end()) + 1 or len(text)
        for match in effort.checked(_STRING.finditer(text, line_start, line_end)):
            if _HOLDS_TEXT.search(string := match[0]):
                yield match.start() + 1, match.end() - (string[-1] == string[0])


def _is_inside(strings: list[Span], candidate: Candidate) -> bool:
    """Tell whether a candidate is in a string, where only the unescaped text is read right."""
    index = bisect_right(strings, (candidate.start, 0)) - 1
    return index >= 0 and candidate.start < strings[index][1]


def _in_english(label: str) -> str:
    return "password: " if label.endswith(_WIDE_COLON) else "password"


@cache
def _unescaped(escape: str) -> str:
    return "'" if escape == "\\'" else str(json.loads(f'"{escape}"'))


def _joined(between: str) -> str:
    return _unescaped(escape[0]) if (escape := _ESCAPE.match(between)) else ""


def _map_back(
    found: Iterator[FoundCredential], rewritten: Rewritten, offset: int
) -> Iterator[FoundCredential]:
    """Move spans from a rewritten text to its original, which begins at `offset`."""
    for each in found:
        start, end = rewritten.origin(each.start, each.end)
        yield FoundCredential(offset + start, offset + end, each.value, each.name)
