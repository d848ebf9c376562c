"""Keeps `structuredContent` in step with the content blocks that it repeats."""

from collections import defaultdict
from collections.abc import Hashable

from mcp_gateway.core.messages import Json

# One file's original URI, type and bytes, each with its new value.
Changes = list[tuple[str, str]]

_SAMPLE = 256


def _fingerprint(text: str) -> Hashable:
    # Hashing all of a large file would cost more than the rest of the rules together.
    if len(text) <= 3 * _SAMPLE:
        return text
    return len(text), text[:_SAMPLE], text[:: len(text) // _SAMPLE], text[-_SAMPLE:]


class Copies:
    """What became of each file and long text in a message, found by any of its old values."""

    def __init__(self) -> None:
        self._files: defaultdict[Hashable, list[tuple[str, str, Changes]]] = defaultdict(list)

    def add(self, changes: Changes) -> None:
        for old, new in changes:
            known = self._files[_fingerprint(old)]
            # Two different new values are enough to know that a string is ambiguous.
            if sum(each == old for each, _, _ in known) < 2:
                known.append((old, new, changes))
            elif all(value != new for each, value, _ in known if each == old):
                known[-1] = (old, new, changes)

    def file_in(self, holder: Json) -> Changes | None:
        """Find the one file that an object describes, by a string that only that file has."""
        for value in holder.values() if self._files else ():
            if isinstance(value, str) and len(matches := self._matches(value)) == 1:
                return matches[0][1]
        return None

    def new_value(self, text: str, file: Changes | None) -> str | None:
        """Return what a copy becomes, or None if `text` is no copy or its file is unclear."""
        if not self._files:
            return None
        for old, new in file or ():
            if old == text:
                return new
        values = [new for new, _ in self._matches(text)]
        return values[0] if values and values.count(values[0]) == len(values) else None

    def _matches(self, text: str) -> list[tuple[str, Changes]]:
        known = self._files.get(_fingerprint(text), ())
        return [(new, file) for old, new, file in known if old == text]
