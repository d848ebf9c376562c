"""Windows's event loop, mended to go on listening.

asyncio closes a listener for good when one accept fails, which a client causes by resetting its
connection before it is accepted.
"""

import asyncio
import socket
import sys
from typing import Any

assert sys.platform == "win32"

_PAUSE_SECONDS = 0.1


class _Proactor(asyncio.IocpProactor):
    """Accepts the next client in place of one that has failed."""

    def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
        return asyncio.ensure_future(self._accept_next(listener), loop=self._loop)  # type: ignore[attr-defined]

    async def _accept_next(self, listener: socket.socket) -> Any:
        while True:
            try:
                return await super().accept(listener)
            except OSError as error:
                if listener.fileno() == -1:
                    raise
                if not _is_clients_doing(error):  # Sockets may have run out.
                    await asyncio.sleep(_PAUSE_SECONDS)


def new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.ProactorEventLoop(_Proactor())
    loop.set_exception_handler(_report)
    return loop


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # A helper task of asyncio's fails with each such accept, and nobody awaits it.
    if not _is_clients_doing(context.get("exception")):
        loop.default_exception_handler(context)


def _is_clients_doing(error: object) -> bool:
    name_deleted = 64  # What a reset is called before the connection is accepted.
    return isinstance(error, ConnectionError) or getattr(error, "winerror", None) == name_deleted
