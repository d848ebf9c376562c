"""Runs blocking calls that may never return. A thread of anyio's would keep the process alive."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class ThreadResult(Generic[T]):
    """What a thread returns or raises. Any number of tasks may wait for it, and give up."""

    def __init__(self, future: asyncio.Future[T]) -> None:
        self._future = future

    async def result(self) -> T:
        return await asyncio.shield(self._future)


def in_daemon_thread(job: Callable[[], T]) -> ThreadResult[T]:
    """Start `job`, which may raise only OSError, on a thread that the exit does not wait for."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()
    # A failure that nobody waited for is not worth a log record.
    future.add_done_callback(asyncio.Future.exception)

    def run() -> None:
        with suppress(RuntimeError):  # The loop has ended.
            try:
                result = job()
            except OSError as error:
                loop.call_soon_threadsafe(future.set_exception, error)
            else:
                loop.call_soon_threadsafe(future.set_result, result)

    threading.Thread(target=run, daemon=True).start()
    return ThreadResult(future)
