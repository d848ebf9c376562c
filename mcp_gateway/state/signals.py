"""Telling whoever cares that something has changed. They find out what for themselves."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Signals:
    """Within one process."""

    def __init__(self) -> None:
        self._watchers: defaultdict[str, set[Callable[[], None]]] = defaultdict(set)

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
        for wake in self._watchers.get(name, ()):
            wake()

    def wake_all(self) -> None:
        for name in self._watchers:
            self.wake(name)
