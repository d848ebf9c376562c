"""A server's process, as the event loop sees it, and its end with everything that it started."""

from __future__ import annotations

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, TYPE_CHECKING

import anyio

from mcp_gateway.system import marks, pipes
from mcp_gateway.system.processes import Process, Program
from mcp_gateway.system.threads import in_daemon_thread
from mcp_gateway.system.watchdog import Watchdog

if TYPE_CHECKING:
    import psutil

# Together less than the 2 s that SDK clients allow between their SIGTERM and their SIGKILL.
_EXIT_ON_CLOSE_SECONDS = 1.0
_EXIT_ON_SIGNAL_SECONDS = 0.5
_LOOK_AGAIN_SECONDS = 0.01

_watchdog = Watchdog(_EXIT_ON_CLOSE_SECONDS, _EXIT_ON_SIGNAL_SECONDS)


class Child:
    """A process whose streams and exit can be awaited."""

    def __init__(self, program: Program) -> None:
        self._mark = marks.new()
        self._process = process = Process(program, keeps_stderr=True, mark=self._mark)
        _watchdog.watch(process.popen.pid)
        # The child and all that it has started, as far as they were alive when last looked for.
        self._family: set[psutil.Process] = set()
        self._is_gone = False
        self.stdin = _take(process.popen.stdin, is_wide=True)
        self.stdout = _take(process.popen.stdout, is_wide=True)
        self.stderr = _take(process.popen.stderr, is_wide=False)
        self._exit = in_daemon_thread(process.popen.wait)

    async def wait(self) -> str:
        """Wait for the child to end, and say how it did."""
        status = await self._exit.result()
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    async def end(self) -> None:
        """Close its input, then ask it to end, then kill it.

        Each step waits for the whole family, since a launcher ends sooner than its server.
        """
        import psutil

        popen = self._process.popen
        if popen.returncode is None:
            with suppress(psutil.Error):
                self._family.update(psutil.Process(popen.pid).children(recursive=True))
        self.stdin.close()
        await self._allow(_EXIT_ON_CLOSE_SECONDS)
        for end_group, end_stray in (
            (self._process.terminate, psutil.Process.terminate),
            (self._process.kill, psutil.Process.kill),
        ):
            end_group()
            for each in self._family:
                # Many programs take a second request as an order to drop everything.
                if not self._process.has_in_group(each.pid):
                    with suppress(psutil.Error):
                        end_stray(each)
            await self._allow(_EXIT_ON_SIGNAL_SECONDS)
        _watchdog.release(popen.pid)
        self.stdout.close()
        self.stderr.close()

    async def _allow(self, seconds: float) -> None:
        if self._is_gone:
            return
        with anyio.move_on_after(seconds):
            await self.wait()
            while self._find_family():
                while any(map(_is_alive, self._family)):
                    await anyio.sleep(_LOOK_AGAIN_SECONDS)
                await anyio.lowlevel.checkpoint()
            self._is_gone = True
            return
        self._find_family()

    def _find_family(self) -> bool:
        self._family = set(filter(_is_alive, {*self._family, *marks.bearers(self._mark)}))
        return bool(self._family)


@asynccontextmanager
async def spawn(program: Program) -> AsyncIterator[Child]:
    """Raises OSError if the child cannot start."""
    child = Child(program)
    try:
        yield child
    finally:
        with anyio.CancelScope(shield=True):
            await child.end()


def _is_alive(process: psutil.Process) -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _take(file: IO[bytes] | None, *, is_wide: bool) -> pipes.Stream:
    assert file is not None
    with file:
        return pipes.open_stream(os.dup(file.fileno()), is_wide=is_wide)
