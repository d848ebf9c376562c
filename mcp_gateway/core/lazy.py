"""Compiles patterns when they are first used, since a start imports many and uses few."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    """Takes on each of the compiled pattern's methods when asked, so later calls are direct."""

    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(*self._source), name)
        setattr(self, name, found)
        return found


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Do as `re.compile`, lazily. Call the result's methods: `re`'s functions do not accept it."""
    return cast(re.Pattern[AnyStr], _LazyPattern(pattern, flags))
