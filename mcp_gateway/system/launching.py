"""Starts a server's process, which needs no event loop and so can precede one."""

from contextlib import suppress

from mcp_gateway.system import family_ids
from mcp_gateway.system.processes import Process, Program
from mcp_gateway.system.watchdog import Watchdog

# Together less than the 2 s that SDK clients allow between their SIGTERM and their SIGKILL.
EXIT_ON_CLOSE_SECONDS = 1.0
EXIT_ON_SIGNAL_SECONDS = 0.5

watchdog = Watchdog(EXIT_ON_CLOSE_SECONDS, EXIT_ON_SIGNAL_SECONDS)


class Launch:
    """A process that the watchdog knows, with the id of all that it starts. Raises OSError."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.family_id = family_ids.new()
        self.process = Process(program, keeps_stderr=True, family_id=self.family_id)
        watchdog.watch(self.process.popen.pid)


# Those that `launch_early` started, until they are asked for.
unclaimed: list[Launch] = []


def launch_early(program: Program) -> None:
    """Start a program for `launch` to return later. If that fails, `launch` will say why."""
    with suppress(OSError, ValueError):
        unclaimed.append(Launch(program))


def launch(program: Program) -> Launch:
    """Start a program, unless it was started early. Raises OSError."""
    for each in unclaimed:
        if each.program == program:
            unclaimed.remove(each)
            return each
    return Launch(program)
