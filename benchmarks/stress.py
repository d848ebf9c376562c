"""`serve` with more than one client: fairness, load and soak."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from statistics import median, quantiles

import psutil

from benchmarks.clients import HttpClient
from benchmarks.programs import (
    BARE,
    GATEWAY,
    PORT,
    bare_table,
    configured,
    listening,
    megabytes,
    milliseconds,
    table,
)

CLIENTS = 500
CALLS_EACH = 40
CROWD_HEADINGS = ("Clients", "Calls", "Calls a second", "Median", "99th percentile", "Worst")
SOAK_CALLS = 100_000
SOAK_CONNECTIONS = 1000
SOAK_STAGES = 5


@contextmanager
def _serving(server: dict[str, object], tokens: list[str]) -> Iterator[tuple[int, psutil.Process]]:
    clients = {f"clients.c{at}": {"token": token} for at, token in enumerate(tokens)}
    with (
        configured({"servers.bare": server, **clients}) as source,
        listening([*GATEWAY, "serve", "--port", PORT, *source]) as served,
    ):
        yield served


def _tokens(count: int) -> list[str]:
    return [f"fake-client-token-{number}" for number in range(count)]


def _spread(times: list[float]) -> list[str]:
    figures = (median(times), quantiles(times, n=100)[98], max(times))
    return [*map(milliseconds, figures)]


def _fetch(port: int, token: str, agent: str, kind: str, size: int) -> None:
    client = HttpClient(port, token).open(agent)
    for _ in range(8):
        client.get(kind, size)


def fairness() -> str:
    heavy = {
        "nothing large": ("benchmark", "text", 10),
        "25 MB files": ("benchmark", "pdf", 25_000_000),
        "2 MB of nothing but secrets": ("benchmark", "secrets", 2_000_000),
        "500-page PDFs, converted to text": ("claude-code", "pages", 500),
    }
    rows, tokens = [], _tokens(2)
    with _serving(bare_table(), tokens) as (port, _), ProcessPoolExecutor(1) as other:
        client = HttpClient(port, tokens[0]).open()
        for name, work in heavy.items():
            fetching, times = other.submit(_fetch, port, tokens[1], *work), []
            while not fetching.done() or len(times) < 100:
                times.append(client.echo())
                time.sleep(0.005)  # Back to back, the quiet moments would get all the samples.
            fetching.result()
            rows.append([name, *_spread(times)])
    return table(
        ["Small calls while another client fetches", "Median", "99th percentile", "Worst"], rows
    )


def crowd(ports: Sequence[int], tokens: Sequence[str], calls_each: int) -> list[str]:
    """The figures of CROWD_HEADINGS, for one client to a token, spread evenly over the ports."""
    clients = [HttpClient(port, token).open() for port, token in zip(cycle(ports), tokens)]
    ready = threading.Barrier(len(clients) + 1, timeout=300)

    def work(at: int) -> list[float]:
        clients[at].wake()
        ready.wait()
        # An error or a crossed reply raises, and ends the run.
        return [clients[at].echo(f"{at} call {number}") for number in range(calls_each)]

    with ThreadPoolExecutor(len(clients)) as pool:
        results = pool.map(work, range(len(clients)))
        ready.wait()
        began = time.perf_counter()
        times = [each for result in results for each in result]
        rate = len(times) / (time.perf_counter() - began)
    return [str(len(clients)), f"{len(times):,}", f"{rate:,.0f}", *_spread(times)]


def load() -> str:
    tokens = _tokens(CLIENTS)
    with (
        listening([*BARE, "--port", PORT]) as (upstream, _),
        _serving({"url": f"http://127.0.0.1:{upstream}/mcp"}, tokens) as (port, gateway),
    ):
        row = [*crowd([port], tokens, CALLS_EACH), f"{megabytes(gateway.pid):.0f} MB"]
    return table([*CROWD_HEADINGS, "Memory"], [row])


def soak() -> str:
    rows, (token,) = [], _tokens(1)
    with _serving(bare_table(), [token]) as (port, gateway):
        for stage in range(1, SOAK_STAGES + 1):
            for _ in range(SOAK_CONNECTIONS // SOAK_STAGES):
                client = HttpClient(port, token)
                client.open()
                for _ in range(SOAK_CALLS // SOAK_CONNECTIONS):
                    client.echo()
                client.close()
            time.sleep(2)  # The last child has that long to go.
            done = [f"{total * stage // SOAK_STAGES:,}" for total in (SOAK_CALLS, SOAK_CONNECTIONS)]
            left = [str(gateway.num_fds()), str(len(gateway.children(recursive=True)))]
            rows.append([*done, f"{megabytes(gateway.pid):.1f} MB", *left])
    return table(["After calls", "and connections", "Memory", "Descriptors", "Children"], rows)
