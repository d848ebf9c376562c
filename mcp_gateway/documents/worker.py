"""The worker process: one job on standard input, its outcome on standard output."""

import sys
from importlib import import_module
from typing import Protocol

from msgspec import msgpack

from mcp_gateway.documents.jobs import Extract, Image, Job, Outcome, Unreadable, View
from mcp_gateway.system.workers import confine


class Reader(Protocol):
    def read(self, job: Job) -> Extract: ...

    def draw(self, job: Job, view: View) -> Image: ...


def main() -> None:
    job = msgpack.decode(sys.stdin.buffer.read(), type=Job)
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    # Each reader's libraries take longer to load than most files do to read.
    reader: Reader = import_module(f"{__package__}.readers.{job.kind}")
    confine(job.limits.convert_seconds, job.limits.convert_memory_bytes)
    try:
        if job.views:
            answer = msgpack.encode(Outcome(images=[_draw(reader, job, v) for v in job.views]))
        else:
            answer = msgpack.encode(Outcome(reader.read(job)))
        if len(answer) > job.limits.unpacked_bytes:
            raise Unreadable.over("unpacked_bytes", job.limits, "it holds too much text")
    except Exception as error:
        answer = msgpack.encode(Outcome(problem=_reason(error, job)))
    output.write(answer)
    output.flush()


def _draw(reader: Reader, job: Job, view: View) -> Image | str:
    try:
        return reader.draw(job, view)
    except Exception as error:
        return _reason(error, job)


def _reason(error: Exception, job: Job) -> str:
    if isinstance(error, MemoryError):
        error = Unreadable.over("convert_memory_bytes", job.limits, "it needs too much memory")
    if isinstance(error, Unreadable):
        return str(error)
    # Only the type: a parser's message may quote the file.
    return f"it is damaged, or is not what its type says ({type(error).__name__})"


if __name__ == "__main__":
    main()
