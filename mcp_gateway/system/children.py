"""Runs a server's process for the event loop, and ends it with everything that it started."""

from __future__ import annotations

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, TYPE_CHECKING

import anyio

from mcp_gateway.system import family_ids, launching, pipes
from mcp_gateway.system.loop import in_daemon_thread
from mcp_gateway.system.processes import KILL, Program

if TYPE_CHECKING:
    import psutil

_POLL_SECONDS = 0.01


class Child:
    """A process whose streams and exit can be awaited."""

    def __init__(self, launched: launching.Launch) -> None:
        self._family_id = launched.family_id
        self._process = process = launched.process
        # The child and all that it has started, as far as they were alive when last looked for.
        self._family: set[psutil.Process] = set()
        self._is_gone = False
        self.stdin = _as_stream(process.popen.stdin, is_wide=True)
        self.stdout = _as_stream(process.popen.stdout, is_wide=True)
        self.stderr = _as_stream(process.popen.stderr, is_wide=False)
        self._wait_for_exit = in_daemon_thread(process.popen.wait)

    async def wait(self) -> str:
        """Wait for the child to end, and say how it did."""
        status = await self._wait_for_exit()
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    async def end(self) -> None:
        """Close its input, then ask it to end, then kill it.

        Each step waits for the whole family, since a launcher ends sooner than its server.
        """
        import psutil

        popen, group = self._process.popen, self._process.group
        if popen.returncode is None:
            with suppress(psutil.Error):
                self._family.update(psutil.Process(popen.pid).children(recursive=True))
        self.stdin.close()
        await self._wait_for_family(launching.EXIT_ON_CLOSE_SECONDS)
        for number in (signal.SIGTERM, KILL):
            group.send_signal(number)
            for each in self._family:
                # Many programs take a second request as an order to drop everything.
                if not group.holds(each.pid):
                    with suppress(psutil.Error):
                        each.send_signal(number)
            await self._wait_for_family(launching.EXIT_ON_SIGNAL_SECONDS)
        launching.watchdog.release(popen.pid)
        self.stdout.close()
        self.stderr.close()

    async def _wait_for_family(self, seconds: float) -> None:
        if self._is_gone:
            return
        with anyio.move_on_after(seconds):
            await self.wait()
            while self._find_family():
                while any(map(_is_alive, self._family)):
                    await anyio.sleep(_POLL_SECONDS)
                await anyio.lowlevel.checkpoint()
            self._is_gone = True
            return
        self._find_family()

    def _find_family(self) -> bool:
        members = family_ids.find_members(self._family_id)
        self._family = set(filter(_is_alive, {*self._family, *members}))
        return bool(self._family)


@asynccontextmanager
async def spawn(program: Program) -> AsyncIterator[Child]:
    """Start a child, and end it when the block does. Raises OSError if it cannot start."""
    child = Child(launching.launch(program))
    try:
        yield child
    finally:
        with anyio.CancelScope(shield=True):
            await child.end()


async def end_unclaimed() -> None:
    """End the children that were started early, and that no link has asked for."""
    async with anyio.create_task_group() as tasks:
        while launching.unclaimed:
            tasks.start_soon(Child(launching.unclaimed.pop()).end)


def _is_alive(process: psutil.Process) -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _as_stream(file: IO[bytes] | None, *, is_wide: bool) -> pipes.Stream:
    assert file is not None
    with file:
        return pipes.open_stream(os.dup(file.fileno()), is_wide=is_wide)
