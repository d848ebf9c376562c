"""Runs a server as a child process, with one message to a line."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from itertools import chain
from typing import NoReturn

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.codec import encode_framed
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.framing import Bounds, Frame, LineFramer
from mcp_gateway.core.messages import Json
from mcp_gateway.links.inbox import Inbox, OnLost, Reply
from mcp_gateway.links.programs import launch_problem, program_of
from mcp_gateway.links.stderr import Diagnostics
from mcp_gateway.system import children, processes
from mcp_gateway.system.pipes import Stream
from mcp_gateway.system.wording import describe_error

# After the first sign of a child's end, how long the others may take: its exit status, its last
# answers and its last words. A grandchild can hold a pipe open for ever.
_LAST_OUTPUT_SECONDS = 0.5

Spawn = Callable[[processes.Program], AbstractAsyncContextManager[children.Child]]


def choose_spawn(server: Server, settings: Settings) -> Spawn:
    """Return the function that starts this server, inside its sandbox if it has one."""
    if server.sandbox is None:
        return children.spawn
    from mcp_gateway.sandbox import spawning

    return partial(spawning.spawn, server, settings)


class StdioTransport:
    """Starts the child, moves its messages, and finds out how it ended."""

    relates_questions = False

    def __init__(
        self, server: Server, diagnostics: Diagnostics, bounds: Bounds, spawn: Spawn
    ) -> None:
        self._spawn = spawn
        self._server = server
        self._diagnostics = diagnostics
        self._bounds = bounds
        self._child: children.Child | None = None
        self._is_ending = anyio.Event()

    async def run(self, inbox: Inbox, on_open: Callable[[], None], on_lost: OnLost) -> NoReturn:
        server = self._server
        if problem := launch_problem(server):
            raise UnavailableError(f"Server {server.name} cannot start: {problem}")
        try:
            async with self._spawn(program_of(server)) as child:
                self._child = child
                on_open()
                how = await self._follow(child, inbox)
                lost = UnavailableError(self._explain(how))
                on_lost(lost)
                raise lost
        except OSError as error:
            cause = describe_error(error)
            raise UnavailableError(f"Server {server.name} cannot start: {cause}.") from None

    def send_at_once(self, message: Json) -> bool:
        assert self._child is not None
        try:
            return self._child.stdin.send_at_once(encode_framed(message))
        except OSError:
            return False  # `send` will meet it too.

    async def send(
        self, message: Json, headers: Mapping[str, str], reply: Reply | None = None
    ) -> None:
        assert self._child is not None
        try:
            await self._child.stdin.send(encode_framed(message))
        except OSError:
            self._is_ending.set()  # `run` finds out why, and tells every waiting call.

    def _explain(self, how: str) -> str:
        server = self._server
        text = f"Server {server.name} {how}."
        if server.sandbox is not None:
            text += f" If it missed a file or a host, list that in [{server.place}.sandbox]."
        if self._diagnostics.tail:
            text += f" Its last output:\n{self._diagnostics.tail}"
        return text

    async def _follow(self, child: children.Child, inbox: Inbox) -> str:
        """Read the child's output until it ends, and return how it ended."""
        how = "closed its standard input or output"

        async def read_messages() -> None:
            await _read_frames(child.stdout, LineFramer(self._bounds), inbox)
            self._is_ending.set()

        async def wait_for_exit() -> None:
            nonlocal how
            how = await child.wait()
            self._is_ending.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read_messages)
            tasks.start_soon(self._diagnostics.follow, child.stderr)
            tasks.start_soon(wait_for_exit)
            await self._is_ending.wait()
            tasks.cancel_scope.deadline = anyio.current_time() + _LAST_OUTPUT_SECONDS
        return how


async def _read_frames(stream: Stream, framer: LineFramer, inbox: Inbox) -> None:
    """Deliver a stream's frames: in the loop's callback where possible, else from this task."""

    def take(chunk: bytes) -> Iterator[Frame | None] | None:
        """Deliver frames until one has to wait, and return that one and the rest."""
        frames = framer.feed(chunk)
        for frame in frames:
            if frame is None or not inbox.receive_at_once(frame):
                return chain([frame], frames)
        return None

    while frames := await stream.read_until(take):
        for frame in frames:
            await (inbox.receive(frame) if frame else anyio.lowlevel.checkpoint())
            del frame  # It may be large, and the next may be long in coming.
