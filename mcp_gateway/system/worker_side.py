"""Implements a worker's own end of what `workers` describes, and the frames that both ends use."""

import io
import math
import os
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

_LENGTH_BYTES = 8
_CHUNK_BYTES = 1 << 16
_INPUT, _OUTPUT, _ERRORS = 0, 1, 2
# The gateway's deadline comes first, so that it can say which limit was reached.
_OWN_DEADLINE_MARGIN_SECONDS = 5


def write_frame(descriptor: int, data: bytes) -> None:
    """Write the data's length, and then the data."""
    with os.fdopen(descriptor, "wb", closefd=False) as stream:
        stream.write(len(data).to_bytes(_LENGTH_BYTES))
        stream.write(data)


def read_frame(descriptor: int, max_bytes: int = sys.maxsize) -> bytes:
    """Read one frame and nothing beyond it. Raises EOFError, or OverflowError if it is too long."""
    length = int.from_bytes(_read(descriptor, _LENGTH_BYTES))
    if length > max_bytes:
        raise OverflowError
    return _read(descriptor, length)


def serve(prepare: Callable[[str], object], answer: Callable[[bytes], bytes]) -> None:
    """Answer jobs until the gateway is done. What `prepare` loads is kept for later jobs."""
    output = os.dup(_OUTPUT)
    os.dup2(_ERRORS, _OUTPUT)  # A parser may print.
    for topic in sys.argv[1:]:
        prepare(topic)
    with suppress(EOFError):
        while True:
            prepare(read_frame(_INPUT).decode())
            if sys.platform == "linux":
                _answer_in_a_fork(answer, output)
            else:
                write_frame(output, answer(read_frame(_INPUT)))
                return


def confine(seconds: float, memory_bytes: int) -> None:
    """Limit this process, which does one job, so that it ends even if the gateway is killed."""
    if sys.platform == "win32":  # Its job object ends with the gateway.
        return
    import resource

    signal.alarm(math.ceil(min(seconds, 1e6)) + _OWN_DEADLINE_MARGIN_SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the document.
    if sys.platform == "linux":  # Elsewhere it is not enforced, and the gateway watches instead.
        with suppress(ValueError):  # A lower limit is in force already.
            resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))


if sys.platform == "linux":

    def _answer_in_a_fork(answer: Callable[[bytes], bytes], output: int) -> None:
        """Do one job in a fork. Raises EOFError if that fails, or the gateway goes away."""
        # The answer waits here, so that the gateway gets it only once the fork has ended.
        result = os.memfd_create("answer")
        has_ended, is_running = os.pipe()
        if (fork := os.fork()) == 0:
            try:
                job = read_frame(_INPUT)
                # These pipes will carry other people's files.
                os.dup2(_ERRORS, _INPUT)
                os.close(output)
                with os.fdopen(result, "wb") as stream:
                    stream.write(answer(job))
                os._exit(0)
            finally:
                os._exit(1)
        os.close(is_running)
        watch = select.poll()
        watch.register(has_ended, select.POLLHUP)
        watch.register(output, select.POLLERR)
        if output in dict(watch.poll()):
            os.kill(fork, signal.SIGKILL)
        if os.waitpid(fork, 0)[1]:
            raise EOFError
        length, sent = os.fstat(result).st_size, 0
        os.write(output, length.to_bytes(_LENGTH_BYTES))
        while sent < length:
            sent += os.sendfile(output, result, sent, length - sent)
        os.close(result)
        os.close(has_ended)


def _read(descriptor: int, length: int) -> bytes:
    collected = io.BytesIO()  # It hands its bytes over without a copy.
    while missing := length - collected.tell():
        if not collected.write(os.read(descriptor, min(missing, _CHUNK_BYTES))):
            raise EOFError
    return collected.getvalue()
