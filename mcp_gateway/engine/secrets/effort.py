"""Limits the processor time that checking one message takes.

Every rule is linear, but text that is dense with credentials or their names costs a thousand times
what prose does, and a thread cannot be cancelled. So each loop over matches calls `check`.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from mcp_gateway.core.errors import LimitExceededError

T = TypeVar("T")

# Reading the clock is a system call, which a message with few matches never makes.
_STEPS_PER_READING = 64
# The seconds are for each so many bytes, so that an honest log is not refused for its length.
_PORTION_BYTES = 10_000_000
# RE2 drops the GIL and takes it back so fast that a waiting thread never gets it, nor comes to ask
# for it. So a long check pauses this often, and other calls go on.
_SECONDS_BETWEEN_PAUSES = 0.003
_PAUSE_SECONDS = 0.00005


class _Allowance:
    """What one message may still spend. Time spent waiting for the processor does not count."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        self._steps = 0
        self._began = self._paused = 0.0
        self.bytes = 0

    def step(self) -> None:
        """Count one step, and raise LimitExceededError if the time is spent."""
        self._steps += 1
        if self._steps % _STEPS_PER_READING:
            return
        now = time.thread_time()
        if self._steps == _STEPS_PER_READING:
            self._began = self._paused = now
        if now - self._paused > _SECONDS_BETWEEN_PAUSES:
            self._paused = now
            time.sleep(_PAUSE_SECONDS)
        if now - self._began > self._seconds * max(self.bytes / _PORTION_BYTES, 1):
            what = "a message takes too long to check for credentials; ask for less of it"
            raise LimitExceededError.of("check_seconds", self._seconds, what)


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


def within(seconds: int, work: Callable[..., T], *arguments: object) -> T:
    """Run the work and return its result. Raise LimitExceededError once it has taken longer."""
    outer = _allowance.set(_Allowance(seconds))
    try:
        return work(*arguments)
    finally:
        _allowance.reset(outer)


def allow_for(data: bytes) -> None:
    """Count a text that is about to be searched towards the message's size."""
    if allowance := _allowance.get():
        allowance.bytes += len(data)


def check() -> None:
    """Stop the work if its time is spent. Outside `within`, as in the library, do nothing."""
    if allowance := _allowance.get():
        allowance.step()


def checked(matches: Iterable[T]) -> Iterator[T]:
    """Yield the items, and call `check` before each."""
    allowance = _allowance.get()
    for match in matches:
        if allowance:
            allowance.step()
        yield match
