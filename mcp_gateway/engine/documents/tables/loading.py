"""Makes an SQLite database of each of a file's tables."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

from mcp_gateway.engine.documents import wording
from mcp_gateway.engine.documents.tables import columns, layout, numbers, sources, totals
from mcp_gateway.engine.documents.tables.columns import Typed, Value
from mcp_gateway.engine.documents.tables.headers import SAMPLE_ROWS
from mcp_gateway.engine.documents.tables.jobs import Column, Load, LoadedTable
from mcp_gateway.engine.documents.tables.layout import Section
from mcp_gateway.engine.documents.tables.names import quoted
from mcp_gateway.engine.documents.tables.querying import format_value
from mcp_gateway.engine.documents.tables.sources import RawTable

_AFFINITIES = {"integer": "INTEGER", "boolean": "INTEGER", "real": "REAL"}
_REASONS = {
    "hidden": "hidden in the sheet",
    "title": "standing above the header",
    "total": "totals of other rows",
    "header": "the header again",
    "units": "the columns' units",
    "note": "notes under the table",
    "extra cells": "having more cells than the header",
}
_MISFITS = {"integer": "a number", "real": "a number", "boolean": "true or false"}
# SQLite's own limit is 2,000.
_MAX_COLUMNS = 1990
_FIRST_ROWS = 3


def load(job: Load) -> list[LoadedTable]:
    """Find a file's tables, and make each ready for queries."""
    if job.grids:
        found = sources.from_grids(job.grids)
    else:
        found = sources.from_text(job.text, is_delimited=job.is_delimited)
    tables = []
    for source in found:
        if source.problem:
            tables.append(LoadedTable(source.title, problem=source.problem))
            continue
        for section in layout.sections(source):
            loader = _Loader(source, section)
            if job.form == "cells":
                tables.append(loader.cells())
            else:
                tables.append(loader.table(keeps_all=job.form == "all"))
    return tables


