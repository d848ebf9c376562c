"""A server as a child process, one message to a line."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.core.codec import encode_framed
from mcp_gateway.core.errors import Unavailable
from mcp_gateway.core.framing import Bounds, LineFramer
from mcp_gateway.core.messages import Json
from mcp_gateway.links.stderr import Diagnostics
from mcp_gateway.links.transport import Receive, Reply
from mcp_gateway.system import children, processes

# After the first sign of a child's end, how long the others may take: its exit status, its last
# answers and its last words. A grandchild can hold a pipe open for ever.
_LAST_WORDS_SECONDS = 0.5


def launch_problem(server: Server) -> str | None:
    """Why a server's command cannot be started, as far as can be told without trying."""
    if server.command is None:
        return None
    if server.cwd is not None and not Path(server.cwd).is_dir():
        return f"its folder {server.cwd} does not exist. Create it, or change cwd."
    if processes.find_command(server.command, server.env) is not None:
        return None
    if Path(server.command).is_file() and Path(server.command).name != server.command:
        return f"{server.command} is not executable. Make it so, or name its interpreter."
    if " " in server.command and not server.args:
        return "its command was not found. Give only the program there, and the rest as arguments."
    return f"the command {server.command} was not found. Install it, or give its full path."


class StdioTransport:
    """Starts the child, and finds out how it ended."""

    relates_questions = False

    def __init__(self, server: Server, diagnostics: Diagnostics, bounds: Bounds) -> None:
        self._server = server
        self._diagnostics = diagnostics
        self._bounds = bounds
        self._child: children.Child | None = None
        self._is_ending = anyio.Event()

    async def run(
        self, receive: Receive, on_open: Callable[[], None], on_lost: Callable[[Exception], None]
    ) -> NoReturn:
        server = self._server
        if problem := launch_problem(server):
            raise Unavailable(f"Server {server.name} cannot start: {problem}")
        command = processes.find_command(server.command or "", server.env) or ""
        program = processes.Program([command, *server.args], server.env, server.cwd)
        try:
            async with children.spawn(program) as child:
                self._child = child
                on_open()
                how = await self._follow(child, receive)
                tail = self._diagnostics.tail
                lost = Unavailable(
                    f"Server {server.name} {how}." + (f" Its last output:\n{tail}" if tail else "")
                )
                on_lost(lost)
                raise lost
        except OSError as error:
            raise Unavailable(f"Server {server.name} cannot start: {error.strerror}.") from None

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

    async def _follow(self, child: children.Child, receive: Receive) -> str:
        how = "closed its standard input or output"

        async def read_messages() -> None:
            framer, chunk = LineFramer(self._bounds), b"start"
            while chunk:
                chunk = await child.stdout.receive()
                for frame in framer.feed(chunk):
                    await (receive(frame) if frame else anyio.lowlevel.checkpoint())
                    del frame  # It may be large, and the next may be long in coming.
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
            tasks.cancel_scope.deadline = anyio.current_time() + _LAST_WORDS_SECONDS
        return how
