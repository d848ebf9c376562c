"""Says how long to wait before trying again."""

import anyio

# What lasted this long was healthy, so it is tried again at once.
_HEALTHY_SECONDS = 10
_MIN_SECONDS = 0.25
_MAX_SECONDS = 30


class BackOff:
    """Pauses between attempts: none at first, then longer and longer, up to half a minute."""

    def __init__(self) -> None:
        self._pause = 0.0

    def reset(self) -> None:
        self._pause = 0.0

    def next_pause(self, lasted_seconds: float = 0) -> float:
        """Return the pause after an attempt that lasted so long, and double the next one."""
        if lasted_seconds > _HEALTHY_SECONDS:
            self.reset()
        pause = self._pause
        self._pause = min(max(pause * 2, _MIN_SECONDS), _MAX_SECONDS)
        return pause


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
