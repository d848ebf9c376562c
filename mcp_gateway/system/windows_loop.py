"""Makes an event loop for Windows that goes on listening after a failed accept.

asyncio closes a listener for good when one accept fails, which a client causes by resetting its
connection before it is accepted.
"""

import asyncio
import socket
import sys
from typing import Any

assert sys.platform == "win32"

# Failures with no end are not the clients' doing: sockets may have run out.
_FAILURES_BEFORE_A_PAUSE = 100
_PAUSE_SECONDS = 0.1


class _Proactor(asyncio.IocpProactor):
    """Accepts the next client in place of one that has failed."""

    _loop: asyncio.AbstractEventLoop

    def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
        return self._loop.create_task(self._accept_next(listener))

    async def _accept_next(self, listener: socket.socket) -> Any:
        while True:
            for _ in range(_FAILURES_BEFORE_A_PAUSE):
                try:
                    return await super().accept(listener)
                except OSError:
                    if listener.fileno() == -1:
                        raise
            await asyncio.sleep(_PAUSE_SECONDS)


def new_loop() -> asyncio.AbstractEventLoop:
    """Make a proactor loop whose listeners survive a client's reset."""
    loop = asyncio.ProactorEventLoop(_Proactor())
    loop.set_exception_handler(_report)
    return loop


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # A helper task of asyncio's fails with each such accept, and nobody awaits it.
    if "accept_coro" not in repr(context.get("future")):
        loop.default_exception_handler(context)
