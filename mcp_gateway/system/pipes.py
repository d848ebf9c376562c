"""Byte streams to an agent or a child."""

import asyncio
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import anyio

# Linux's ceiling for an unprivileged process. Its default of 64 KiB makes a large file take
# sixteen times as many turns.
_PIPE_BYTES = 1 << 20


class Source(Protocol):
    async def receive(self) -> bytes:
        """Some bytes, or none at the end."""


class Sink(Protocol):
    async def send(self, data: bytes | bytearray) -> None:
        """Raises OSError if the reader has gone. Cancelling it never tears a message."""


class Pipe:
    """One end of a POSIX pipe or socket.

    It watches its descriptor through asyncio itself. anyio registers and unregisters it for every
    read, which is a fifth of the time that a small call takes.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._readable: asyncio.Future[None] | None = None
        self._is_watched = False
        self._turn = anyio.Lock(fast_acquire=True)
        self._senders = 0
        self._unsent = memoryview(b"")
        self._is_closed = False
        os.set_blocking(descriptor, False)

    async def receive(self) -> bytes:
        while not self._is_closed:
            # Waiting first lets other tasks run, even if this peer never pauses.
            self._readable = self._loop.create_future()
            if not self._is_watched:
                self._is_watched = True
                self._loop.add_reader(self._descriptor, self._on_readable)
            await self._readable
            try:
                return b"" if self._is_closed else os.read(self._descriptor, _PIPE_BYTES)
            except BlockingIOError:
                continue
            except ConnectionError:
                break
        return b""

    async def send(self, data: bytes | bytearray) -> None:
        rest = memoryview(data)
        if not (self._senders or self._unsent or self._is_closed):
            self._unsent, rest = rest, memoryview(b"")
            if self._write_some():
                return
        self._senders += 1
        try:
            async with self._turn:
                await self._flush()  # What has been begun, perhaps by a sender now cancelled.
                self._unsent = rest
                await self._flush()
        finally:
            self._senders -= 1

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._on_readable()
            self._stop_watching()
            anyio.notify_closing(self._descriptor)
            os.close(self._descriptor)

    def _on_readable(self) -> None:
        if self._readable is None or self._readable.done():
            self._stop_watching()  # The reader is busy, and the loop would spin.
        else:
            self._readable.set_result(None)

    def _stop_watching(self) -> None:
        if self._is_watched:
            self._is_watched = False
            self._loop.remove_reader(self._descriptor)

    def _write_some(self) -> bool:
        """Whether that was all of it."""
        try:
            written = os.write(self._descriptor, self._unsent)
        except BlockingIOError:
            return False
        # Even an empty slice would keep the whole message in memory.
        self._unsent = self._unsent[written:] or memoryview(b"")
        return not self._unsent

    async def _flush(self) -> None:
        while self._unsent:
            if self._is_closed:
                raise BrokenPipeError
            if not self._write_some():
                with suppress(anyio.ClosedResourceError):
                    await anyio.wait_writable(self._descriptor)


class BlockingFile:
    """A terminal, a regular file or a Windows pipe, none of which the event loop can watch."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._turn = anyio.Lock()

    async def receive(self) -> bytes:
        return await _in_daemon_thread(self._descriptor)

    async def send(self, data: bytes | bytearray) -> None:
        async with self._turn:
            await anyio.to_thread.run_sync(self._write, data)

    def _write(self, data: bytes | bytearray) -> None:
        with open(self._descriptor, "wb", closefd=False) as file:
            file.write(data)


async def _in_daemon_thread(descriptor: int) -> bytes:
    # A worker of anyio's that is stuck in a read would keep the process from exiting.
    import threading

    done, token, chunks = anyio.Event(), anyio.lowlevel.current_token(), [b""]

    def read() -> None:
        with suppress(OSError):
            chunks.append(os.read(descriptor, _PIPE_BYTES))
        with suppress(RuntimeError):  # The loop has ended.
            anyio.from_thread.run_sync(done.set, token=token)

    threading.Thread(target=read, daemon=True).start()
    await done.wait()
    return chunks[-1]


def widen(descriptor: int) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # Not a pipe, or the user's allowance is used up.
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _open(descriptor: int) -> Pipe | BlockingFile:
    mode = os.fstat(descriptor).st_mode
    if sys.platform == "win32" or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return BlockingFile(descriptor)
    widen(descriptor)
    return Pipe(descriptor)


@contextmanager
def standard_streams() -> Iterator[tuple[Source, Sink]]:
    """Standard input and output. Meanwhile a stray `print` goes to standard error."""
    descriptors = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    streams = _open(descriptors[0]), _open(descriptors[1])
    try:
        yield streams
    finally:
        for descriptor, stream in zip(descriptors, streams, strict=True):
            if isinstance(stream, Pipe):  # A shell may share it, and expects it as it was.
                os.set_blocking(descriptor, True)
