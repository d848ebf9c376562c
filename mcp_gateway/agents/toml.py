"""Edits TOML in place. Comments stay, even those of a removed key."""

import re
from collections import Counter
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import Comment, InlineTable, Item, Null, Table, Whitespace

_COMMENTS = re.compile(
    r'"""(?:[^\\]|\\.)*?"""|\'\'\'.*?\'\'\'|"(?:[^"\\]|\\.)*"|\'[^\']*\'|(#[^\r\n]*)', re.DOTALL
)
_HEADER = re.compile(r"^[ \t]*\[.*\].*\n", re.MULTILINE)


def edit(text: str, current: dict[str, Any], wanted: dict[str, Any]) -> str:
    """Change the text, which holds `current`, as little as possible so that it holds `wanted`."""
    document = tomlkit.parse(text)
    _edit_table(document, (), current, wanted)
    return _with_comments(text, document.as_string())


def inline(value: Any) -> Item:
    """Convert a value to the form in which it is written after `key =`."""
    if not isinstance(value, dict):
        return tomlkit.item(value)  # type: ignore[no-any-return]
    table = tomlkit.inline_table()
    table.update({key: inline(item) for key, item in value.items()})
    return table


def _edit_table(
    document: Any, keys: tuple[str, ...], current: dict[str, Any], wanted: dict[str, Any]
) -> None:
    def table() -> Any:
        # Looked up each time: tomlkit's view of a table that is written in pieces goes stale.
        return reduce(getitem, keys, document)

    # What ends a table is about the next one, so new keys go before it.
    ending = _take_ending(table())
    for key, value in wanted.items():
        old = current.get(key)
        if old == value:
            continue
        if isinstance(old, dict) and isinstance(value, dict):
            _edit_table(document, (*keys, key), old, value)
        elif isinstance(old, list) and isinstance(value, list):
            _edit_array(table()[key], old, value)
        elif isinstance(value, dict) and len(keys) < 2 and not isinstance(table(), InlineTable):
            # The list of servers, or a server: each gets a [header].
            table()[key] = tomlkit.table(is_super_table=not keys)
            _edit_table(document, (*keys, key), {}, value)
        else:
            table()[key] = inline(value)
    for key in current:
        if key not in wanted:
            del table()[key]
    _last_body(table()).extend(ending)


def _last_body(table: Any) -> list[Any]:
    """Return the lines of the table, or of the one inside it with which it ends."""
    if not isinstance(table, Table):
        return []
    items = [item for _, item in table.value.body if not isinstance(item, Null)]
    return _last_body(items[-1]) if items and isinstance(items[-1], Table) else table.value.body


def _take_ending(table: Any) -> list[Any]:
    body, ending = _last_body(table), list[Any]()
    while body and isinstance(body[-1][1], Comment | Whitespace):
        ending.insert(0, body.pop())
    return ending


def _edit_array(array: Any, current: list[Any], wanted: list[Any]) -> None:
    """Match two arrays from their ends, because a wrapper goes in front of a command."""
    for _ in range(len(current) - len(wanted)):
        del array[0]
    for value in reversed(wanted[: max(len(wanted) - len(current), 0)]):
        array.insert(0, value)
    for index, value in enumerate(wanted):
        if array[index] != value:
            array[index] = value


def _with_comments(before: str, after: str) -> str:
    """Put back each comment that went with a removed key, under the [header] that it followed."""
    lost = Counter(_COMMENTS.findall(before)) - Counter(_COMMENTS.findall(after))
    for found in reversed(list(_COMMENTS.finditer(before))):
        if found[1] and lost[found[1]] > 0:
            lost[found[1]] -= 1
            ends = {header[0]: header.end() for header in _HEADER.finditer(after)}
            earlier = reversed(_HEADER.findall(before, 0, found.start()))
            at = next((ends[header] for header in earlier if header in ends), 0)
            after = f"{after[:at]}{found[1]}\n{after[at:]}"
    return after
