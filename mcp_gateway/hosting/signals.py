"""Telling whoever cares that something has changed. They find out what for themselves."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import LRUCache

_MAX_STAMPS = 1 << 16


class Signals:
    """Within one process."""

    def __init__(self) -> None:
        self._watchers: defaultdict[str, set[Callable[[], None]]] = defaultdict(set)
        self._stamps: LRUCache[str, object] = LRUCache(_MAX_STAMPS)

    def stamp(self, name: str) -> object:
        """Return an object that is replaced whenever `name` may have been signalled."""
        return self._stamps.setdefault(name, object())

    @contextmanager
    def watching(self, name: str, wake: Callable[[], None]) -> Iterator[None]:
        self._watchers[name].add(wake)
        try:
            yield
        finally:
            self._watchers[name].remove(wake)
            if not self._watchers[name]:
                del self._watchers[name]

    def wake(self, name: str) -> None:
        self._stamps.pop(name, None)
        for wake in self._watchers.get(name, ()):
            wake()

    def wake_all(self) -> None:
        self._stamps.clear()
        for name in self._watchers:
            self.wake(name)
