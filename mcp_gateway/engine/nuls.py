"""Records where a symbol was shown in place of NUL, so that it can be turned back."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mcp_gateway.core.bounded import BoundedTable

SYMBOL = "\N{SYMBOL FOR NULL}"

_EITHER = re.compile(f"[\0{SYMBOL}]")
_CAPACITY = 1 << 14
_REACH = 16


class Nuls:
    """What the symbol stood for where one client was shown it: NUL, or the symbol itself."""

    def __init__(self) -> None:
        self._by_file: BoundedTable[str, frozenset[str]] = BoundedTable(_CAPACITY)
        self._by_neighbours: BoundedTable[str, frozenset[str]] = BoundedTable(_CAPACITY)

    def record(self, text: str, paths: Sequence[str]) -> None:
        """Record a server's text, which came from the files at these paths."""
        present = frozenset(each for each in ("\0", SYMBOL) if each in text)
        if not present:
            return
        for path in paths:
            _add(self._by_file, path, present)
        for character, neighbours in islice(_with_neighbours(text), _CAPACITY // 4):
            _add(self._by_neighbours, neighbours, frozenset(character))

    def restore(self, text: str, path: str | None) -> str | None:
        """Put NUL back where the symbol stood for it. None if that is not known for a file."""
        in_file = self._by_file.get(path or "") or frozenset()
        if len(in_file) == 1:
            return text.replace(SYMBOL, min(in_file))
        meant = [
            frozenset(character) if character == "\0" else self._by_neighbours.get(neighbours) or ()
            for character, neighbours in _with_neighbours(text)
        ]
        if path is not None and any(len(each) != 1 for each in meant):
            if not in_file:  # The refusal says that a second try writes the symbol.
                self._by_file.put(path, frozenset(SYMBOL))
            return None
        originals = (min(each) if len(each) == 1 else SYMBOL for each in meant)
        return _EITHER.sub(lambda _: next(originals), text)

    def forget(self, paths: Sequence[str]) -> None:
        """Let a new read decide what the symbol means in these files."""
        for path in paths:
            if self._by_file.get(path):
                self._by_file.put(path, frozenset())


def _add(table: BoundedTable[str, frozenset[str]], key: str, characters: frozenset[str]) -> None:
    table.put(key, characters | (table.get(key) or frozenset()))


def _with_neighbours(text: str) -> Iterator[tuple[str, str]]:
    for found in _EITHER.finditer(text):
        at = found.start()
        before = text[max(at - _REACH, 0) : at].rpartition("\n")[2].lstrip()
        after = text[at + 1 : at + 1 + _REACH].partition("\n")[0].rstrip()
        yield found[0], f"{before}\n{after}".replace("\0", SYMBOL)
