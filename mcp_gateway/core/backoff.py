"""Says how long to wait before trying again."""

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
