"""Tells whoever cares that something has changed. They find out what for themselves."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import LRUCache

_MAX_VERSIONS = 1 << 16


class ChangeNotifier:
    """Wakes the watchers of a name, within one process."""

    def __init__(self) -> None:
        self._watchers: defaultdict[str, set[Callable[[], None]]] = defaultdict(set)
        self._versions: LRUCache[str, object] = LRUCache(_MAX_VERSIONS)

    def version(self, name: str) -> object:
        """Return an object that is replaced whenever `name` may have changed."""
        return self._versions.setdefault(name, object())

    @contextmanager
    def watching(self, name: str, wake: Callable[[], None]) -> Iterator[None]:
        """Call `wake` at each change of `name`, inside the block."""
        self._watchers[name].add(wake)
        try:
            yield
        finally:
            self._watchers[name].remove(wake)
            if not self._watchers[name]:
                del self._watchers[name]

    def wake(self, name: str) -> None:
        """Record that `name` has changed, and call its watchers."""
        self._versions.pop(name, None)
        for wake in self._watchers.get(name, ()):
            wake()

    def wake_all(self) -> None:
        self._versions.clear()
        for name in self._watchers:
            self.wake(name)
