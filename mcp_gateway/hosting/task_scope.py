"""Groups tasks so that they can be ended before their connection is."""

from collections.abc import Awaitable, Callable

import anyio

from mcp_gateway.core.background import Arguments, Background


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
