"""Runs work beside the calls, and waits for work to end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVarTuple

import anyio
from anyio.abc import TaskGroup

from mcp_gateway.core.logs import log

Arguments = TypeVarTuple("Arguments")
Job = Callable[[], Awaitable[Any]]


class Background:
    """Tasks that last no longer than a connection. One that fails does not end the others."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks

    @property
    def is_closed(self) -> bool:
        return self._tasks.cancel_scope.cancel_called

    def spawn(self, job: Callable[[*Arguments], Awaitable[object]], *args: *Arguments) -> None:
        """Start a task, unless this is closed. Its failure is logged."""

        async def run() -> None:
            try:
                await job(*args)
            except Exception:
                log.exception("internal error")

        if not self.is_closed:
            self._tasks.start_soon(run)

    def close(self) -> None:
        self._tasks.cancel_scope.cancel()


@asynccontextmanager
async def open_background() -> AsyncIterator[Background]:
    """Open a `Background`. Leaving the block cancels its tasks and waits for their clean-up."""
    failure = None
    async with anyio.create_task_group() as tasks:
        try:
            yield Background(tasks)
        except Exception as error:
            failure = error  # Raised here, it would be wrapped in an ExceptionGroup.
        finally:
            tasks.cancel_scope.cancel()
    if failure is not None:
        raise failure


class InFlight:
    """Counts the work inside its `with` blocks, so that a shutdown can wait for it."""

    def __init__(self) -> None:
        self.count = 0
        self._empty: anyio.Event | None = None

    def __enter__(self) -> None:
        self.count += 1

    def __exit__(self, *_: object) -> None:
        self.count -= 1
        if self._empty is not None and not self.count:
            self._empty.set()
            self._empty = None

    async def wait_empty(self) -> None:
        """Wait until no work is in flight."""
        while self.count:
            self._empty = self._empty or anyio.Event()
            await self._empty.wait()


class TaskReuser:
    """Runs jobs side by side, as `Background` does, but keeps one task for the next job.

    Making and ending a task is a quarter of what a small call would cost.
    """

    def __init__(self, background: Background) -> None:
        self._background = background
        self._next_job: asyncio.Future[Job] | None = None

    def spawn(self, job: Job) -> None:
        """Run a job on the idle task, or on a new one if none is idle."""
        if self._next_job is None or self._next_job.done():
            self._background.spawn(self._work, [job])
        else:
            self._next_job.set_result(job)
            self._next_job = None

    async def _work(self, first: list[Job]) -> None:
        # Nothing here names a job, whose request may be large, while the next is awaited.
        await first.pop()()
        while self._next_job is None:
            self._next_job = asyncio.Future()
            await (await self._next_job)()


class TaskScope(Background):
    """Some of another background's tasks. It needs no task of its own to be opened in."""

    def __init__(self, whole: Background) -> None:
        self._whole = whole
        self._running: set[anyio.CancelScope] = set()
        self._is_closed = False

    @property
    def is_closed(self) -> bool:
        return self._is_closed or self._whole.is_closed

    def spawn(self, job: Callable[[*Arguments], Awaitable[object]], *args: *Arguments) -> None:
        async def run() -> None:
            try:
                with scope:
                    await job(*args)
            finally:
                self._running.discard(scope)

        if not self.is_closed:
            scope = anyio.CancelScope()
            self._running.add(scope)
            self._whole.spawn(run)

    def close(self) -> None:
        self._is_closed = True
        for scope in self._running:
            scope.cancel()
