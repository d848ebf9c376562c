"""Runs the event loop, catches the signals that stop it, and runs blocking calls beside it."""

import asyncio
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import anyio

from mcp_gateway.system import memory

T = TypeVar("T")

_MAX_OPEN_FILES = 10_240  # The most that macOS grants.
_SWITCH_SECONDS = 0.0005


def run(main: Callable[[], Awaitable[T]]) -> T:
    """Run `main` on the best event loop for this system, with memory tuned for messages."""
    # While a thread masks, the loop waits this long for the GIL after each system call.
    sys.setswitchinterval(_SWITCH_SECONDS)
    memory.tune_for_messages()
    if sys.platform == "win32":
        from mcp_gateway.system.windows_loop import new_loop

        return anyio.run(main, backend_options={"loop_factory": new_loop})
    return anyio.run(main, backend_options={"use_uvloop": True})


async def on_stop_signal(
    stop: Callable[[], object], hang_up: Callable[[], object] | None = None
) -> None:
    """Call `stop` at each request to end the process, until cancelled. SIGHUP is one by default."""
    if sys.platform == "win32":
        # Ctrl-C cancels the main task by itself, and a job object ends the children with us.
        await anyio.sleep_forever()
    else:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            async for number in signals:
                if number == signal.SIGHUP and hang_up is not None:
                    hang_up()
                else:
                    stop()


def allow_many_connections() -> None:
    """Raise the limit on open files, which starts as low as 256. A session needs up to five."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(_MAX_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def in_daemon_thread(job: Callable[[], T]) -> Callable[[], Awaitable[T]]:
    """Start `job`, which may raise only OSError, on a thread that, unlike anyio's, lets us exit.

    Returns a function that waits for its result. Any number of tasks may call that, and give up.
    """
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
    return lambda: asyncio.shield(future)
