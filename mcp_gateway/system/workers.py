"""Running a short-lived Python process on untrusted input, within limits.

The limits contain a parser that hangs, crashes or swells. They are not a sandbox.
"""

import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from mcp_gateway.system.processes import Process, Program

_WATCH_SECONDS = 0.05
# The parent's deadline comes first, so that it can say which limit was reached.
_OWN_DEADLINE_MARGIN_SECONDS = 5
# What an interpreter may need in order to start. None of them holds a credential.
_INHERITED = ("SYSTEMROOT", "WINDIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")


def run_worker(
    module: str, job: bytes, seconds: float, memory_bytes: int, check: Callable[[], object]
) -> bytes:
    """What `python -m module` prints when given `job`. The process is gone when this returns.

    `check` is called now and then, and stops the worker by raising. Raises TimeoutError,
    MemoryError, ChildProcessError if the worker fails, or OSError if it cannot start.
    """
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
    # If numpy is installed it gets imported, and reserves memory for each of its threads.
    environment["OPENBLAS_NUM_THREADS"] = "1"
    deadline = time.monotonic() + seconds
    # Parsers quote the file in their warnings, so those are not kept.
    worker = Process(Program([sys.executable, "-P", "-m", module], environment), keeps_stderr=False)
    with worker.popen as process, ThreadPoolExecutor(1) as pipes:
        try:
            output = pipes.submit(process.communicate, job)
            while not wait([output], _WATCH_SECONDS).done:
                check()
                if time.monotonic() > deadline:
                    raise TimeoutError
                if sys.platform != "linux" and _resident_bytes(process.pid) > memory_bytes:
                    raise MemoryError
        finally:
            worker.kill()
    if process.returncode:
        raise ChildProcessError
    return output.result()[0]


def confine(seconds: float, memory_bytes: int) -> None:
    """Limit this process, a worker, so that it ends even if its parent is killed."""
    faulthandler.dump_traceback_later(seconds + _OWN_DEADLINE_MARGIN_SECONDS, exit=True)
    if sys.platform == "win32":
        return
    import resource

    threading.Thread(target=_exit_when_orphaned, args=[os.getppid()], daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the document.
    if sys.platform == "linux":  # Elsewhere it is not enforced, and the parent watches instead.
        with suppress(ValueError):  # A lower limit is in force already.
            resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _resident_bytes(pid: int) -> int:
    import psutil

    try:
        # In a Windows virtual environment the interpreter is a child of the process started.
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children()))
    except psutil.Error:
        return 0
