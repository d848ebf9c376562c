"""Sends a job to a worker process."""

from collections.abc import Callable

from msgspec import DecodeError, msgpack

from mcp_gateway.engine.documents.jobs import (
    Job,
    Outcome,
    UnreadableFileError,
    UnsupportedFileError,
)
from mcp_gateway.system.workers import Workers

_WORKERS = Workers(f"{__package__}.worker")
# Room for images, and for what frames the text.
_SPARE_BYTES = 20_000_000


def run(job: Job, check: Callable[[], object]) -> Outcome:
    """Have a worker do a job, which `check` may end by raising. Raises UnreadableFileError."""
    limits = job.limits
    try:
        answer = _WORKERS.run(
            job.kind,
            msgpack.encode(job),
            seconds=job.seconds,
            memory_bytes=limits.convert_memory_bytes,
            answer_bytes=job.room + _SPARE_BYTES,
            check=check,
        )
        outcome = msgpack.decode(answer, type=Outcome)
    except TimeoutError:
        raise UnreadableFileError.too_slow(limits) from None
    except OverflowError:
        raise UnreadableFileError.over("extracted_bytes", limits, "it holds too much") from None
    except (MemoryError, ChildProcessError, DecodeError):
        what = "its reader crashed or ran out of memory"
        raise UnreadableFileError.over("convert_memory_bytes", limits, what) from None
    except OSError as error:
        raise UnreadableFileError(f"its reader could not be started ({error.strerror})") from None
    if outcome.problem:
        if outcome.is_unsupported:
            raise UnsupportedFileError(outcome.problem)
        raise UnreadableFileError(outcome.problem)
    return outcome
