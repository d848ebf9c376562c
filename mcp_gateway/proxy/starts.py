"""Backs off from a child that dies in its handshake, however many connections ask for it."""

import anyio

from mcp_gateway.core.backoff import BackOff


class FailedStarts:
    """One server's back-off. It is shared because each new connection has a new supervisor."""

    def __init__(self) -> None:
        self._back_off = BackOff()
        self._failed_at = 0.0
        self.not_before = 0.0
        self.cause = ""

    def add(self, began: float, cause: str) -> None:
        """Record that the start which began at that time has failed, and put off the next."""
        if began < self._failed_at:
            return  # Starts that failed side by side count as one.
        self._failed_at = anyio.current_time()
        self.not_before = self._failed_at + self._back_off.next_pause()
        self.cause = cause

    def clear(self) -> None:
        """Allow the next start at once."""
        self._back_off.reset()
        self.not_before = 0.0
