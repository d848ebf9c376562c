"""Starting what is measured, and reading its memory."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.bare_server import SECRET
from benchmarks.clients import StdioClient

BARE = [sys.executable, str(Path(__file__).with_name("bare_server.py"))]
GATEWAY = [str(Path(sys.executable).with_name("mcp-gateway"))]
PORT = "{port}"


@contextmanager
def running(command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    # A small environment, so that the one known secret is the only one.
    env = {name: os.environ[name] for name in ("PATH", "HOME")} | {"API_TOKEN": SECRET}
    env["FASTMCP_CHECK_FOR_UPDATES"] = "off"
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env, bufsize=1 << 16
    ) as process:
        try:
            yield process
        finally:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


@contextmanager
def on_stdio(command: Sequence[str]) -> Iterator[StdioClient]:
    with running(command) as process:
        client = StdioClient(process)
        client.open()
        yield client


@contextmanager
def listening(command: Sequence[str]) -> Iterator[tuple[int, psutil.Process]]:
    """Run a command that has PORT in it, once it takes connections."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running([word.replace(PORT, str(port)) for word in command]) as process:
        for _ in range(1200):
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield port, psutil.Process(process.pid)


@contextmanager
def configured(tables: Mapping[str, Mapping[str, object]]) -> Iterator[list[str]]:
    """The arguments that give the gateway these tables, and the known secret."""
    lines = []
    for name, table in {"redact": {"secrets": [SECRET]}, **tables}.items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "gateway.toml")).write_text("\n".join(lines))
        yield ["-c", str(path)]


def bare_table(*arguments: str) -> dict[str, object]:
    return {"command": BARE[0], "args": [*BARE[1:], *arguments]}


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """One process's resident memory; with VmHWM, its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def milliseconds(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:,.{2 if value < 10 else 0}f} ms"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
