"""The time and memory that each gateway adds to a direct connection."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from math import floor
from statistics import median

from benchmarks import peers
from benchmarks.clients import Client, HttpClient
from benchmarks.programs import (
    BARE,
    GATEWAY,
    PORT,
    bare_table,
    configured,
    listening,
    megabytes,
    on_stdio,
    table,
)

DIRECT, OURS = "Direct", "mcp-gateway"
# Contenders take turns, so that a noisy moment does not fall on one of them.
ROUNDS = 7
# Each kind of call, and how many of it make a turn.
CALLS: dict[str, tuple[Callable[[Client], float], int]] = {
    "small call": (lambda client: client.echo(), 200),
    "1 MB of text": (lambda client: client.get("text", 1_000_000), 15),
    "10 MB PDF": (lambda client: client.get("pdf", 10_000_000), 3),
}

Figures = dict[str, dict[str, float]]


def _calls(transport: str, clients: Mapping[str, Client]) -> Figures:
    figures: Figures = {}
    for work, (call, repeats) in CALLS.items():
        times = defaultdict(list)
        for _ in range(ROUNDS):
            for name, client in clients.items():
                client.wake()
                times[name] += [call(client) for _ in range(repeats + 1)][1:]
        figures[f"{transport}, {work}"] = {
            name: median(each) * 1000 for name, each in times.items()
        }
    return figures


def _stdio(commands: Mapping[str, list[str]]) -> Figures:
    with ExitStack() as stack:
        return _calls(
            "stdio", {name: stack.enter_context(on_stdio(each)) for name, each in commands.items()}
        )


def _lives(commands: Mapping[str, list[str]], suffix: str = "") -> Figures:
    """Start each several times: how long until its tools are listed, and its memory."""
    works = ("start to tool list", "memory idle", "peak after that PDF")
    samples: dict[str, dict[str, list[float]]] = {work: defaultdict(list) for work in works}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            began = time.perf_counter()
            with on_stdio(command) as client:
                client.request("tools/list", {})
                found = [(time.perf_counter() - began) * 1000, megabytes(client.process.pid)]
                client.get("pdf", 10_000_000)
                found.append(megabytes(client.process.pid, "VmHWM"))
            for work, value in zip(works, found, strict=True):
                samples[work][name].append(value)
    return {
        f"stdio, {work}{suffix}": {name: median(values) for name, values in samples[work].items()}
        for work in works
    }


def _http() -> Figures:
    commands = {
        DIRECT: [*BARE, "--port", PORT],
        OURS: [*GATEWAY, "serve", "--port", PORT, "--", *BARE],
        **peers.ON_HTTP,
    }
    with ExitStack() as stack:
        ports = {name: stack.enter_context(listening(each))[0] for name, each in commands.items()}
        return _calls("HTTP", {name: HttpClient(port).open() for name, port in ports.items()})


def _row(work: str, figures: dict[str, float]) -> list[str]:
    is_memory = "memory" in work or "peak" in work
    direct, unit = (0.0, "MB") if is_memory else (figures[DIRECT], "ms")
    added = {name: value - direct for name, value in figures.items() if name != DIRECT}

    def shown(value: float | None) -> str:
        return f"{value:.{2 if value < 10 else 0}f} {unit}" if value else ""

    ratio = min(value for name, value in added.items() if name != OURS) / added[OURS]
    columns = [shown(added.get(name)) for name in (OURS, *peers.ON_HTTP)]
    return [work, shown(direct), *columns, f"{floor(ratio * 10) / 10}"]


def run() -> str:
    commands = {DIRECT: BARE, OURS: [*GATEWAY, "run", "--", *BARE], **peers.ON_STDIO}
    figures = _stdio(commands) | _lives(commands)
    with configured({"servers.bare": bare_table()}) as source:
        figures |= _lives({**commands, OURS: [*GATEWAY, "run", *source]}, ", with gateway.toml")
    figures |= _http()
    headings = ["Work", DIRECT, OURS, *peers.ON_HTTP, "Times less than the best peer"]
    return table(headings, [_row(work, each) for work, each in figures.items()])
