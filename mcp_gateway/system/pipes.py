"""Reads and writes the byte streams to an agent or a child.

A message that has been begun is written to its end, even if its sender is cancelled. At most one
is held unwritten, so a peer that does not read holds up its senders and not the gateway's memory.
"""

import asyncio
import os
import stat
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Protocol, TypeVar

import anyio

from mcp_gateway.system.loop import in_daemon_thread

T = TypeVar("T")
# Whole, or in pieces, none of them empty, that are made as the reader takes them.
Message = bytes | bytearray | Iterator[bytes]

# Linux's ceiling for an unprivileged process. Its default of 64 KiB makes a large file take
# sixteen times as many turns.
_PIPE_BYTES = 1 << 20
_NOTHING = memoryview(b"")


class Stream(Protocol):
    """One end of a pipe, or whatever stands in for one. It is used in one direction."""

    async def receive(self) -> bytes:
        """Read some bytes, or b"" at the end."""

    async def read_until(self, take: Callable[[bytes], T | None]) -> T | None:
        """Give `take` each chunk until it returns something, or has had the last, empty one."""

    def send_at_once(self, data: Message) -> bool:
        """Begin to write, unless that would mean waiting. Raises OSError as `send` does."""

    async def send(self, data: Message) -> None:
        """Write all of a message. Raises OSError if the reader has gone."""

    def close(self) -> None: ...


class Pipe:
    """One end of a POSIX pipe or socket.

    It watches its descriptor through asyncio itself, and hands each chunk over in the loop's
    callback. anyio would register it for every read, and wake a task for every chunk.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._read_outcome: asyncio.Future[Any] | None = None
        self._unsent = _NOTHING
        self._later_pieces: Iterator[bytes] = iter(())
        self._written = anyio.Event()
        self._lock = anyio.Lock(fast_acquire=True)
        self._waiting_senders = 0
        self._is_broken = False
        self._is_closed = False
        if sys.platform != "win32":
            os.set_blocking(descriptor, False)

    async def receive(self) -> bytes:
        return await self.read_until(bytes) or b""

    async def read_until(self, take: Callable[[bytes], T | None]) -> T | None:
        if self._is_closed:
            return None
        outcome: asyncio.Future[T | None] = self._loop.create_future()
        self._read_outcome = outcome
        self._loop.add_reader(self._descriptor, self._on_readable, take, outcome)
        try:
            return await outcome
        finally:
            self._stop_reading()

    def send_at_once(self, data: Message) -> bool:
        if self._unsent or self._waiting_senders:
            return False
        self._begin(data)
        return True

    async def send(self, data: Message) -> None:
        if not self.send_at_once(data):
            await self._begin_in_turn(data)
        if self._unsent:
            await self._drain()

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = self._is_broken = True
        self._stop_reading()
        self._stop_writing()
        os.close(self._descriptor)

    def _on_readable(
        self, take: Callable[[bytes], T | None], outcome: asyncio.Future[T | None]
    ) -> None:
        if outcome.done():
            return
        try:
            chunk = os.read(self._descriptor, _PIPE_BYTES)
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        try:
            left = take(chunk)
        except Exception as error:
            outcome.set_exception(error)
            return
        if (left is not None or not chunk) and not outcome.done():
            outcome.set_result(left)

    def _stop_reading(self) -> None:
        outcome, self._read_outcome = self._read_outcome, None
        if outcome is not None:
            self._loop.remove_reader(self._descriptor)
            if not outcome.done():
                outcome.set_result(None)

    async def _begin_in_turn(self, data: Message) -> None:
        self._waiting_senders += 1
        try:
            async with self._lock:
                await self._drain()
                self._begin(data)
        finally:
            self._waiting_senders -= 1

    def _begin(self, data: Message) -> None:
        """Write what the pipe takes now, and leave the rest to `_on_writable`."""
        if self._is_broken:
            raise BrokenPipeError
        if isinstance(data, (bytes, bytearray)):
            written = self._write(data)
            if written == len(data):
                return
            self._unsent = memoryview(data)[written:]
        else:
            self._unsent, self._later_pieces = memoryview(next(data)), data
        self._written = anyio.Event()
        self._loop.add_writer(self._descriptor, self._on_writable)

    def _write(self, data: bytes | bytearray | memoryview) -> int:
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:
            return 0

    def _on_writable(self) -> None:
        try:
            rest = self._unsent[self._write(self._unsent) :]
            rest = rest or memoryview(next(self._later_pieces, b""))
        except OSError:
            self._is_broken, rest = True, _NOTHING
        if rest:
            self._unsent = rest
        else:
            self._stop_writing()

    def _stop_writing(self) -> None:
        if self._unsent:
            self._unsent = _NOTHING  # Even an empty slice would keep the message in memory.
            self._later_pieces = iter(())
            self._loop.remove_writer(self._descriptor)
            self._written.set()

    async def _drain(self) -> None:
        if self._unsent:
            await self._written.wait()
        if self._is_broken:
            raise BrokenPipeError


class BlockingFile:
    """A terminal, a regular file or a Windows pipe, none of which the event loop can watch."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = anyio.Lock()
        self._wait_for_write: Callable[[], Awaitable[None]] | None = None
        self._is_closed = False

    async def receive(self) -> bytes:
        if self._is_closed:
            return b""
        wait_for_read = in_daemon_thread(partial(os.read, self._descriptor, _PIPE_BYTES))
        try:
            return await wait_for_read()
        except OSError:
            return b""

    async def read_until(self, take: Callable[[bytes], T | None]) -> T | None:
        while True:
            chunk = await self.receive()
            left = take(chunk)
            if left is not None or not chunk:
                return left

    def send_at_once(self, data: Message) -> bool:
        return False

    async def send(self, data: Message) -> None:
        async with self._lock:
            if self._wait_for_write is not None:
                await self._wait_for_write()  # Its sender may have been cancelled.
            if self._is_closed:
                raise BrokenPipeError
            self._wait_for_write = in_daemon_thread(partial(self._write, data))
            await self._wait_for_write()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            # Closing waits for a read or write that is under way.
            in_daemon_thread(partial(os.close, self._descriptor))

    def _write(self, data: Message) -> None:
        with open(self._descriptor, "wb", closefd=False) as file:
            file.writelines([data] if isinstance(data, (bytes, bytearray)) else data)


def open_stream(descriptor: int, *, is_wide: bool = True) -> Stream:
    """Wrap a descriptor. With `is_wide`, enlarge a pipe's buffer for large messages."""
    mode = os.fstat(descriptor).st_mode
    if sys.platform == "win32" or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return BlockingFile(descriptor)
    if sys.platform == "linux" and is_wide:
        import fcntl

        with suppress(OSError):  # Not a pipe, or the user's allowance is used up.
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return Pipe(descriptor)


@contextmanager
def standard_streams() -> Iterator[tuple[Stream, Stream]]:
    """Take over standard input and output. Meanwhile a stray `print` goes to standard error."""
    descriptors = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    streams = open_stream(descriptors[0]), open_stream(descriptors[1])
    try:
        yield streams
    finally:
        for descriptor, stream in zip(descriptors, streams, strict=True):
            if sys.platform != "win32" and isinstance(stream, Pipe):
                os.set_blocking(descriptor, True)  # A shell may share it, and expects it as it was.
                stream.close()
