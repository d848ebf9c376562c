"""Answers SQL over a kept file's tables, its members' included."""

import re
from collections.abc import Iterator

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine import notes
from mcp_gateway.engine.documents import markdown, wording
from mcp_gateway.engine.documents.jobs import UnreadableFileError
from mcp_gateway.engine.documents.tables import names
from mcp_gateway.engine.documents.tables.jobs import ALL, Answer, LoadedTable, Query
from mcp_gateway.engine.kept_files import StoredFile
from mcp_gateway.engine.presenting import tables
from mcp_gateway.engine.presenting.excerpts import Excerpts, check_readable
from mcp_gateway.engine.presenting.questions.answers import paged
from mcp_gateway.engine.presenting.questions.members import with_members
from mcp_gateway.engine.presenting.recipient import Recipient

_TABLE_NAME = re.compile(rf"t([1-9][0-9]{{0,5}})({ALL})?")
_MAX_QUERY_LENGTH = 20_000
_MAX_TABLES_NAMED = 4
_MORE_TABLES = "For all of them: SELECT * FROM tables"


def answer(stored: StoredFile, sql: str, part: int, excerpts: Excerpts) -> list[Json]:
    """Show one part of a query's answer. Raises InvalidParamsError."""
    check_readable(stored.document)
    recipient = excerpts.recipient
    if len(sql) > _MAX_QUERY_LENGTH:
        raise InvalidParamsError(f"sql may have at most {_MAX_QUERY_LENGTH:,} characters.")
    catalogue = _Catalogue(stored, recipient)
    named: dict[str, LoadedTable] = {}
    try:
        named = catalogue.named_in(sql)
        outcome = tables.run(Query(sql, named, catalogue.rows()), recipient)
    except UnreadableFileError as error:
        outcome = Answer(problem=str(error))
    room = excerpts.room.bytes // 3
    if outcome.problem:
        failure = f"The query failed: {wording.shortened(outcome.problem, room // 4)}."
        text = tables.fit([failure, *catalogue.advice(outcome.problem, named)], 2 * room)
        raise InvalidParamsError(tables.quote(text, stored))
    header, *rows = outcome.rows
    top, lines = markdown.table_header(header), list(map(markdown.table_row, rows))
    if stored.is_text:  # Any other file's text is quoted as it is shown.
        top, *lines = (tables.quote(each, stored) for each in (top, *lines))
    # These come first, and with every part.
    remarks = tables.fit(list(catalogue.remarks(outcome, named)), room)
    for each in catalogue.files:
        excerpts.record_masks(each, "\n".join([remarks, *header, *lines]))
    remarks = tables.quote(remarks, stored)
    shown = paged(excerpts, stored, lines, part, top, spent=len(remarks.encode()), sql=sql)
    return [text_block(remarks), *shown]


class _Catalogue:
    """A file's tables in order. Its members are opened only if a query may need them."""

    def __init__(self, stored: StoredFile, recipient: Recipient) -> None:
        self._recipient = recipient
        self.files = [stored]
        # Each table's file, and its index there.
        self._places: list[tuple[StoredFile, int]] = []
        self._tables: list[LoadedTable] = []
        self._problems: list[str] = []
        self._has_members = False
        self._add(stored)

    def named_in(self, sql: str) -> dict[str, LoadedTable]:
        """Return the tables that a query names. Raises InvalidParamsError if one is unusable."""
        tokens = set(names.tokens(sql))
        found = {match[0]: match for match in map(_TABLE_NAME.fullmatch, tokens) if match}
        highest = max((int(match[1]) for match in found.values()), default=0)
        if "tables" in tokens or not 0 < highest <= len(self._tables):
            self._add_members()
        if not self._tables:
            name = self.files[0].document.file.name
            text = " ".join([f"No table was found in {name}.", *self._problems[:3]])
            raise InvalidParamsError(notes.quote(text))
        named = {}
        for name, match in sorted(found.items(), key=lambda each: int(each[1][1])):
            if (at := int(match[1]) - 1) < len(self._tables):
                stored, index = self._places[at]
                table = self._tables[at]
                if match[2]:
                    table = tables.load(stored, self._recipient, "all")[index]
                if table.problem:
                    text = f"{name} ({self._source(at)}) cannot be queried: {table.problem}."
                    raise InvalidParamsError(notes.quote(text))
                named[name] = table
        return named

    def rows(self) -> list[tuple[str, str, int, str]]:
        """List each table's name, source, number of rows and columns."""
        return [
            (f"t{at + 1}", self._source(at), table.row_count, _outline(table))
            for at, table in enumerate(self._tables)
        ]

    def remarks(self, outcome: Answer, named: dict[str, LoadedTable]) -> Iterator[str]:
        """Say which tables an answer is from, and all that its reader must know of them."""
        sizes = {name: wording.counted(named[name].row_count, "row") for name in outcome.used}
        used = [f"{name} ({self._source(_index(name))}; {size})" for name, size in sizes.items()]
        if len(used) > _MAX_TABLES_NAMED:
            used = [*used[:2], f"{len(used) - 2} more tables"]
        count = wording.counted(len(outcome.rows) - 1, "row")
        yield f"{count}, from {', '.join(used)}." if used else f"{count}."
        for name, read in outcome.used.items():
            yield from tables.notes_on(name, named[name], read)
        yield from outcome.notes
        yield from self._problems

    def advice(self, problem: str, named: dict[str, LoadedTable]) -> Iterator[str]:
        """Name the tables and columns that exist, unless the problem is of another kind."""
        if not re.match("no such|near|only one|ambiguous|incomplete|unrecognized", problem):
            return
        if problem.startswith("no such column"):
            yield "A name goes in \"double quotes\", and a text in 'single quotes'."
        if not named or problem.startswith("no such table"):
            self._add_members()
        # Those that were named come first, but another may have been meant.
        named = named | {f"t{at + 1}": table for at, table in enumerate(self._tables)}
        if len(named) > _MAX_TABLES_NAMED:
            yield f"It has {len(self._tables):,} tables. {_MORE_TABLES}"
        for name, table in named.items():
            yield f"{name} ({self._source(_index(name))}): {_outline(table)}"
        yield from self._problems

    def _add(self, stored: StoredFile) -> None:
        document = stored.document
        try:
            found = tables.load(stored, self._recipient)
        except UnreadableFileError as error:  # It keeps a number, so that this is not overlooked.
            found = [LoadedTable("", problem=str(error))]
        self._places += [(stored, at) for at in range(len(found))]
        self._tables += found
        if document.problem or document.scans or any(each.is_cut for each in document.grids):
            self._problems.append(f"Not read in {document.file.name}: {document.unread}.")
        if found and document.is_misencoded:
            self._problems.append(
                f"{document.file.name} is in another encoding, so some of its letters are wrong."
            )

    def _add_members(self) -> None:
        if self._has_members or not self.files[0].document.members:
            return
        self._has_members = True
        family = with_members(self.files[0], self._recipient)
        # The file itself may have been masked anew.
        self.files, self._places, self._tables = family.files, [], []
        self._problems = family.problems[::-1]
        for each in family.files:
            self._add(each)

    def _source(self, at: int) -> str:
        name = self._places[at][0].document.file.name
        return ", ".join(filter(None, [name, self._tables[at].title]))


def _outline(table: LoadedTable) -> str:
    return table.problem or tables.columns(table)


def _index(name: str) -> int:
    return int(name[1:].removesuffix(ALL)) - 1
