"""Starts a program so that it sees only what it is given, and has no network.

`view` works out which files that is, the same on every system. `bubblewrap` enforces it on Linux
and `seatbelt` on macOS. A sandbox may have one port inside whose connections the gateway accepts.
`mcp_gateway.sandbox` serves its proxy there.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from mcp_gateway.system.isolation.base import Sandbox
from mcp_gateway.system.isolation.program_files import python_files
from mcp_gateway.system.isolation.view import Access, IsolationError
from mcp_gateway.system.processes import KILL, Process, Program
from mcp_gateway.system.wording import describe_error

_MAX_TRIAL_SECONDS = 10


def new_sandbox(access: Access) -> Sandbox:
    """Make this system's kind of sandbox. Raises IsolationError if it has none."""
    if sys.platform == "linux":
        from mcp_gateway.system.isolation.bubblewrap import Bubblewrap

        return Bubblewrap(access)
    if sys.platform == "darwin":
        from mcp_gateway.system.isolation.seatbelt import Seatbelt

        return Seatbelt(access)
    raise IsolationError("a sandbox needs Linux or macOS. On Windows, run the gateway in WSL 2")


def find_problem() -> str | None:
    """Say why this system has no sandbox and how to get one, or return None if it has."""
    try:
        _run_trial()
    except OSError as error:
        return describe_error(error)
    return None


@contextmanager
def sandboxed_if_possible(program: Program) -> Iterator[Program]:
    """Take the network and the home folder from a Python worker, if this system has a sandbox.

    Start it inside the block. It needs nothing more from the gateway afterwards.
    """
    if find_problem():
        yield program
    else:
        with new_sandbox(Access(read=tuple(python_files(program.env)))) as sandbox:
            yield sandbox.wrap(program)


@cache  # Only success is remembered, so that installing bubblewrap needs no restart.
def _run_trial() -> None:
    """Start a real sandbox, since a system can have the program and still forbid what it does."""
    with new_sandbox(Access()) as sandbox:
        trial = Process(sandbox.wrap(Program(sandbox.trial, {})), keeps_stderr=True)
        with trial.popen as popen:
            try:
                stderr = popen.communicate(timeout=_MAX_TRIAL_SECONDS)[1].decode(errors="replace")
            except subprocess.TimeoutExpired:
                trial.group.send_signal(KILL)
                stderr = "it hangs"
    if popen.returncode:
        cause = " ".join(stderr.split()) or f"status {popen.returncode}"
        raise IsolationError(f"a sandbox cannot be made here ({cause}). {sandbox.hint(cause)}")
