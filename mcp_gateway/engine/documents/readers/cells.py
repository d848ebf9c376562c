"""Formats a spreadsheet's numbers: dates in ISO 8601, and no digit rounded away."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

# The built-in formats that change how a number is shown here, as in ECMA-376 18.8.30.
_BUILT_IN = {9: "0%", 10: "0%", 46: "[h]"}
_BUILT_IN |= dict.fromkeys([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)], "yyyy")
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$€£¥₹₩])")

# As in 0.0 "kg". After a comma, as in 0,"k", the words stand for thousands and are no unit.
_UNIT = re.compile(r'[0#](?:\\? )*"\s*([^"\d]*[^"\d\s])\s*"(?:_.)*$')


class Formats:
    """One workbook's ways to show a number."""

    def __init__(self, *, counts_from_1904: bool = False) -> None:
        self._epoch = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30)

    def built_in(self, number: int) -> Callable[[str], str]:
        """Return the formatter for a format that a file names only by its number."""
        return self.of(_BUILT_IN.get(number, "General"))

    def of(self, code: str) -> Callable[[str], str]:
        """Return the function that shows a stored number in a cell with this format code."""
        positive = code.split(";")[0]
        bare = _LITERALS.sub("", positive)
        if re.search(r"\[(hh?|mm?|ss?)\]", positive, re.IGNORECASE):
            return partial(_format, _duration)
        if re.search("[dmhys]", bare, re.IGNORECASE):
            return partial(_format, self._date)
        if "%" in bare:
            return partial(_format, lambda number: f"{number * 100:.15g}%")
        if re.fullmatch("00+", bare):  # Postcodes and account numbers.
            return partial(_format, lambda number: f"{number:.15g}".zfill(len(bare)))
        unit = ""
        if currency := _CURRENCY.search(code):
            unit = f" {currency[1] or currency[2]}"
        elif named := _UNIT.search(positive):
            unit = f" {named[1]}"
        return partial(_format, lambda number: f"{number:.15g}{unit}")

    def _date(self, serial: float) -> str:
        days, fraction = divmod(serial, 1)
        if self._epoch.year == 1899 and 0 < serial < 60:  # Excel takes 1900 for a leap year.
            days += 1
        moment = self._epoch + timedelta(days, milliseconds=round(fraction * 86_400_000))
        if 0 <= serial < 1:
            return moment.time().isoformat()
        return moment.isoformat().removesuffix("T00:00:00").replace("T", " ")


def _format(form: Callable[[float], str], stored: str) -> str:
    if len(stored) > 15 and stored.isdigit():  # An id, which a float would round.
        return stored
    try:
        return form(float(stored))
    except (ValueError, OverflowError):
        return stored


def _duration(days: float) -> str:
    minutes, seconds = divmod(round(timedelta(abs(days)).total_seconds()), 60)
    return f"{'-' if days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
