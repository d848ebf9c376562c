"""Shares a few workers fairly: first between clients, then between one client's results.

A free worker goes to whoever has the fewest, and among equals to whoever had one longest ago. If
none comes free soon, one is taken back from whoever has two more than the waiter. That job starts
again later, so jobs must be safe to repeat.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import anyio

T = TypeVar("T")

# Most jobs end sooner than this, and so are never taken back.
_PATIENCE_SECONDS = 0.5


@dataclass(eq=False)
class _Turn:
    """One attempt at a job."""

    client: object
    result: object
    has_begun: anyio.Event = field(default_factory=anyio.Event)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


class Turns:
    """Runs blocking jobs in threads, at most `count` at once."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads = anyio.CapacityLimiter(count)
        self._running: list[_Turn] = []
        # For each client and result, its jobs in order. Whoever was served last stands last.
        self._waiting: dict[object, dict[object, list[_Turn]]] = {}

    async def run(self, job: Callable[[], T], *, client: object, result: object) -> T:
        """Run a job in its turn. It must call `anyio.from_thread.check_cancelled` now and then."""
        while True:
            turn = _Turn(client, result)
            try:
                await self._wait_for(turn)
                with turn.scope:
                    return await anyio.to_thread.run_sync(job, limiter=self._threads)
            finally:
                self._leave(turn)

    async def _wait_for(self, turn: _Turn) -> None:
        self._waiting.setdefault(turn.client, {}).setdefault(turn.result, []).append(turn)
        self._dispatch()
        while not turn.has_begun.is_set():
            with anyio.move_on_after(_PATIENCE_SECONDS):
                await turn.has_begun.wait()
            if not turn.has_begun.is_set():
                self._preempt_for(turn)

    def _leave(self, turn: _Turn) -> None:
        if turn in self._running:
            self._running.remove(turn)
            self._move_to_back(turn)
        else:
            self._dequeue(turn)
        self._dispatch()

    def _move_to_back(self, served: _Turn) -> None:
        if results := self._waiting.pop(served.client, None):
            self._waiting[served.client] = results
            if served.result in results:
                results[served.result] = results.pop(served.result)

    def _dispatch(self) -> None:
        while self._waiting and len(self._running) < self._count:
            results = self._waiting[min(self._waiting, key=self._held_by_client)]
            turn = results[min(results, key=self._held_by_result)][0]
            self._dequeue(turn)
            self._running.append(turn)
            turn.has_begun.set()

    def _dequeue(self, turn: _Turn) -> None:
        results = self._waiting[turn.client]
        results[turn.result].remove(turn)
        if not results[turn.result]:
            del results[turn.result]
        if not results:
            del self._waiting[turn.client]

    def _preempt_for(self, waiter: _Turn) -> None:
        if any(turn.scope.cancel_called for turn in self._running):
            return
        for turn in reversed(self._running):  # The youngest has the least work to lose.
            if turn.client == waiter.client:
                lead = self._held_by_result(turn.result) - self._held_by_result(waiter.result)
            else:
                lead = self._held_by_client(turn.client) - self._held_by_client(waiter.client)
            if lead >= 2:
                turn.scope.cancel()
                return

    def _held_by_client(self, client: object) -> int:
        return sum(turn.client == client for turn in self._running)

    def _held_by_result(self, result: object) -> int:
        return sum(turn.result == result for turn in self._running)
