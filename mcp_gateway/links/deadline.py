"""The time that a server has for one call."""

import asyncio
from collections.abc import Callable, Iterable
from math import inf
from time import monotonic


class Deadlines:
    """One timer for all of a link's calls. Nearly all end in time, and so never touch it."""

    def __init__(self) -> None:
        self._running: set[Deadline] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = inf

    def add(self, deadline: "Deadline") -> None:
        self._running.add(deadline)
        if deadline.ends_at < self._rings_at:
            self._set_timer(deadline.ends_at)

    def remove(self, deadline: "Deadline") -> None:
        self._running.discard(deadline)

    def release_timer(self) -> None:
        """Or the event loop would hold one for every link that has ended, until it rings."""
        if not self._running:
            self._set_timer(inf)

    def _set_timer(self, rings_at: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._rings_at = rings_at
        if rings_at < inf:
            self._timer = asyncio.get_running_loop().call_later(rings_at - monotonic(), self._ring)

    def _ring(self) -> None:
        now = monotonic()
        for deadline in [each for each in self._running if each.ends_at <= now]:
            self._running.remove(deadline)
            deadline.on_expiry()
        self._set_timer(min((each.ends_at for each in self._running), default=inf))


class Deadline:
    """Progress winds it up again, and it stands still while a person is being asked."""

    __slots__ = ("_all", "_left", "_pauses", "_seconds", "ends_at", "on_expiry")

    def __init__(self, deadlines: Deadlines, seconds: float, on_expiry: Callable[[], None]) -> None:
        self._all = deadlines
        self._seconds = self._left = seconds
        self._pauses = 0
        self.on_expiry = on_expiry
        self.ends_at = monotonic() + seconds
        deadlines.add(self)

    def restart(self) -> None:
        self._left = self._seconds
        self.ends_at = monotonic() + self._seconds

    def pause(self) -> None:
        if not self._pauses:
            self._left = self.ends_at - monotonic()
            self._all.remove(self)
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self.ends_at = monotonic() + self._left
            self._all.add(self)

    def stop(self) -> None:
        """A pause that never ends, so that no question's end can set it going again."""
        self._pauses += 1
        self._all.remove(self)
        self.on_expiry = _nothing  # Or the call and its answer would wait for the collector.


class Pause:
    """Holds deadlines for one question, until it is answered or no call is left that asked it."""

    def __init__(self, of_possible_askers: Iterable[Deadline]) -> None:
        self._of_askers = set(of_possible_askers)
        self._held: set[Deadline] = set()
        self._is_over = False
        for deadline in self._of_askers:
            self.hold(deadline)

    def hold(self, deadline: Deadline) -> None:
        if not self._is_over:
            self._held.add(deadline)
            deadline.pause()

    def forget(self, deadline: Deadline) -> None:
        """Its call has ended."""
        self._held.discard(deadline)
        if self._of_askers == {deadline}:
            self.end()
        self._of_askers.discard(deadline)

    def end(self) -> None:
        self._is_over = True
        while self._held:
            self._held.pop().resume()


def _nothing() -> None:
    pass
