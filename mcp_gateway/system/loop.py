"""Running the event loop, and learning that it is time to stop."""

import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

T = TypeVar("T")


def run(main: Callable[[], Awaitable[T]]) -> T:
    return anyio.run(main, backend_options={"use_uvloop": sys.platform != "win32"})


async def on_stop_signal(stop: Callable[[], object]) -> None:
    """Call `stop` at each request to end the process, until cancelled."""
    if sys.platform == "win32":
        # Ctrl-C cancels the main task by itself, and a job object ends the children with us.
        await anyio.sleep_forever()
    else:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            async for _ in signals:
                stop()
