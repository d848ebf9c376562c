"""Tells a table's data from what stands round it: titles, headers, footnotes and other tables."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, pairwise

from mcp_gateway.engine.documents import wording
from mcp_gateway.engine.documents.tables import headers
from mcp_gateway.engine.documents.tables.sources import RawTable

_FOOTNOTE = re.compile(r"[*#(†©]|```|(?:source|note|generated|exported)", re.IGNORECASE)
_MAX_FOOTNOTES = 20
_MAX_TITLE_ROWS = 4
# A name is not repeated in the rows under it.
_ROWS_COMPARED = 6
_MAX_NAME_LENGTH = 120


@dataclass(slots=True)
class Section:
    """One table of a source. Its rows are as wide as its names."""

    # Empty for a column that has none.
    names: list[str]
    rows: list[list[str]]
    numbers: list[int]
    # Why a row is no data, by its number.
    left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The rows above the header, by their numbers.
    above: dict[int, list[str]] = field(default_factory=dict)
    # Which of its source's rows it has, if not all.
    span: str = ""


def sections(source: RawTable) -> list[Section]:
    """Divide a source into its tables."""
    rows, numbers = source.rows, source.numbers
    if not source.is_records:
        is_filled = [bool("".join(row).strip()) for row in rows]
        rows, numbers = list(compress(rows, is_filled)), list(compress(numbers, is_filled))
    if not rows:
        return []
    lengths = list(map(len, rows))
    width = max(lengths)
    if min(lengths) < width:
        rows = [row + [""] * (width - len(row)) for row in rows]
    if source.is_records:
        return [Section(rows[0], rows[1:], numbers[1:])]
    hidden = source.hidden_rows
    live = (
        [[""] * width if n in hidden else x for n, x in zip(numbers, rows, strict=True)]
        if hidden
        else rows
    )
    edges = [0, *_later_tables(live, numbers), len(rows)]
    found = []
    for start, end in pairwise(edges):
        section = _section(source, rows[start:end], numbers[start:end])
        if source.is_delimited:
            _check_widths(section, lengths[end - len(section.rows) : end])
        if len(edges) > 2:
            section.span = f"rows {numbers[start]} to {numbers[end - 1]}"
        if end < len(rows):
            section.notes.append(
                f"Its sums stop at row {numbers[end - 1]}, where the next table starts."
            )
        found.append(section)
    return found


def _later_tables(rows: list[list[str]], numbers: list[int]) -> Iterator[int]:
    """Yield where each table after the first starts: under an empty row, with another heading."""
    gaps = [at for at in range(1, len(rows)) if numbers[at] - numbers[at - 1] > 1]
    near = sorted({at + n for at in (0, *gaps) for n in range(_MAX_TITLE_ROWS)}) if gaps else []
    # The latest header, with the titles above it.
    head: list[list[str]] = []
    data = -1
    for at in near:
        if at <= data or not (count := _names_over_numbers(rows[at : at + _ROWS_COMPARED])):
            continue
        start = at
        while start > max(at - _MAX_TITLE_ROWS, data + 1) and _is_title(rows[start - 1]):
            start -= 1
        if head:
            # A row of data may have one word in place of a number.
            is_header = count > 1 or start < at or bool({*rows[at]} & {*head[-1]} - {""})
            if not is_header or rows[start : at + 1] == head[start - at - 1 :]:
                continue
            yield start
        head = rows[start : at + 1]
        data = next(n for n in range(at, len(rows)) if _has_number(rows[n]))


def _names_over_numbers(rows: list[list[str]]) -> int:
    """Count the first row's names that stand over numbers, if it can be a header."""
    if len(rows) < 2 or _has_number(rows[0]) or _fill(rows[0]) < 2:
        return 0
    names, *below = rows
    data = next(filter(_has_number, below[:3]), None)
    if data is None or any(
        cell and cell in (row[at] for row in below) for at, cell in enumerate(names)
    ):
        return 0
    kinds = zip(map(headers.kind_of, names), map(headers.kind_of, data), strict=True)
    return sum(bool(name) and value == "number" for name, value in kinds)


def _has_number(row: list[str]) -> bool:
    return "number" in map(headers.kind_of, row)


def _is_title(row: list[str]) -> bool:
    return _fill(row) <= 2 and not _has_number(row)


