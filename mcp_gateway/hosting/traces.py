"""Exports spans over OTLP, as the standard OTEL_* variables say. It needs the `traces` extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.hosting.http.wire import decode_headers
from mcp_gateway.hosting.spans import PROPAGATOR


@contextmanager
def exporting() -> Iterator[None]:
    """Export spans inside the block, and send those still waiting at its end."""
    named = Resource.create({SERVICE_NAME: "mcp-gateway"})
    provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


def within_callers_trace(app: ASGIApp, mask: Callable[[str], str]) -> ASGIApp:
    """Wrap an app so that a request's `traceparent` header is the parent of its spans."""

    async def traced(scope: Scope, receive: Receive, send: Send) -> None:
        headers = decode_headers(scope)
        given = {name: mask(headers[name]) for name in PROPAGATOR.fields if name in headers}
        earlier = context.attach(PROPAGATOR.extract(given))
        try:
            await app(scope, receive, send)
        finally:
            context.detach(earlier)

    return traced
