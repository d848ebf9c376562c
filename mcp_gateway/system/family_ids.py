"""Gives each child a number that all its descendants inherit, by which they are found at its end.

A daemon leaves its process group and its parent, but keeps its environment, so the id is a
variable. Some clear that too, or write their title over it. So on Linux the id is also the limit on
file locks, which is inherited, which anyone can look up, and which Linux does not enforce.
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
# The digits with which every id of this gateway begins. Eight more follow, within 63 bits.
PREFIX = 10**10 + int.from_bytes(os.urandom(8)) % (8 * 10**10)

_RLIMIT_LOCKS = 10
_numbers = itertools.count(PREFIX * 10**8)
# While the limit is set, no other thread may start a process.
_starting = threading.Lock()
_is_in_the_limit = False

if sys.platform != "win32":
    import resource

    os.register_at_fork(
        before=_starting.acquire,
        after_in_parent=_starting.release,
        after_in_child=_starting.release,
    )


def new() -> int:
    """Return an id that no other child has."""
    return next(_numbers)


@contextmanager
def inherited(family_id: int | None) -> Iterator[dict[str, str]]:
    """Pass the id to the one process that is started in the block. Yields variables to give it."""
    with _starting:
        if family_id is None:
            yield {}
        else:
            with _as_limit(family_id):
                yield {VARIABLE: str(family_id)}


def find_members(family_id: int) -> Iterator[psutil.Process]:
    """Yield the running processes that have this id."""
    import psutil

    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if sys.platform == "linux" and _is_in_the_limit:
                is_member = resource.prlimit(pid, _RLIMIT_LOCKS)[0] == family_id
            else:
                is_member = psutil.Process(pid).environ().get(VARIABLE) == str(family_id)
            if is_member:
                yield psutil.Process(pid)


@contextmanager
def _as_limit(family_id: int) -> Iterator[None]:
    """Set our own limit meanwhile. Set on a running child, it would miss its first children."""
    if sys.platform == "linux":
        global _is_in_the_limit
        soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
        with suppress(ValueError, OSError):  # The system allows less, which leaves the variable.
            resource.setrlimit(_RLIMIT_LOCKS, (family_id, hard))
            _is_in_the_limit = True
        try:
            yield
        finally:
            if _is_in_the_limit:
                resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))
    else:
        yield
