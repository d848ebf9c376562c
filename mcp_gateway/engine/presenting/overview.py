"""Describes a long table in place of its first part, and offers SQL where it would help."""

import re
from collections.abc import Iterator

from mcp_gateway.engine.documents import markdown, wording
from mcp_gateway.engine.documents.document import Document
from mcp_gateway.engine.documents.jobs import UnreadableFileError
from mcp_gateway.engine.documents.tables.jobs import LoadedTable
from mcp_gateway.engine.kept_files import StoredFile
from mcp_gateway.engine.presenting import tables
from mcp_gateway.engine.presenting.excerpts import Excerpts

# Fewer rows than these are better read than described, or than queried.
_MIN_LONG_ROWS, _MIN_QUERIED_ROWS = 100, 30
# How much of a text must be tables, for an overview to stand for it.
_MIN_SHARE = 0.8
_MAX_BYTES = 6000
_MAX_COLUMNS_WITH_ROWS = 30
_EDGE_LENGTH = 200
_MAY_BE_RECORDS = re.compile(r"""\{\s*["']|\[\s*\[|\|[ :]*--|-\+-""")
_NAMES_TABLE = re.compile(r"\.(?:[ct]sv|xls[xbm]?|ods|parquet|jsonl|sqlite3?|db)\b", re.IGNORECASE)


def describe(stored: StoredFile, excerpts: Excerpts) -> str:
    """Write the overview, quoted. It is empty unless the file is mostly a long table."""
    document = stored.document
    if len(document.parts) < 2 or not _may_be_a_table(document):
        return ""
    try:
        found = tables.load(stored, excerpts.recipient)
    except UnreadableFileError:  # A query will say why.
        return ""
    longest = max(found, key=lambda table: table.size, default=LoadedTable(""))
    if longest.row_count < _MIN_LONG_ROWS or 2 * longest.size < excerpts.room.bytes:
        return ""
    length = sum(len(part.text) for part in document.parts)
    if document.kind == "text" and sum(table.size for table in found) < _MIN_SHARE * length:
        return ""
    lines = [line for at, table in enumerate(found, 1) for line in _summary(f"t{at}", table)]
    if len(found) > 1:
        lines.insert(0, f"It has {len(found):,} tables. To list them: SELECT * FROM tables")
    if document.kind == "text" and not document.parts[1].header:
        lines += _edges(document)
    text = tables.fit(lines, min(excerpts.room.bytes // 2, _MAX_BYTES))
    excerpts.record_masks(stored, text)
    sql = longest.example.replace("{name}", f"t{found.index(longest) + 1}")
    question = f"To ask it a question in SQLite, {excerpts.usage(stored, sql=sql)}."
    return (
        f"{tables.quote(text, stored)}\n{tables.quote(question, stored)}\n"
        f"[This is an overview. To read its {len(document.parts):,} parts instead, "
        f"{excerpts.usage(stored, part=1)}.]"
    )


def offer(stored: StoredFile, excerpts: Excerpts) -> str:
    """Say how to query a file that is shown as text, if it has a table that is worth it."""
    document = stored.document
    rows = max((grid.row_count for grid in document.grids), default=0)
    if document.is_delimited:
        rows = sum(part.size.lines for part in document.parts)
    holds_tables = document.members and _NAMES_TABLE.search(document.parts[-1].text)
    if rows < _MIN_QUERIED_ROWS and not holds_tables and not document.tables.get("data"):
        return ""
    return f"To query its tables, {excerpts.usage(stored, sql='SELECT * FROM tables')}."


def _may_be_a_table(document: Document) -> bool:
    """Tell whether it is worth a worker's time to find out. A report keeps its first part."""
    if document.kind == "text":
        start = document.parts[0].text[:2000]
        is_data = document.is_delimited or document.parts[1].header
        return bool(is_data or _MAY_BE_RECORDS.search(start))
    return any(grid.is_data and grid.row_count >= _MIN_LONG_ROWS for grid in document.grids)


def _summary(name: str, table: LoadedTable) -> Iterator[str]:
    title = f"{name} ({table.title})" if table.title else name
    if table.problem:
        yield f"{title} cannot be queried: {table.problem}."
        return
    yield f"{title} has {wording.counted(table.row_count, 'row')}: {tables.columns(table)}"
    if table.rows and len(table.columns) <= _MAX_COLUMNS_WITH_ROWS:
        yield markdown.table_header([column.name for column in table.columns])
        yield from (markdown.table_row(list(map(wording.shortened, row))) for row in table.rows)
    yield from tables.notes_on(name, table)


def _edges(document: Document) -> list[str]:
    """Show what stands round a list of records, such as their count or the next page's cursor."""
    last = (document.parts[-2].text + document.parts[-1].text)[-_EDGE_LENGTH:]
    end = " ".join(re.sub(r"^[^\[ ]*\]", "", last).split())
    start = wording.shortened(document.parts[0].text, _EDGE_LENGTH)
    return [f"Its text starts: {start}", f"It ends: …{end}"]
