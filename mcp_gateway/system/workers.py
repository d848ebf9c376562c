"""Runs untrusted input through Python, each job in a limited process of its own.

Starting Python and loading a parser take far longer than most jobs, so a worker is kept warm. On
Linux it forks for each job, and never touches a job's bytes itself. Elsewhere forking is unsafe or
absent: the worker does one job and ends, and the next is started ahead of need.

    to the worker:  a frame with the topic to prepare for, then a frame with the job
    from it:        a frame with the answer; or the end of the stream, if the job's process died

`worker_side` is the other end. The limits contain a parser that hangs, crashes or swells.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from mcp_gateway.system.processes import KILL, Process, Program
from mcp_gateway.system.worker_side import read_frame, write_frame

_WATCH_SECONDS = 0.05
_MAX_IDLE_SECONDS = 60
# What an interpreter may need in order to start. None of them holds a credential.
_INHERITED = ("SYSTEMROOT", "WINDIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")


class Workers:
    """The warm workers that run one module. Threads may share it."""

    def __init__(self, module: str, idle_seconds: float = _MAX_IDLE_SECONDS) -> None:
        self._module = module
        self._idle_seconds = idle_seconds
        self._reset()
        if sys.platform != "win32":  # A copy of this process must not talk on the same pipes.
            os.register_at_fork(after_in_child=self._reset)

    def run(
        self,
        topic: str,
        job: bytes,
        *,
        seconds: float,
        memory_bytes: int,
        answer_bytes: int,
        check: Callable[[], object],
    ) -> bytes:
        """Run a job, and return its answer once its process is gone.

        `check` is called now and then, and stops the job by raising. Raises TimeoutError,
        MemoryError, OverflowError if the answer is too long, ChildProcessError if the job's
        process dies, or OSError if none can start.
        """
        deadline = time.monotonic() + seconds
        worker = self._take() or _Worker(self._module)
        with ThreadPoolExecutor(1) as pipes:
            try:
                exchange = pipes.submit(worker.exchange, topic, job, answer_bytes)
                while not wait([exchange], _WATCH_SECONDS).done:
                    check()
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if sys.platform != "linux" and worker.resident_bytes() > memory_bytes:
                        raise MemoryError
                answer = exchange.result()
            except BaseException:
                worker.kill()
                pipes.shutdown()
                worker.end()
                raise
        if sys.platform == "linux":
            self._keep(worker)
        else:
            worker.end()
            with suppress(OSError):  # The next job will say why none can start.
                self._keep(_Worker(self._module, topic))
        return answer

    def _reset(self) -> None:
        self._lock = threading.Lock()
        # Each with the timer that ends it.
        self._idle: dict[_Worker, threading.Timer] = {}

    def _take(self) -> "_Worker | None":
        """Take the idle worker that was used last, so that the others get to end."""
        with self._lock:
            while self._idle:
                worker, timer = self._idle.popitem()
                timer.cancel()
                if worker.is_alive():
                    return worker
                worker.end()
        return None

    def _keep(self, worker: "_Worker") -> None:
        timer = threading.Timer(self._idle_seconds, self._end_idle, [worker])
        timer.daemon = True
        with self._lock:
            self._idle[worker] = timer
            timer.start()

    def _end_idle(self, worker: "_Worker") -> None:
        with self._lock:
            if self._idle.pop(worker, None):
                worker.end()


class _Worker:
    """One process, which ends by itself when its pipes close. It prepares for `topics` at once."""

    def __init__(self, module: str, *topics: str) -> None:
        from mcp_gateway.system import isolation

        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
        # If numpy is installed it gets imported, and reserves memory for each of its threads.
        environment["OPENBLAS_NUM_THREADS"] = "1"
        program = Program([sys.executable, "-P", "-m", module, *topics], environment)
        with isolation.sandboxed_if_possible(program) as confined:
            # Parsers quote the file in their warnings, so those are not kept.
            self._process = Process(confined, keeps_stderr=False)

    def exchange(self, topic: str, job: bytes, answer_bytes: int) -> bytes:
        """Send a job, and block until its answer. Raises ChildProcessError if the worker dies."""
        popen = self._process.popen
        assert popen.stdin is not None and popen.stdout is not None
        try:
            write_frame(popen.stdin.fileno(), topic.encode())
            write_frame(popen.stdin.fileno(), job)
            return read_frame(popen.stdout.fileno(), answer_bytes)
        except (OSError, EOFError):
            raise ChildProcessError from None

    def is_alive(self) -> bool:
        return self._process.popen.poll() is None

    def kill(self) -> None:
        if self._process.popen.returncode is None:  # Or its id may be another's by now.
            self._process.group.send_signal(KILL)

    def end(self) -> None:
        with self._process.popen:
            self.kill()

    def resident_bytes(self) -> int:
        """Measure the memory of the worker and its children."""
        import psutil

        try:
            # In a Windows virtual environment the interpreter is a child of the process started.
            process = psutil.Process(self._process.popen.pid)
            return sum(each.memory_info().rss for each in (process, *process.children()))
        except psutil.Error:
            return 0
