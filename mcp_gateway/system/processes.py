"""Starting a child, and ending it together with everything that it started."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import anyio

from mcp_gateway.system.pipes import Pipe, Sink, Source, widen

# Together less than the 2 s that SDK clients allow between their SIGTERM and their SIGKILL.
_EXIT_ON_CLOSE_SECONDS = 1.0
_EXIT_ON_SIGNAL_SECONDS = 0.5

# Inherited by all that a child starts, which is how they are found once it has died.
_MARK = "MCP_GATEWAY_CHILD"

_BASICS = (
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE "
    "PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR"
    if sys.platform == "win32"
    else "HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TERM TMPDIR TZ USER"
)
_NETWORK = (
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy "
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE"
)


def minimal_environment() -> dict[str, str]:
    """What a program needs to start and to reach the network."""
    names = f"{_BASICS} {_NETWORK}".split()
    return {name: value for name, value in os.environ.items() if name in names}


def find_command(command: str, env: Mapping[str, str]) -> str | None:
    return shutil.which(command, path=env.get("PATH"))


@dataclass(frozen=True)
class Child:
    stdin: Sink
    stdout: Source
    stderr: Source
    _process: Any

    async def wait(self) -> str:
        """Wait for the child to end, and say how it did."""
        status = await self._process.wait()
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"


if sys.platform == "win32":

    @dataclass(frozen=True)
    class _Stream:
        _stream: Any

        async def receive(self) -> bytes:
            with suppress(anyio.EndOfStream, anyio.ClosedResourceError, anyio.BrokenResourceError):
                return bytes(await self._stream.receive())
            return b""

        async def send(self, data: bytes | bytearray) -> None:
            try:
                await self._stream.send(data)
            except (anyio.ClosedResourceError, anyio.BrokenResourceError):
                raise BrokenPipeError from None

    @asynccontextmanager
    async def spawn(
        command: Sequence[str], env: Mapping[str, str], cwd: str | None
    ) -> AsyncIterator[Child]:
        """The SDK puts the child in a job object, which ends the whole tree."""
        from mcp.os.win32 import utilities

        pipe: Any = subprocess.PIPE
        process: Any = await utilities.create_windows_process(
            command[0], list(command[1:]), dict(env), pipe, cwd
        )
        try:
            yield Child(*map(_Stream, (process.stdin, process.stdout, process.stderr)), process)
        finally:
            with anyio.move_on_after(_EXIT_ON_CLOSE_SECONDS, shield=True):
                await process.stdin.aclose()
                await process.wait()
            with anyio.CancelScope(shield=True):
                await utilities.terminate_windows_process_tree(process)

else:

    @asynccontextmanager
    async def spawn(
        command: Sequence[str], env: Mapping[str, str], cwd: str | None
    ) -> AsyncIterator[Child]:
        """Raises OSError if the child cannot start."""
        with ExitStack() as our_ends:
            with ExitStack() as child_ends, anyio.CancelScope(shield=True):
                ours, theirs = [], []
                for stream in ("stdin", "stdout", "stderr"):
                    reading, writing = os.pipe()
                    if stream != "stderr":
                        widen(reading)
                    ours.append(Pipe(writing if stream == "stdin" else reading))
                    theirs.append(reading if stream == "stdin" else writing)
                    our_ends.callback(ours[-1].close)
                    child_ends.callback(os.close, theirs[-1])
                process = await anyio.open_process(
                    command,
                    stdin=theirs[0],
                    stdout=theirs[1],
                    stderr=theirs[2],
                    env={**env, _MARK: (mark := os.urandom(8).hex())},
                    cwd=cwd,
                    start_new_session=True,
                )
            try:
                yield Child(ours[0], ours[1], ours[2], process)
            finally:
                with anyio.CancelScope(shield=True):
                    await _end_tree(process, ours[0], mark)

    async def _end_tree(process: Any, stdin: Pipe, mark: str) -> None:
        import psutil

        # The group holds the orphans; the family tree holds those that left the group.
        descendants = []
        with suppress(psutil.Error):
            if process.returncode is None:
                descendants = psutil.Process(process.pid).children(recursive=True)
            else:  # The tree fell apart with its root.
                everyone = psutil.process_iter(["environ"])
                descendants = [p for p in everyone if (p.info["environ"] or {}).get(_MARK) == mark]
        stdin.close()
        with anyio.move_on_after(_EXIT_ON_CLOSE_SECONDS):
            await process.wait()
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
            for descendant in descendants:
                with suppress(psutil.Error):
                    descendant.send_signal(number)
            with anyio.move_on_after(_EXIT_ON_SIGNAL_SECONDS):
                await process.wait()
