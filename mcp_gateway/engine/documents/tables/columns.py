"""Gives a column its type and its values, and says what was done to get them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from mcp_gateway.engine.documents import wording
from mcp_gateway.engine.documents.tables import dates, numbers
from mcp_gateway.engine.documents.tables.headers import NO_VALUE
from mcp_gateway.engine.documents.tables.jobs import ColumnType

T = TypeVar("T")
Value = float | str | None

# Most columns are as a program wrote them, and one match of all their cells says so.
_WHOLE = r"-?(?:[1-9][0-9]{0,17}+|0)"
_INTEGERS = re.compile(rf"(?:(?:{_WHOLE})?+\n)*+")
_DECIMALS = re.compile(rf"(?:(?:{_WHOLE}(?:\.[0-9]++)?+)?+\n)*+")
_PROVES_POINT = re.compile(r"\.(?![0-9]{3}\n)")
_BOOLEANS = {"true": 1, "false": 0}
_NAMES_DATE = re.compile(r"date|datum|fecha|\b(?:day|month|year)\b", re.IGNORECASE)
# 1954 to 2064, as a spreadsheet counts days.
_SERIALS = range(20_000, 60_000)
_SAMPLE_CELLS = 200
_MAX_LABELS = 1000
_MIDNIGHT = " 00:00:00"


@dataclass(slots=True)
class Typed:
    """A column's values. Where a cell does not fit its type, the value is None."""

    type: ColumnType
    values: Sequence[Value]
    notes: list[str] = field(default_factory=list)
    # The cells that do not fit, and None for each of the others. Empty if all fit.
    misfits: Sequence[str | None] = ()
    # Each number's unit. Empty unless they differ.
    units: Sequence[str | None] = ()


def read(name: str, cells: Sequence[str], mark: str) -> Typed:
    """Type a column. `mark` is the decimal mark, if the rest of its file gives that away."""
    typed = _plain_numbers(cells, mark) or _ColumnReader(cells, mark).read()
    may_be_days = typed.type == "integer" and _NAMES_DATE.search(name)
    if may_be_days and all(value in _SERIALS for value in typed.values if value is not None):
        typed.notes.append(
            "seems to count days, as a spreadsheet does: date(x + 2415018.5) gives the date"
        )
    return typed


def _plain_numbers(cells: Sequence[str], mark: str) -> Typed | None:
    text = "\n".join(cells) + "\n"
    if text.isspace() or text.count("\n") != len(cells):
        return None
    if _INTEGERS.fullmatch(text):
        return Typed("integer", [int(cell) if cell else None for cell in cells])
    if _DECIMALS.fullmatch(text) and (mark == "." or _PROVES_POINT.search(text)):
        return Typed("real", [float(cell) if cell else None for cell in cells])
    return None