def _section(source: RawTable, rows: list[list[str]], numbers: list[int]) -> Section:
    hidden = source.hidden_rows
    live = [at for at in range(min(len(rows), 1000)) if numbers[at] not in hidden]
    header = headers.find([rows[at] for at in live[: headers.SAMPLE_ROWS]])
    if header.row is None:
        section = Section([""] * len(rows[0]), rows, numbers)
        section.notes.append("It seems to have no header, so its first row counts as data.")
    else:
        at = live[header.row]
        section = Section(_names(rows, at, numbers), rows[at + 1 :], numbers[at + 1 :])
        if at:
            section.above = dict(zip(numbers[:at], rows[:at], strict=True))
        repeats = (
            n for n, row in zip(section.numbers, section.rows, strict=True) if row == rows[at]
        )
        if _fill(rows[at]) > 1:
            section.left_out |= dict.fromkeys(repeats, "header")
        if header.is_certain and _is_of_units(section.rows):
            section.left_out[section.numbers[0]] = "units"
    section.left_out |= dict.fromkeys(_footnotes(section), "note")
    section.left_out |= dict.fromkeys(hidden.intersection(section.numbers), "hidden")
    return section


def _names(rows: list[list[str]], at: int, numbers: list[int]) -> list[str]:
    """Name the columns. The row above completes a name that is missing, repeated or a unit."""
    names = [wording.shortened(cell, _MAX_NAME_LENGTH) for cell in rows[at]]
    if at and numbers[at - 1] == numbers[at] - 1 and _fill(rows[at - 1]) > 1:
        counts, group = Counter(names), ""
        for column, above in enumerate(rows[at - 1]):
            group = wording.shortened(above, _MAX_NAME_LENGTH) or group
            name = names[column]
            if (counts[name] > 1 or name.startswith("(")) if name else above.strip():
                names[column] = f"{group} {name}".strip()
    return names


def _is_of_units(rows: list[list[str]]) -> bool:
    """Tell whether the first row has only short words, and only above numbers or dates."""
    if len(rows) < 2:
        return False
    filled = [(cell, below) for cell, below in zip(rows[0], rows[1], strict=True) if cell.strip()]
    return all(
        len(cell) < 16
        and headers.kind_of(cell) in ("", "text")
        and headers.kind_of(below) not in ("", "text")
        for cell, below in filled
    )


def _footnotes(section: Section) -> list[int]:
    """Find the last rows, of one cell each, from the first that cannot be data."""
    rows, numbers = section.rows, section.numbers
    start = len(rows)
    while start > max(len(rows) - _MAX_FOOTNOTES, 1) and _fill(rows[start - 1]) == 1:
        start -= 1
    for at in range(start, len(rows)) if rows and _fill(rows[start - 1]) > 1 else ():
        column, cell = next((c, cell) for c, cell in enumerate(rows[at]) if cell.strip())
        is_apart = numbers[at] - numbers[at - 1] > 1
        is_misplaced = headers.kind_of(rows[0][column]) not in ("", "text")
        if headers.kind_of(cell) == "text" and (is_apart or is_misplaced or _FOOTNOTE.match(cell)):
            return [n for n, row in zip(numbers[at:], rows[at:], strict=True) if _is_words(row)]
    return []


def _check_widths(section: Section, lengths: list[int]) -> None:
    """Leave out the rows whose cells an unquoted separator has moved, and point out short ones."""
    if not lengths:
        return
    named = max((at + 1 for at, name in enumerate(section.names) if name), default=0)
    usual = Counter(lengths).most_common(1)[0][0]
    if 0 < named < usual and any("".join(row[named:]).strip() for row in section.rows):
        section.notes.append(
            "Its rows have more cells than its header has names, so a name may stand over the "
            "wrong column, or a separator may have split a number."
        )
    if len(set(lengths)) < 2:
        return
    short = []
    for number, row, length in zip(section.numbers, section.rows, lengths, strict=True):
        if named and length > max(usual, named) and "".join(row[max(usual, named) :]).strip():
            section.left_out.setdefault(number, "extra cells")
        elif length < min(usual, named) and number not in section.left_out:
            short.append(number)
    if short:
        section.notes.append(f"There are fewer cells than columns in {wording.rows(short)}.")


def _is_words(row: list[str]) -> bool:
    return headers.kind_of("".join(row)) == "text"


def _fill(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
