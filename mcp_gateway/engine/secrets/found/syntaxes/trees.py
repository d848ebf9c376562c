"""Reads nested data in a text: JSON, a language's literals, SQL's rows, YAML and lists of fields.

The readers are lenient, since such text comes cut off, in diffs and between sentences. They keep
only the structure and where each string stood, and `records` says what it means.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcp_gateway.core import codec
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.found import records
from mcp_gateway.engine.secrets.found.cues import DATA_CUES
from mcp_gateway.engine.secrets.found.source import Candidate, Source, Text
from mcp_gateway.engine.secrets.found.values import labelled_values

_MAX_DEPTH = 64
# How far from a cue its record or its table's other half may begin or end.
_REACH = 2048
_MIN_SIZE_TO_DECODE_FIRST = 4096

_STRING = r""""((?:[^"\\\n]++|\\.)*+)"|'((?:[^'\\\n]++|\\.|'')*+)'|`([^`\n]*+)`"""
# A template's expression is one word, and no object.
_TEMPLATE = r"""\{\{(?! ?["'])[^{}\n]*+\}\}|(?:[#$]|(?<==)(?=\{[\w@.]++\}))\{[^{}\n]*+\}"""
_SUBSCRIPT = r"""(?<=[a-z])\[["'][\w:.-]++["']\]"""
_TOKEN = re.compile(
    rf"(?:[bruNE](?=['\"]))?(?:{_STRING})|::\w++|(?!{_TEMPLATE})([\[({{])|([\])}}])|(=>|[:=])"
    rf"""|([,\n])|({_TEMPLATE}|[^\s"'`\[\](){{}},:=]++(?:'\w++|{_SUBSCRIPT})?)"""
)
_OPENING, _CLOSING, _JOINT, _COMMA, _WORD = range(4, 9)
# The diff's sign and indentation, the dashes of lists, and the key.
_LINE = re.compile(
    r"""^((?:\+|-(?=  ))?[ \t|]*+)((?:[-*] ++|\d{1,3}\. )*+)"""
    r"""(?:["'*]*+([\w.$/-]++(?: [\w()]++){0,3}+)["'*]*+ *+(?::\**+|[=|])(?: ++|\r?$))?+(.*+)""",
    re.MULTILINE,
)
_SCALAR = re.compile(rf"{_STRING}|((?:[^ \r]++| ++(?![#\r]|\|\s*\Z|\Z))*+)")
# A line that neither is indented, closes a bracket, nor is one more item or row.
_NEW_STATEMENT = re.compile(r"""\n(?![ \t\])}+-]|[\[(](?:["']|\d+,))""")
_UP_TO_LAST_STATEMENT = re.compile(f"(?s:.*){_NEW_STATEMENT.pattern}")
_JSON = re.compile(r"""\s*+(?:[\[{]\s*+){1,3}["']""")
_PROGRAM = re.compile(
    r"""^(?:import [\w{*(]|from \S+ import |package \w|#include |["']use strict|export \w"""
    r"|(?:const|var) \w+ = |\(?function\b)",
    re.MULTILINE,
)
_COMMENT = re.compile(r" ++#|# +[a-z -]")
# What opens or joins data, outside a comment. In YAML, most brackets are empty or in prose.
_IN_BRACKETS = re.compile(r"(?m)^(?! *+# )(?:[^\n\[({=]++|\[\]|\{\})*+[\[({=]")
_INSERT = re.compile(r"(?i:insert|replace) ")


