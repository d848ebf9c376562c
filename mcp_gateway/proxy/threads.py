"""Runs the engine in a thread, and lets it wait there for the event loop.

Every other call goes on meanwhile. Cancelling the caller ends the work at its next check.
"""

from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError
from math import inf
from typing import TypeVar

import anyio

T = TypeVar("T")


async def run_in_thread(work: Callable[..., T], *arguments: object) -> T:
    """Run blocking work at once. No pool limits it, since it may wait long for a worker."""
    return await anyio.to_thread.run_sync(work, *arguments, limiter=anyio.CapacityLimiter(1))


def run_in_loop(work: Callable[..., Awaitable[T]], *arguments: object) -> T:
    """Await work from such a thread, as part of the task that started the thread."""

    async def run_unless_cancelled() -> T:
        # A task that joins a scope after its cancellation is never told of it.
        if anyio.current_effective_deadline() == -inf:
            raise anyio.get_cancelled_exc_class()
        return await work(*arguments)

    try:
        return anyio.from_thread.run(run_unless_cancelled)
    except CancelledError:
        anyio.from_thread.check_cancelled()  # Raises the exception that the scope expects.
        raise
