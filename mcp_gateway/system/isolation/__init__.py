"""Starting a program so that it sees only what it is given, and has no network.

`view` works out which files that is, the same on every system. `bubblewrap` enforces it on Linux
and `seatbelt` on macOS. A sandbox may have one door: a port inside whose connections the gateway
accepts. What goes through it is `links.sandbox`'s business.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mcp_gateway.system import failures
from mcp_gateway.system.isolation.base import Sandbox
from mcp_gateway.system.isolation.python_files import python_files
from mcp_gateway.system.isolation.view import Access, IsolationError
from mcp_gateway.system.processes import Process, Program

_TRIAL_SECONDS = 10

# Only success is remembered, so that installing bubblewrap needs no restart.
_has_worked = False


def new_sandbox(access: Access) -> Sandbox:
    """Raises IsolationError. If its program dies before its door opens, `problem` may know why."""
    if sys.platform == "linux":
        from mcp_gateway.system.isolation.bubblewrap import Bubblewrap

        return Bubblewrap(access)
    if sys.platform == "darwin":
        from mcp_gateway.system.isolation.seatbelt import Seatbelt

        return Seatbelt(access)
    raise IsolationError("a sandbox needs Linux or macOS. On Windows, run the gateway in WSL 2")


def problem() -> str | None:
    """Why this system has no sandbox, and how to get one."""
    global _has_worked
    if not _has_worked:
        try:
            _try_one()
        except OSError as error:
            return failures.describe(error)
        _has_worked = True
    return None


@contextmanager
def where_available(program: Program) -> Iterator[Program]:
    """A Python worker with no network and no home, or as it is on a system with no sandbox.

    Start it inside the block. It needs nothing more from the gateway afterwards.
    """
    if problem():
        yield program
    else:
        with new_sandbox(Access(read=tuple(python_files(program.env)))) as sandbox:
            yield sandbox.wrap(program)


def _try_one() -> None:
    """A system can have the program and still forbid what it does, so only a real one tells."""
    with new_sandbox(Access()) as sandbox:
        trial = Process(sandbox.wrap(Program(sandbox.trial, {})), keeps_stderr=True)
        with trial.popen as popen:
            try:
                complaint = popen.communicate(timeout=_TRIAL_SECONDS)[1].decode(errors="replace")
            except subprocess.TimeoutExpired:
                trial.kill()
                complaint = "it hangs"
    if popen.returncode:
        cause = " ".join(complaint.split()) or f"status {popen.returncode}"
        raise IsolationError(f"a sandbox cannot be made here ({cause}). {sandbox.mend(cause)}")