class _ColumnReader:
    """Reads each of a column's different cells once."""

    def __init__(self, cells: Sequence[str], mark: str) -> None:
        self._cells = cells
        self._mark = mark
        self._tidied = {cell: _tidy(cell) for cell in dict.fromkeys(cells)}
        self._texts = [text for text in dict.fromkeys(self._tidied.values()) if text]

    def read(self) -> Typed:
        if not self._texts:
            return Typed("empty", [None] * len(self._cells))
        return self._booleans() or self._dates() or self._numbers() or self._text()

    def _booleans(self) -> Typed | None:
        found = self._parse_all(lambda text: _BOOLEANS.get(text.lower()))
        if not found or not all(text in found or NO_VALUE.fullmatch(text) for text in self._texts):
            return None
        return self._typed("boolean", found, ["is 1 for true and 0 for false"])

    def _dates(self) -> Typed | None:
        found = self._parse_all(dates.parse)
        if not self._is_typical(found):
            return None
        notes = []
        is_day_first = any(not date.month_first for date in found.values())
        is_month_first = any(not date.day_first for date in found.values())
        doubtful = (t for t, d in found.items() if d.day_first != d.month_first and all(d[:2]))
        if either := next(doubtful, None):
            if not (is_day_first or is_month_first):
                is_day_first = "." in either[:3]  # Where dots are usual, the day comes first.
            if is_day_first == is_month_first:
                return self._text(
                    f"is left as text: in {wording.example(either)}, either the day or the month "
                    "may come first, and the other rows do not settle it"
                )
            notes.append(f"was read with the {'day' if is_day_first else 'month'} first")
        values = {
            text: str((is_day_first and date.day_first) or date.month_first or date.day_first)
            for text, date in found.items()
        }
        if any(date.has_short_year for date in found.values()):
            notes.append("has years of two digits, which were read as 1969 to 2068")
        if any(date.has_zone for date in found.values()):
            notes.append("is in UTC")
        if all(value.endswith(_MIDNIGHT) for value in values.values()):
            return self._typed("date", {text: value[:10] for text, value in values.items()}, notes)
        return self._typed("datetime", values, [*notes, "has times: compare days by date(x)"])

    def _numbers(self) -> Typed | None:
        found = self._parse_all(numbers.parse)
        # After a few numbers, a word is no unit but a remark, or the name of a street.
        units = Counter(number.unit for number in found.values())
        kept = {
            u for u, n in units.items() if not u or numbers.is_known_unit(u) or 2 * n > len(found)
        }
        found = {text: number for text, number in found.items() if number.unit in kept}
        if any(map(numbers.is_code, found)):
            return None
        if not self._is_typical(found):
            if 2 * len(found) < len(self._texts):
                return None
            other = wording.example(next(text for text in self._texts if text not in found))
            return self._text(f"is text and sorts as text, because of cells such as {other}")
        notes = []
        mark = numbers.decimal_mark(found.values())
        either = next((text for text, number in found.items() if number.is_ambiguous), None)
        if either and not any(number.mark for number in found.values()):
            mark = self._mark or _mark_by_habit(found)
            if not mark:
                return self._text(
                    f"is left as text: {wording.example(either)} may have decimals or thousands, "
                    "and nothing in the table settles it"
                )
            if mark == "," or "," in either:
                notes.append(f"was read so that {either} is {found[either].value(mark):.15g}")
        values = {t: value for t, n in found.items() if (value := n.value(mark)) is not None}
        is_whole = all(isinstance(value, int) for value in values.values())
        typed = self._typed("integer" if is_whole else "real", values, notes)
        named = sorted(kept - {""})
        if "%" in named:
            notes.append("has percentages as fractions: 5% is 0.05")
        if len(named) > 1 or kept == {"", "%"}:
            notes.append(
                f"has different units ({wording.some(each or 'none' for each in sorted(kept))})"
            )
            typed.units = self._spread({text: number.unit for text, number in found.items()})
        elif named and named != ["%"]:
            notes.append(f"is in {named[0]}")
        return typed

    def _text(self, *notes: str) -> Typed:
        typed = Typed("text", self._spread({text: text for text in self._texts}), list(notes))
        spellings: dict[str, str] = {}
        for text in self._texts if len(self._texts) <= _MAX_LABELS else ():
            label = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            if (other := spellings.setdefault(label, text)) != text:
                pair = f"{wording.example(other)} and {wording.example(text)}"
                typed.notes.append(f"has spellings that count as different, such as {pair}")
                break
        return typed

    def _parse_all(self, parse: Callable[[str], T | None]) -> dict[str, T]:
        """Parse the cells that can be, unless a sample shows that too few can."""
        sample = self._texts[:: len(self._texts) // _SAMPLE_CELLS + 1]
        if 4 * sum(parse(text) is not None for text in sample) < len(sample) - 4:
            return {}
        return {text: value for text in self._texts if (value := parse(text)) is not None}

    def _is_typical(self, found: Mapping[str, object]) -> bool:
        """Tell whether these cells set the column's type. Many like "A17" make it one of codes."""
        if len(found) in (0, len(self._texts)):
            return bool(found)
        counts = Counter(map(self._tidied.__getitem__, self._cells))
        fitting = sum(counts[text] for text in found)
        others = [text for text in self._texts if not (text in found or NO_VALUE.fullmatch(text))]
        with_digits = sum(counts[text] for text in others if any(map(str.isdigit, text)))
        return sum(map(counts.__getitem__, others)) < fitting and with_digits <= 1 + fitting // 10

    def _typed(self, kind: ColumnType, values: Mapping[str, Value], notes: list[str]) -> Typed:
        misfits = {text: text for text in self._texts if text not in values}
        return Typed(kind, self._spread(values), notes, self._spread(misfits) if misfits else ())

    def _spread(self, values: Mapping[str, T]) -> list[T | None]:
        by_cell = {cell: values.get(text) for cell, text in self._tidied.items()}
        return list(map(by_cell.__getitem__, self._cells))


def _mark_by_habit(found: Mapping[str, numbers.Number]) -> str:
    """Settle 1,234 by a 776 beside it: with three decimals, that would be 776,000."""
    has_commas = all("," in text for text, number in found.items() if number.is_ambiguous)
    has_bare = any(isinstance(number.with_comma, int) for number in found.values())
    has_dollars = any(number.unit in ("$", "£") for number in found.values())
    return "." if has_dollars or (has_commas and has_bare) else ""


def _tidy(cell: str) -> str:
    """Remove the differences that nobody can see."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    return cell.strip().rstrip("\0")
