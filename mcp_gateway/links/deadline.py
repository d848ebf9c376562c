"""Times each call to a server."""

import asyncio
from collections.abc import Callable, Iterable
from math import inf
from time import monotonic


class DeadlineTimer:
    """One timer for all of a link's calls. Nearly all end in time, and so never touch it."""

    def __init__(self) -> None:
        self._running: set[Deadline] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._due_at = inf

    def add(self, deadline: "Deadline") -> None:
        self._running.add(deadline)
        if deadline.ends_at < self._due_at:
            self._set_timer(deadline.ends_at)

    def remove(self, deadline: "Deadline") -> None:
        self._running.discard(deadline)

    def release_timer(self) -> None:
        """Cancel the timer if no call is running, so that the loop can free this link."""
        if not self._running:
            self._set_timer(inf)

    def _set_timer(self, due_at: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._due_at = due_at
        if due_at < inf:
            self._timer = asyncio.get_running_loop().call_later(due_at - monotonic(), self._expire)

    def _expire(self) -> None:
        now = monotonic()
        for deadline in [each for each in self._running if each.ends_at <= now]:
            self._running.remove(deadline)
            deadline.on_expiry()
        self._set_timer(min((each.ends_at for each in self._running), default=inf))


class Deadline:
    """One call's time limit. Progress restarts it, and it is paused while a person is asked."""

    __slots__ = ("_left", "_pauses", "_seconds", "_timer", "ends_at", "on_expiry")

    def __init__(self, timer: DeadlineTimer, seconds: float, on_expiry: Callable[[], None]) -> None:
        self._timer = timer
        self._seconds = self._left = seconds
        self._pauses = 0
        self.on_expiry = on_expiry
        self.ends_at = monotonic() + seconds
        timer.add(self)

    def restart(self) -> None:
        """Give the call its whole time again."""
        self._left = self._seconds
        self.ends_at = monotonic() + self._seconds

    def pause(self) -> None:
        """Stop the clock, until there have been as many calls of `resume`."""
        if not self._pauses:
            self._left = self.ends_at - monotonic()
            self._timer.remove(self)
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self.ends_at = monotonic() + self._left
            self._timer.add(self)

    def stop(self) -> None:
        """Pause for good, so that no question's end can set the clock going again."""
        self._pauses += 1
        self._timer.remove(self)
        self.on_expiry = lambda: None  # Breaks a cycle, which would keep the answer in memory.


class Pause:
    """Holds deadlines for one question, until it is answered or no call is left that asked it."""

    def __init__(self, of_possible_askers: Iterable[Deadline]) -> None:
        self._of_askers = set(of_possible_askers)
        self._held: set[Deadline] = set()
        self._is_over = False
        for deadline in self._of_askers:
            self.hold(deadline)

    def hold(self, deadline: Deadline) -> None:
        """Pause one more deadline, unless the question is over."""
        if not self._is_over:
            self._held.add(deadline)
            deadline.pause()

    def forget(self, deadline: Deadline) -> None:
        """Drop an ended call's deadline, and end the pause if no other call can have asked."""
        self._held.discard(deadline)
        if self._of_askers == {deadline}:
            self.end()
        self._of_askers.discard(deadline)

    def end(self) -> None:
        self._is_over = True
        while self._held:
            self._held.pop().resume()
