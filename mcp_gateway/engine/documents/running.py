"""Sends a job to a worker process, and keeps the gateway's own work to a time limit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import DecodeError, msgpack

from mcp_gateway.engine.documents.jobs import (
    Job,
    Outcome,
    RejectedFileError,
    UnreadableFileError,
    UnsupportedFileError,
)
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.tables.jobs import Answer, Load, Query, Request
from mcp_gateway.system.workers import Workers

# Called now and then. It ends the work by raising.
Check = Callable[[], object]

_READERS = Workers(f"{__package__}.worker")
_TABLES = Workers(f"{__package__}.tables.worker")
# Room for images, and for what frames the text.
_SPARE_BYTES = 20_000_000


def run(job: Job, check: Check) -> Outcome:
    """Have a reader do a job. Raises UnreadableFileError."""
    crashed = "its reader crashed or ran out of memory"
    with _explaining_failures(job.limits, "reader", "reading it takes too long", crashed):
        answer = _READERS.run(
            job.kind,
            msgpack.encode(job),
            seconds=job.seconds,
            memory_bytes=job.limits.convert_memory_bytes,
            answer_bytes=job.room + _SPARE_BYTES,
            check=check,
        )
        outcome = msgpack.decode(answer, type=Outcome)
    if outcome.problem:
        if outcome.is_unsupported:
            raise UnsupportedFileError(outcome.problem)
        raise RejectedFileError(outcome.problem)
    return outcome


def run_on_tables(job: Load | Query, limits: ConversionLimits, check: Check) -> Answer:
    """Have the worker for tables do a job. Raises UnreadableFileError."""
    seconds, memory = limits.convert_seconds, limits.convert_memory_bytes
    request = msgpack.encode(Request(job, seconds, memory))
    with _explaining_failures(limits, "worker", "it takes too long", "it needs too much memory"):
        answer = _TABLES.run(
            "",
            request,
            seconds=seconds,
            memory_bytes=memory,
            answer_bytes=4 * len(request) + limits.extracted_bytes,
            check=check,
        )
        return msgpack.decode(answer, type=Answer)


def with_deadline(check: Check, seconds: float, error: Callable[[], Exception]) -> Check:
    """Make a check that also raises `error()` once `seconds` have passed."""
    deadline = time.monotonic() + seconds

    def check_in_time() -> None:
        check()
        if time.monotonic() > deadline:
            raise error()

    return check_in_time


@contextmanager
def _explaining_failures(
    limits: ConversionLimits, process: str, too_slow: str, crashed: str
) -> Iterator[None]:
    """Turn a worker's failure into an UnreadableFileError that names the setting."""
    try:
        yield
    except TimeoutError:
        raise UnreadableFileError.over("convert_seconds", limits, too_slow) from None
    except OverflowError:
        raise UnreadableFileError.over("extracted_bytes", limits, "it holds too much") from None
    except (MemoryError, ChildProcessError, DecodeError):
        raise UnreadableFileError.over("convert_memory_bytes", limits, crashed) from None
    except OSError as error:
        message = f"its {process} could not be started ({error.strerror})"
        raise UnreadableFileError(message) from None
