"""A server's process, as the event loop sees it, and its end with everything that it started."""

from __future__ import annotations

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, TYPE_CHECKING

import anyio

from mcp_gateway.system import pipes
from mcp_gateway.system.processes import MARK, Process, Program
from mcp_gateway.system.threads import in_daemon_thread

if TYPE_CHECKING:
    import psutil

# Together less than the 2 s that SDK clients allow between their SIGTERM and their SIGKILL.
_EXIT_ON_CLOSE_SECONDS = 1.0
_EXIT_ON_SIGNAL_SECONDS = 0.5


class Child:
    """A process whose streams and exit can be awaited."""

    def __init__(self, process: Process) -> None:
        self._process = process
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
        """Close its input, then ask it to end, then kill it."""
        import psutil

        strays = self._descendants()
        self.stdin.close()
        await self._allow(_EXIT_ON_CLOSE_SECONDS)
        for end_group, end_stray in (
            (self._process.terminate, psutil.Process.terminate),
            (self._process.kill, psutil.Process.kill),
        ):
            end_group()
            for stray in strays:
                with suppress(psutil.Error):
                    end_stray(stray)
            await self._allow(_EXIT_ON_SIGNAL_SECONDS)
        self.stdout.close()
        self.stderr.close()

    async def _allow(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self.wait()

    def _descendants(self) -> list[psutil.Process]:
        """The group holds the orphans, but not those that have left it."""
        import psutil

        popen, mark = self._process.popen, self._process.mark
        with suppress(psutil.Error):
            if popen.returncode is None:
                return psutil.Process(popen.pid).children(recursive=True)
            # The family tree fell apart with its root.
            everyone = psutil.process_iter(["environ"])
            return [each for each in everyone if (each.info["environ"] or {}).get(MARK) == mark]
        return []


@asynccontextmanager
async def spawn(program: Program) -> AsyncIterator[Child]:
    """Raises OSError if the child cannot start."""
    child = Child(Process(program, keeps_stderr=True))
    try:
        yield child
    finally:
        with anyio.CancelScope(shield=True):
            await child.end()


def _take(file: IO[bytes] | None, *, is_wide: bool) -> pipes.Stream:
    assert file is not None
    with file:
        return pipes.open_stream(os.dup(file.fileno()), is_wide=is_wide)
