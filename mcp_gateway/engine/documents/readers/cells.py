"""A spreadsheet's numbers as text: dates in ISO 8601, and no digit rounded away."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import partial

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel

# Built-in date formats that differ by East Asian locale, and so have no code in the standard.
_LOCAL_DATES = (*range(27, 37), *range(50, 59))
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$€£¥₹₩])")

# As in 0.0 "kg". After a comma, as in 0,"k", the words stand for thousands and are no unit.
_UNIT = re.compile(r'[0#](?:\\? )*"\s*([^"\d]*[^"\d\s])\s*"(?:_.)*$')


class Formats:
    """One workbook's ways to show a number."""

    def __init__(self, *, counts_from_1904: bool = False) -> None:
        self._epoch = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30)

    def built_in(self, number: int) -> Callable[[str], str]:
        code = "yyyy" if number in _LOCAL_DATES else BUILTIN_FORMATS.get(number, "General")
        # A built-in format's currency is that of whoever opens the file.
        return self.of(code.replace("$", ""))

    def of(self, code: str) -> Callable[[str], str]:
        """What shows a stored number in a cell that has this format."""
        bare = _LITERALS.sub("", code.split(";")[0])
        if is_timedelta_format(code):
            return partial(_shown, _duration)
        if is_date_format(code):
            return partial(_shown, self._date)
        if "%" in bare:
            return partial(_shown, lambda number: f"{number * 100:.15g}%")
        if re.fullmatch("00+", bare):  # Postcodes and account numbers.
            return partial(_shown, lambda number: f"{number:.15g}".zfill(len(bare)))
        unit = ""
        if currency := _CURRENCY.search(code):
            unit = f" {currency[1] or currency[2]}"
        elif named := _UNIT.search(code.split(";")[0]):
            unit = f" {named[1]}"
        return partial(_shown, lambda number: f"{number:.15g}{unit}")

    def _date(self, serial: float) -> str:
        moment: datetime | time = from_excel(serial, self._epoch)
        return moment.isoformat().removesuffix("T00:00:00").replace("T", " ")


def _shown(form: Callable[[float], str], stored: str) -> str:
    if len(stored) > 15 and stored.isdigit():  # An id, which a float would round.
        return stored
    try:
        return form(float(stored))
    except (ValueError, OverflowError):
        return stored


def _duration(days: float) -> str:
    minutes, seconds = divmod(round(timedelta(abs(days)).total_seconds()), 60)
    return f"{'-' * (days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
