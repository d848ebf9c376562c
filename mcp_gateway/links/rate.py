"""How fast a server may send what nobody asked for."""

import time


class Rate:
    """Allows a burst of one second's worth."""

    __slots__ = ("_allowance", "_checked_at", "_per_second")

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._allowance = float(per_second)
        self._checked_at = 0.0

    def allows_one(self) -> bool:
        now = time.monotonic()
        earned, self._checked_at = (now - self._checked_at) * self._per_second, now
        self._allowance = min(self._allowance + earned, self._per_second)
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True