class _Loader:
    """Makes one table."""

    def __init__(self, source: RawTable, section: Section) -> None:
        self._source = source
        self._section = section
        self._notes = [*source.notes, *section.notes]
        sample = (cell.strip() for row in section.rows[:SAMPLE_ROWS] for cell in row)
        self._mark = (
            source.fixed_mark
            or numbers.decimal_mark(map(numbers.parse, sample))
            or source.usual_mark
        )
        self._taken = {"rowid"}
        self._title = ", ".join(filter(None, [source.title, section.span]))

    def cells(self) -> LoadedTable:
        """Return every row but the header, as it is written."""
        section = self._section
        described = [Column(self._free_name(self._name(at))) for at in range(len(section.names))]
        rows = [*section.above.values(), *section.rows]
        row_numbers = [*section.above, *section.numbers]
        return LoadedTable(
            self._title,
            described,
            len(rows),
            rows=rows,
            numbers=row_numbers,
            hidden_rows=self._source.hidden_rows.intersection(row_numbers),
            hidden_columns=self._source.hidden_columns,
        )

    def table(self, *, keeps_all: bool) -> LoadedTable:
        source, section = self._source, self._section
        row_numbers, typed = self._without_totals()
        hidden = sorted(source.hidden_columns)
        section.left_out |= dict.fromkeys(section.above, "title")
        if keeps_all:
            row_numbers = [*section.above, *section.numbers]
            typed = self._read([*section.above.values(), *section.rows])
            self._notes.append(
                "Its column left_out says why a row is no data. Sums count them all."
            )
        else:
            self._note_omissions(hidden)
        named = {at: self._free_name(self._name(at)) for at in range(len(typed))}
        built = [
            pair
            for at, each in enumerate(typed)
            if (keeps_all or at not in hidden) and (section.names[at] or _has_values(each))
            for pair in self._columns(named[at], each, row_numbers)
        ]
        if keeps_all:
            reasons = list(map(section.left_out.get, row_numbers))
            built.append((Column(self._free_name("left_out")), reasons))
        if not 0 < len(built) <= _MAX_COLUMNS:
            problem = f"it has over {_MAX_COLUMNS:,} columns" if built else "it shows no column"
            return LoadedTable(self._title, problem=problem)
        described, values = [column for column, _ in built], [each for _, each in built]
        first = zip(*(each[:_FIRST_ROWS] for each in values), strict=True)
        return LoadedTable(
            self._title,
            described,
            len(row_numbers),
            _image(described, row_numbers, values),
            [list(map(format_value, row)) for row in first],
            example=_example(built),
            notes=self._notes,
            size=source.size * len(section.rows) // len(source.rows),
        )

    def _without_totals(self) -> tuple[list[int], list[Typed]]:
        """Read the rows that are data. Totals show only once the others' numbers are read."""
        row_numbers, rows = self._data()
        typed = self._read(rows)
        certain, possible = totals.find(rows, typed)
        if self._source.is_records:  # A program's record is never taken away.
            certain, possible = [], [at for at in certain if at == len(rows) - 1]
        if possible:
            which = wording.rows([row_numbers[at] for at in possible])
            self._notes.append(f"Counted, but perhaps totals of other rows: {which}, by rowid.")
        if not certain:
            return row_numbers, typed
        self._section.left_out |= {row_numbers[at]: "total" for at in certain}
        row_numbers, rows = self._data()
        return row_numbers, self._read(rows)

    def _data(self) -> tuple[list[int], list[list[str]]]:
        section = self._section
        if not section.left_out:
            return section.numbers, section.rows
        kept = [at for at, number in enumerate(section.numbers) if number not in section.left_out]
        return [section.numbers[at] for at in kept], [section.rows[at] for at in kept]

    def _read(self, rows: list[list[str]]) -> list[Typed]:
        names, declared = self._section.names, self._source.text_columns
        typed = []
        for at, cells in enumerate(zip(*rows, strict=True) if rows else [()] * len(names)):
            if declared is None:
                typed.append(columns.read(names[at], cells, self._mark))
            elif at in declared:
                typed.append(Typed("text", [None if cell == "NULL" else cell for cell in cells]))
            else:
                cells = tuple("" if cell == "NULL" else cell for cell in cells)
                typed.append(columns.read(names[at], cells, self._mark))
        return typed

    def _note_omissions(self, hidden: list[int]) -> None:
        by_reason = defaultdict(list)
        for number, reason in sorted(self._section.left_out.items()):
            by_reason[reason].append(number)
        omitted = [f"{wording.rows(each)}, as {_REASONS[why]}" for why, each in by_reason.items()]
        if hidden:
            names = wording.some(map(self._name, hidden))
            omitted.append(f"{wording.counted(len(hidden), 'hidden column')} ({names})")
        if omitted:
            self._notes.append(f"Left out: {'; '.join(omitted)}. {{all}} has them too.")

    def _columns(
        self, name: str, typed: Typed, row_numbers: list[int]
    ) -> Iterator[tuple[Column, Sequence[Value]]]:
        """Yield a column, and then those that hold what its type has no room for."""
        column = Column(name, typed.type, typed.notes)
        yield column, typed.values
        if typed.units:
            column.unit_column = self._free_name(f"{name}_unit")
            column.notes.append(f"has each number's unit in {quoted(column.unit_column)}")
            yield Column(column.unit_column), typed.units
        if typed.misfits:
            other = self._free_name(f"{name}_text")
            cells = [(n, cell) for n, cell in zip(row_numbers, typed.misfits, strict=True) if cell]
            examples = wording.some(f"{wording.example(cell)} in row {n}" for n, cell in cells)
            column.notes.append(
                f"leaves out, as NULL, {wording.counted(len(cells), 'cell')} that cannot be read "
                f"as {_MISFITS.get(typed.type, 'a date')} ({examples}): see {quoted(other)}"
            )
            yield Column(other), typed.misfits

    def _name(self, at: int) -> str:
        letters = self._source.letters
        name = " ".join(self._section.names[at].replace("\0", "").split())
        return name or (letters[at] if letters else f"column{at + 1}")

    def _free_name(self, name: str) -> str:
        free, count = name, 1
        while free.lower() in self._taken:
            count += 1
            free = f"{name}_{count}"
        self._taken.add(free.lower())
        return free


def _example(built: list[tuple[Column, Sequence[Value]]]) -> str:
    """Write a query that counts and sums by some column that has few values."""
    groups = [c for c, values in built if c.type == "text" and 1 < len(set(values[:200])) <= 20]
    sums = [f", sum({quoted(c.name)})" for c, _ in built if c.type == "real" and not c.unit_column]
    totalled = f"count(*){sums[-1] if sums else ''} FROM {{name}}"
    if not groups:
        return f"SELECT {totalled}"
    return f"SELECT {quoted(groups[0].name)}, {totalled} GROUP BY 1"


def _has_values(typed: Typed) -> bool:
    return any(value is not None for value in typed.values)


def _image(described: list[Column], row_numbers: list[int], values: list[Sequence[Value]]) -> bytes:
    """Serialise a table. Each row's rowid is its number in its file."""
    names = [quoted(column.name) for column in described]
    types = [_AFFINITIES.get(column.type, "TEXT") for column in described]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(map('{} {}'.format, names, types))})")
        insert = f"INSERT INTO t (rowid, {', '.join(names)}) VALUES (?{', ?' * len(names)})"
        database.executemany(insert, zip(row_numbers, *values, strict=True))
        database.commit()
        return database.serialize()
