"""Turns a document's grids, or a text, into rows of cells."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import lt

from msgspec import msgpack

from mcp_gateway.engine.documents import wording
from mcp_gateway.engine.documents.tables import delimited, headers, records
from mcp_gateway.engine.documents.tables.jobs import HIDDEN, Grid

# The line under a header in Markdown, and in what psql and mysql print.
_RULE = re.compile(r"^(?=[^\n]*[|+])[ |+:]*-[-|+: ]*\r?$", re.MULTILINE)
_BAR = re.compile(r"(?<!\\)\|")
_MERGED = re.compile(r"([A-Z]+)(\d+):[A-Z]+(\d+)")


@dataclass(slots=True)
class RawTable:
    """Rows as their file has them, with any title, header and totals among them."""

    title: str
    rows: list[list[str]]
    # Each row's number in its file.
    numbers: list[int]
    size: int
    # Whether a program wrote it: the first row names the columns, and every other is a record.
    is_records: bool = False
    # In a database's table, the columns that it declares as text.
    text_columns: list[int] | None = None
    # The decimal mark, if the format fixes it, or else the one that is usual in the format.
    fixed_mark: str = ""
    usual_mark: str = ""
    # Whether an unquoted separator in a cell would have moved the cells after it.
    is_delimited: bool = False
    letters: list[str] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    problem: str = ""


def from_grids(grids: list[Grid]) -> list[RawTable]:
    """Unpack a document's tables, and join one that goes on from page to page."""
    sources: list[RawTable] = []
    last_page = 0
    for grid in grids:
        source = _from_grid(grid)
        if last_page and grid.page == last_page + 1 and _goes_on(sources[-1], source):
            first = sources[-1]
            first.rows += source.rows[source.rows[0] == first.rows[0] :]
            first.numbers = list(range(len(first.rows)))
            first.size += source.size
            first.problem = source.problem
            first.title = f"{first.title.partition(' to page ')[0]} to page {grid.page}"
        else:
            sources.append(source)
        last_page = grid.page
    return sources


def from_text(text: str, *, is_delimited: bool) -> list[RawTable]:
    """Find the tables in a text: its records, its tables with bars, or all of it as CSV."""
    if not is_delimited:
        try:
            found = records.find(text)
        except records.BrokenJsonError as error:  # It may be only an example, in Markdown.
            return list(_with_bars(text)) or [RawTable("", [], [], 0, problem=str(error))]
        if found:
            return list(_from_records(*found, len(text)))
        if barred := list(_with_bars(text)):
            return barred
    dialect = delimited.sniff(text, is_declared=is_delimited)
    if not dialect:
        return []
    rows, notes = delimited.parse(text, dialect.separator)
    source = RawTable(
        "", rows, list(range(1, len(rows) + 1)), len(text) if dialect.is_certain else 0
    )
    source.usual_mark = "." if dialect.separator == "," else ""
    source.is_delimited, source.notes = True, notes
    return [source]


def _from_grid(grid: Grid) -> RawTable:
    rows = [row for chunk in grid.chunks for row in msgpack.decode(chunk)]
    source = RawTable(grid.title, rows, list(range(len(rows))), grid.size)
    if grid.is_cut:
        source.problem = "its end was left out, so a total would be wrong (files.extracted_bytes)"
        return source
    if grid.long_rows:
        source.notes.append(f"Left out, as too long: {wording.counted(grid.long_rows, 'row')}.")
    if grid.text_columns is not None:
        source.is_records, source.fixed_mark, source.text_columns = True, ".", grid.text_columns
    if grid.is_sheet:
        letters = rows.pop(0)[1:]
        labels = [row.pop(0) for row in rows]
        source.letters = [each.removesuffix(HIDDEN) for each in letters]
        source.hidden_columns = {at for at, each in enumerate(letters) if each.endswith(HIDDEN)}
        source.numbers = _row_numbers(labels)
        pairs = zip(source.numbers, labels, strict=True)
        source.hidden_rows = {number for number, label in pairs if HIDDEN in label}
        source.fixed_mark = "."
        _fill_merged(source, grid.merged)
    return source


def _row_numbers(labels: list[str]) -> list[int]:
    """Read a sheet's row numbers. They must rise, even if one is masked or the file is odd."""
    with suppress(ValueError):
        numbers = list(map(int, labels))
        if all(map(lt, [0, *numbers], numbers)):
            return numbers
    numbers, last = [], 0
    for label in labels:
        digits = label.removesuffix(HIDDEN)
        number = int(digits) if digits.isdecimal() and len(digits) < 10 else 0
        numbers.append(last := number if number > last else last + 1)
    return numbers


def _fill_merged(source: RawTable, merged: str) -> None:
    """Repeat a label in each row that it covers. A number stays in one, to count once."""
    by_number = dict(zip(source.numbers, source.rows, strict=True)) if merged else {}
    for letters, top, bottom in _MERGED.findall(merged):
        if letters in source.letters and (first := by_number.get(int(top))):
            column = source.letters.index(letters)
            if headers.kind_of(first[column]) != "number":
                for number in range(int(top), min(int(bottom), source.numbers[-1]) + 1):
                    if row := by_number.get(number):
                        row[column] = row[column] or first[column]


def _goes_on(first: RawTable, second: RawTable) -> bool:
    """Tell whether a table on the next page repeats the header, or starts with data."""
    if not second.rows or len(first.rows[0]) != len(second.rows[0]):
        return False
    return second.rows[0] == first.rows[0] or headers.find(second.rows).row is None


def _from_records(
    lists: list[records.Records], broken: list[int], length: int
) -> Iterator[RawTable]:
    """Make a table of each list. They share the text's `length` by their numbers of rows."""
    total = sum(len(each.rows) for each in lists)
    for path, rows, has_names in lists:
        first = 0 if has_names else 1
        numbers, size = list(range(first, len(rows) + first)), length * len(rows) // total
        source = RawTable(path, rows, numbers, size, is_records=has_names, usual_mark=".")
        if broken:
            lines = f"{wording.counted(len(broken), 'line')} ({wording.some(broken)})"
            source.notes.append(f"Left out, as not JSON: {lines}.")
        yield source


def _with_bars(text: str) -> Iterator[RawTable]:
    if "--" not in text or not _RULE.search(text):
        return
    lines = text.split("\n")
    at = 1
    while at < len(lines):
        if not ("|" in lines[at - 1] and _RULE.match(lines[at])):
            at += 1
            continue
        start = at - 1
        while at < len(lines) and ("|" in lines[at] or _RULE.match(lines[at])):
            at += 1
        body = (line for line in lines[start + 2 : at] if "|" in line and "-+-" not in line)
        has_edges = lines[start].lstrip().startswith("|")
        rows = [_cells(line, has_edges) for line in (lines[start], *body)]
        size = sum(map(len, lines[start:at]))
        source = RawTable(f"line {start + 1}", rows, list(range(len(rows))), size)
        source.is_delimited = True
        yield source


def _cells(line: str, has_edges: bool) -> list[str]:
    if has_edges:
        line = line.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(line)]