class _Branch:
    """An object or a list that is being read. An item of a list has no key."""

    def __init__(self) -> None:
        self.entries: list[tuple[str | None, Any]] = []

    def value(self) -> Any:
        """Return a list, an object, or several objects if keys repeat."""
        parts: list[Any] = []
        record: dict[str, Any] | None = None
        for key, entry in self.entries:
            item = entry.value() if isinstance(entry, _Branch) else entry
            if key is None:
                parts += [] if item is None else [item]
                record = record if item is not None else None
                continue
            if record is None or key in record:
                parts.append(record := {})
            record[key] = item
        is_one_object = len(parts) == 1 and any(key for key, _ in self.entries)
        return parts[0] if is_one_object else parts


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield the labelled values of the data round each cue. A program's literals are not data."""
    text, done = source.text, 0
    is_json = _JSON.match(text) is not None
    is_program = _PROGRAM.search(text, 0, _REACH) is not None
    for cue, cue_end in source.spans(DATA_CUES["trees"]):
        if cue < done:
            continue
        line = source.before(cue) + text[cue:cue_end]
        if _COMMENT.match(line):  # Settings files explain themselves with examples.
            continue
        is_data = is_json or _INSERT.search(line)
        if not is_data and (is_program or source.is_code_near(cue, cue_end, _REACH // 4)):
            continue
        before = _UP_TO_LAST_STATEMENT.match(text, done, max(cue - _REACH, done))
        after = _NEW_STATEMENT.search(text, cue + _REACH)
        start, done = before.end() if before else done, after.end() if after else len(text)
        if not _is_json_without_labels(source.data[start:done]):
            has_brackets = is_json or _IN_BRACKETS.search(text, start, done)
            trees = [_read_brackets(text, start, done)] if has_brackets else []
            trees += [] if is_json else [_read_lines(text, start, done)]
            for tree in trees:
                yield from labelled_values(source, records.labels_in(tree))


def rows_in(text: str) -> list[Any]:
    """Read a text as a list of rows, or as one row on each line."""
    rows = _read_brackets(text, 0, len(text))
    inner = [row for each in rows if isinstance(each, list) for row in each]
    return [each for each in (*rows, *inner) if isinstance(each, list)]


def _is_json_without_labels(data: bytes) -> bool:
    """Rule out a long text by a real parser, which is fifty times as fast but keeps no places."""
    if len(data) >= _MIN_SIZE_TO_DECODE_FIRST:
        with suppress(ValueError, RecursionError):
            return next(records.labels_in(codec.decode(data)), None) is None
    return False


class _Bracket(_Branch):
    """A branch whose entries are divided by commas. Of `Decimal('1')`, the bracket counts."""

    def __init__(self) -> None:
        super().__init__()
        self.key: str | None = None
        self.parts: list[Any] = []
        self.word: Text | None = None

    def end_entry(self) -> None:
        if self.parts or self.word is not None:
            first, *others = self.parts or [self.word]
            self.entries.append((self.key, first))
            self.entries += [(None, each) for each in others if isinstance(each, _Branch)]
            self.key, self.parts, self.word = None, [], None

    def begin_value(self, key: Any) -> None:
        """Take the last string or word for a key, and what came before it for an entry."""
        if self.parts and self.parts[-1] is key:
            self.parts.pop()
        elif self.word is key:
            self.word = None
        if isinstance(key, str):
            self.end_entry()
            self.key = key


def _read_brackets(text: str, start: int, end: int) -> Any:
    """Read data whose structure is in its brackets."""
    stack, last = [_Bracket()], None
    for token in effort.checked(_TOKEN.finditer(text, start, end)):
        kind, branch = token.lastindex, stack[-1]
        if kind is None:
            continue
        if kind < _OPENING:
            branch.parts.append(last := Text.of(token, kind))
            continue
        if kind == _WORD:
            last = Text.of(token, kind)
            branch.word = branch.word or last
            continue
        if kind == _JOINT:
            branch.begin_value(last)
        elif kind == _OPENING and len(stack) < _MAX_DEPTH:
            stack.append(_Bracket())
            branch.parts.append(stack[-1])
        else:
            branch.end_entry()
            if kind == _CLOSING and len(stack) > 1:
                stack.pop()
        last = None
    for branch in stack:
        branch.end_entry()
    return stack[0].value()


def _read_lines(text: str, start: int, end: int) -> Any:
    """Read data whose structure is in its indentation."""
    # Indentation counts double, so that a list can stand level with its key and yet be inside it.
    stack = [(-1, _Branch())]

    def add(indent: int, key: str | None, value: Any) -> None:
        while stack[-1][0] >= indent:
            stack.pop()
        stack[-1][1].entries.append((key, value))
        if isinstance(value, _Branch) and len(stack) < _MAX_DEPTH:
            stack.append((indent, value))

    lines = [*effort.checked(_LINE.finditer(text, start, end))]
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        indent, dashes, key, rest = 2 * len(line[1]), len(line[2].split()), line[3], line[4].strip()
        if not (key or dashes):
            if rest.startswith(("---", "-[", "[", "***")) or (not rest and len(stack) == 1):
                add(indent, None, None)  # It ends a record.
            continue
        # An item that is one line opens no branch, so a list of fields is one record.
        is_one_line = rest and (following is None or len(following[1]) <= len(line[1]))
        for _ in range(dashes - bool(is_one_line or not key)):
            add(indent + 1, None, _Branch())
            indent += 4
        indent += bool(dashes and (is_one_line or not key))
        if rest.startswith(("[", "{")):
            add(indent, key, next(iter(_read_brackets(text, *line.span(4)) or [""])))
        elif rest and (scalar := _SCALAR.match(text, *line.span(4))):
            add(indent, key, Text.of(scalar, scalar.lastindex or 0))
        else:
            add(indent, key, _Branch())
    return stack[0][1].value()
