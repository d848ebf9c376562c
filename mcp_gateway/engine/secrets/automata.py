"""RE2 over bytes, which takes time linear in the input whatever the input holds."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import re2

from mcp_gateway.system import memory

# RE2 takes this only as it needs it; when it runs out, matching gets slower but stays linear.
_AUTOMATON_BYTES = 256 << 20
# Compiling takes some 80 bytes of memory for each of a pattern's, and the heap would keep them.
_WORTH_GIVING_BACK = 200_000
_TOO_MUCH = "there are too many secrets, or they are too long, to search for"


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.longest_match = True
    options.never_capture = True
    options.max_mem = _AUTOMATON_BYTES
    options.log_errors = False  # RE2 would print the pattern, which spells out the secrets.
    return options


class Gate:
    """Says in one pass which of several families of patterns match anywhere in a text."""

    def __init__(self, families: Mapping[str, Iterable[str]]) -> None:
        self._names: list[str] = []
        self._set = re2.Set.SearchSet(_options())
        size = 0
        try:
            for name, patterns in families.items():
                for pattern in patterns:
                    self._set.Add(pattern.encode())
                    self._names.append(name)
                    size += len(pattern)
            # RE2 reports a failure as no match at all, so one pattern matches every text's end.
            self._end = [self._set.Add(rb"\z")]
            self._set.Compile()
        except re2.error:
            raise ValueError(_TOO_MUCH) from None
        if size > _WORTH_GIVING_BACK:
            memory.give_back()

    def open_to(self, data: bytes) -> Collection[str]:
        matched = self._set.Match(data)
        if matched == self._end:
            return ()
        if not matched:
            return set(self._names)
        return {self._names[index] for index in matched if index < len(self._names)}


def compile_any(alternatives: Iterable[str]) -> Any:
    """An automaton that finds the longest match of any of the patterns."""
    try:
        return re2.compile("|".join(alternatives).encode(), _options())
    except re2.error:
        raise ValueError(_TOO_MUCH) from None


def compile_once(alternatives: Iterable[str]) -> Any:
    """For patterns that change often: re2's own cache would keep a hundred old ones alive."""
    automaton = compile_any(alternatives)
    re2.purge()
    return automaton


def literal(data: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in data)
