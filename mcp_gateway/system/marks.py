"""A number that a child hands down to all that it starts, by which they are found at its end.

A daemon leaves its process group and its parent, but keeps its environment, so the mark is a
variable. Some clear that too, or write their title over it. So on Linux the mark is also the limit
on file locks, which is inherited, which anyone can look up, and which Linux does not enforce.
"""

from __future__ import annotations

import itertools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

VARIABLE = "MCP_GATEWAY_CHILD"
# The digits with which every mark of this gateway begins. Eight more follow, within 63 bits.
PREFIX = 10**10 + int.from_bytes(os.urandom(8)) % (8 * 10**10)

_RLIMIT_LOCKS = 10
_numbers = itertools.count(PREFIX * 10**8)
# While the limit is set, no other thread may start a process.
_starting = threading.Lock()
_is_in_the_limit = False

if sys.platform != "win32":
    os.register_at_fork(
        before=_starting.acquire,
        after_in_parent=_starting.release,
        after_in_child=_starting.release,
    )


def new() -> int:
    return next(_numbers)


@contextmanager
def passed_on(mark: int | None) -> Iterator[dict[str, str]]:
    """Start one process inside this, and add what it yields to its environment."""
    with _starting:
        if mark is None:
            yield {}
        else:
            with _as_limit(mark):
                yield {VARIABLE: str(mark)}


def bearers(mark: int) -> Iterator[psutil.Process]:
    import psutil

    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if _mark_of(pid) == str(mark):
                yield psutil.Process(pid)


def _mark_of(pid: int) -> str | None:
    import psutil

    if sys.platform == "linux" and _is_in_the_limit:
        import resource

        return str(resource.prlimit(pid, _RLIMIT_LOCKS)[0])
    return psutil.Process(pid).environ().get(VARIABLE)


@contextmanager
def _as_limit(mark: int) -> Iterator[None]:
    """Set on the child once it runs, the limit would miss what a launcher has started by then."""
    if sys.platform == "linux":
        import resource

        global _is_in_the_limit
        usual, most = resource.getrlimit(_RLIMIT_LOCKS)
        with suppress(ValueError, OSError):  # The system allows less, which leaves the variable.
            resource.setrlimit(_RLIMIT_LOCKS, (mark, most))
            _is_in_the_limit = True
        try:
            yield
        finally:
            if _is_in_the_limit:
                resource.setrlimit(_RLIMIT_LOCKS, (usual, most))
    else:
        yield
