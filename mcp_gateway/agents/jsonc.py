"""Parses JSON with comments and trailing commas, and edits it in place.

An edit rewrites only the values that differ. Comments stay, even those inside a removed value.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_BLANK = re.compile(rf"(?:\s+|{_COMMENT})*", re.DOTALL)
_COMMENTS = re.compile(rf'"(?:[^"\\]|\\.)*"|({_COMMENT})', re.DOTALL)
_INDENT = re.compile(r"[ \t]*")
_SCALARS = json.JSONDecoder()

_Splice = tuple[int, int, str]


@dataclass(slots=True)
class _Node:
    """A value, and where it stands in the text."""

    value: Any
    start: int
    end: int
    members: list["_Member"] = field(default_factory=list)


@dataclass(slots=True)
class _Member:
    """An item of an object or a list, and where its comma stands."""

    key: str | None
    start: int
    node: _Node
    comma: int | None


def loads(text: str) -> Any:
    """Parse the text. A blank one is an empty object. Raises `json.JSONDecodeError`."""
    return _parse(text).value if _skip(text, 0) < len(text) else {}


def edit(text: str, wanted: dict[str, Any]) -> str:
    """Change the text as little as possible, so that it holds `wanted`."""
    if _skip(text, 0) == len(text):
        written = json.dumps(wanted, indent=2, ensure_ascii=False)
        return f"{text.rstrip()}\n{written}\n".lstrip()
    root = _parse(text)
    step = _indent_at(text, root.members[0].start) if root.members else ""
    pieces: list[str] = []
    done = 0
    splices = _Editor(text, step or "  ").splices(root, wanted)
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        pieces += (text[done:start], new)
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _skip(text: str, at: int, pattern: re.Pattern[str] = _BLANK) -> int:
    skipped = pattern.match(text, at)
    return skipped.end() if skipped else at


def _indent_at(text: str, at: int) -> str:
    line = text.rfind("\n", 0, at) + 1
    return text[line : _skip(text, line, _INDENT)]


def _parse(text: str) -> _Node:
    root = _parse_value(text, _skip(text, 0))
    if (end := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra text after the last bracket", text, end)
    return root


def _parse_value(text: str, start: int) -> _Node:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _SCALARS.raw_decode(text, start)
        return _Node(value, start, end)
    members: list[_Member] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        if members and members[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting a comma or {closer}", text, at)
        key, value_start = _parse_key(text, at) if closer == "}" else (None, at)
        node = _parse_value(text, value_start)
        after = _skip(text, node.end)
        has_comma = text.startswith(",", after)
        members.append(_Member(key, at, node, after if has_comma else None))
        at = _skip(text, after + has_comma)
    if closer == "}":
        return _Node({each.key: each.node.value for each in members}, start, at + 1, members)
    return _Node([each.node.value for each in members], start, at + 1, members)


def _parse_key(text: str, start: int) -> tuple[str, int]:
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a key in double quotes", text, start)
    key, end = _SCALARS.raw_decode(text, start)
    if not text.startswith(":", colon := _skip(text, end)):
        raise json.JSONDecodeError("Expecting a colon", text, colon)
    return key, _skip(text, colon + 1)


@dataclass(frozen=True)
class _Editor:
    """Finds the fewest changes to the text that give it a wanted value."""

    text: str
    # One level of indentation in this file.
    step: str

    def splices(self, node: _Node, wanted: Any) -> Iterator[_Splice]:
        """Yield the replacements, as (start, end, text), that turn a node into `wanted`."""
        if node.value == wanted:
            return
        if isinstance(node.value, dict) and isinstance(wanted, dict):
            yield from self._in_object(node, wanted)
        elif isinstance(node.value, list) and isinstance(wanted, list):
            yield from self._in_array(node, wanted)
        else:
            comments = self._comments(node.start, node.end)
            yield node.start, node.end, comments + self._dump(wanted, None)

    def _in_object(self, node: _Node, wanted: dict[str, Any]) -> Iterator[_Splice]:
        # Of two members with one key, agents take the last.
        for key, member in {each.key: each for each in node.members}.items():
            if key in wanted:
                yield from self.splices(member.node, wanted[key])
        added = [(key, value) for key, value in wanted.items() if key not in node.value]
        yield from self._reshape(node, [each for each in node.members if each.key in wanted], added)

    def _in_array(self, node: _Node, wanted: list[Any]) -> Iterator[_Splice]:
        """Match two arrays from their ends, because a wrapper goes in front of a command."""
        kept = node.members[max(len(node.members) - len(wanted), 0) :]
        added = wanted[: len(wanted) - len(kept)]
        for member, value in zip(kept, wanted[len(added) :], strict=True):
            yield from self.splices(member.node, value)
        if not (kept and added):
            yield from self._reshape(node, kept, [(None, value) for value in added])
            return
        first = kept[0].start
        gap = f"\n{_indent_at(self.text, first)}" if "\n" in self.text[node.start : first] else ""
        written = (gap + self._dump(value, None) + ("," if gap else ", ") for value in added)
        yield node.start + 1, node.start + 1, "".join(written)

    def _reshape(
        self, node: _Node, kept: list[_Member], added: Sequence[tuple[str | None, Any]]
    ) -> Iterator[_Splice]:
        """Remove the members that are not kept, and append others."""
        starts = {member.start for member in kept}
        for member in node.members:
            if member.start not in starts:
                yield self._removal(member)
        has_trailing_comma = bool(node.members) and node.members[-1].comma is not None
        if kept and kept[-1].comma is None and added:
            yield kept[-1].node.end, kept[-1].node.end, ","
        elif kept and kept[-1].comma is not None and not added and not has_trailing_comma:
            yield kept[-1].comma, kept[-1].comma + 1, ""
        if added:
            yield self._addition(node, added, "," if has_trailing_comma else "")

    def _addition(self, node: _Node, added: Sequence[tuple[str | None, Any]], last: str) -> _Splice:
        inside = self.text[node.start + 1 : node.end - 1]
        outer = _indent_at(self.text, node.start)
        is_object = isinstance(node.value, dict)
        indent = None
        if "\n" in inside or (is_object and not node.members):
            indent = _indent_at(self.text, node.members[-1].start) if node.members else outer
            indent += self.step if indent == outer else ""
        gap = " " if indent is None else f"\n{indent}"
        written = ",".join(
            gap + (f"{self._dump(key, None)}: " if is_object else "") + self._dump(value, indent)
            for key, value in added
        )
        if indent is not None and "\n" not in inside:
            last += f"\n{outer}"
        at = node.start + 1 + len(inside.rstrip())
        return at, at, (written if node.members or indent is not None else written.lstrip()) + last

    def _removal(self, member: _Member) -> _Splice:
        start, end = member.start, member.node.end if member.comma is None else member.comma + 1
        comments = self._comments(start, end)
        before = self.text[max(self.text.rfind("\n", 0, start), 0) : start]
        after = _skip(self.text, end, _INDENT)
        ends_line = self.text.startswith(("\n", "\r\n"), after)
        if comments:
            return start, after, comments.rstrip() if ends_line else comments
        if before.strip() or ends_line:  # The space before it goes too, or its whole line.
            return start - (len(before) - len(before.rstrip())), end, ""
        return start, after, ""

    def _comments(self, start: int, end: int) -> str:
        found = filter(None, _COMMENTS.findall(self.text, start, end))
        return "".join(f"{each}\n{_indent_at(self.text, start)}" for each in found)

    def _dump(self, value: Any, indent: str | None) -> str:
        """Serialise a value. With an indent, an object has a line for each key."""
        if indent is None or not isinstance(value, dict) or not value:
            return json.dumps(value, ensure_ascii=False)
        inner = indent + self.step
        lines = (
            f"\n{inner}{self._dump(key, None)}: {self._dump(item, inner)}"
            for key, item in value.items()
        )
        return "{" + ",".join(lines) + f"\n{indent}}}"
