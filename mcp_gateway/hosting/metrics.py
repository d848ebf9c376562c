"""Keeps Prometheus metrics. No label is chosen by a peer, so their number is bounded."""

import asyncio
from collections.abc import Sized
from functools import cache

import prometheus_client as prometheus
from starlette.responses import Response

from mcp_gateway.proxy.audit import CallRecord

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300)


class Metrics:
    """Counts the calls that the guards record."""

    def __init__(self, sessions: Sized) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"mcp_gateway_{name}", meaning, labels, registry=registry)

        self._calls = counter("calls", "Calls, by how they ended.", "server", "method", "outcome")
        self._files = counter("files", "Files renamed or withheld.", "server", "action")
        self._redactions = counter("redactions", "Secrets masked.", "server", "rule")
        self._seconds = prometheus.Histogram(
            "mcp_gateway_call_seconds",
            "Time per call.",
            ["server"],
            registry=registry,
            buckets=_SECONDS,
        )
        gauge = prometheus.Gauge("mcp_gateway_sessions", "Open sessions.", registry=registry)
        gauge.set_function(lambda: len(sessions))
        # Looking up by labels costs more than counting.
        self._calls_of = cache(self._calls.labels)
        self._seconds_of = cache(self._seconds.labels)

    def observe(self, call: CallRecord) -> None:
        """Count a finished call."""
        asyncio.get_running_loop().call_soon(self._count, call)  # Once the answer is on its way.

    def _count(self, call: CallRecord) -> None:
        self._calls_of(call.server, call.method, call.outcome).inc()
        self._seconds_of(call.server).observe(call.seconds)
        counts = call.counts
        if counts.files_renamed:
            self._files.labels(call.server, "renamed").inc(counts.files_renamed)
        if counts.files_withheld:
            self._files.labels(call.server, "withheld").inc(counts.files_withheld)
        for rule, masks in counts.redactions.items():
            self._redactions.labels(call.server, rule).inc(masks)

    def response(self) -> Response:
        """Render the /metrics page."""
        page = prometheus.generate_latest(self._registry)
        return Response(page, media_type=prometheus.CONTENT_TYPE_LATEST)
