"""Records OpenTelemetry spans by its conventions for MCP, and exports them as OTEL_* say.

A span holds no argument, result, URI or error text. What it takes from a peer is masked and cut.
This module needs the `traces` extra.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context as Parent
from opentelemetry.context import attach, detach
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.messages import VERSION, Json, error_code, field, replaced, request_meta
from mcp_gateway.core.version import __version__
from mcp_gateway.hosting.wire import decode_headers
from mcp_gateway.proxy.context import Connect, Context

PROPAGATOR = TraceContextTextMapPropagator()
_TARGETS = {"tools/call": "gen_ai.tool.name", "prompts/get": "gen_ai.prompt.name"}
_MAX_TEXT_LENGTH = 200


class _Spans:
    """What the spans on both sides of the gateway share."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._upstream = connect(context, side)
        self._tracer = trace.get_tracer("mcp_gateway", __version__)

    async def notify(self, notification: Json) -> None:
        await self._upstream.notify(notification)

    def _masked(self, value: object) -> str:
        return self._context.redactor.redact(str(value))[:_MAX_TEXT_LENGTH]

    @contextmanager
    def _span(self, kind: SpanKind, request: Json, parent: Parent | None = None) -> Iterator[Span]:
        """Open the span of a request, and record an exception in it by its code alone."""
        name = method = self._masked(request["method"])
        attributes = {"mcp.method.name": method}
        target = field(request, "params").get("name")
        if method in _TARGETS and isinstance(target, str):
            attributes[_TARGETS[method]] = target = self._masked(target)
            name = f"{method} {target}"
        if method == "tools/call":
            attributes["gen_ai.operation.name"] = "execute_tool"
        # The message's own context comes first, and the HTTP request's is then only linked.
        over_http = trace.get_current_span().get_span_context()
        links = [Link(over_http)] if parent and over_http.is_valid else []
        with self._tracer.start_as_current_span(
            name,
            parent or None,
            kind,
            attributes,
            links,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                code = error.code if isinstance(error, GatewayError) else GatewayError.code
                _record_failure(span, str(code))
                raise


class AgentSpans(_Spans):
    """The layer that records a span for each request of an agent."""

    async def exchange(self, request: Json, call: Call) -> Json:
        meta, mask = request_meta(request), self._context.redactor.redact
        given = {
            key: mask(meta[key]) for key in PROPAGATOR.fields if isinstance(meta.get(key), str)
        }
        with self._span(SpanKind.SERVER, request, PROPAGATOR.extract(given)) as span:
            span.set_attribute("jsonrpc.request.id", self._masked(request["id"]))
            span.set_attribute("enduser.id", self._masked(call.caller.person or call.caller.name))
            if VERSION in call.envelope:
                span.set_attribute("mcp.protocol.version", self._masked(call.envelope[VERSION]))
            return _record_outcome(span, await self._upstream.exchange(request, call))


class ServerSpans(_Spans):
    """The layer that records a span for each request to a server, and sends it `traceparent`."""

    async def exchange(self, request: Json, call: Call) -> Json:
        server = self._context.server
        with self._span(SpanKind.CLIENT, request) as span:
            span.set_attribute("mcp_gateway.server", server.name)
            span.set_attribute("network.transport", "pipe" if server.url is None else "tcp")
            if isinstance(request.get("params", {}), dict):
                meta = dict(request_meta(request))
                PROPAGATOR.inject(meta)
                request = replaced(request, ("params", "_meta"), meta)
            return _record_outcome(span, await self._upstream.exchange(request, call))


def _record_outcome(span: Span, response: Json) -> Json:
    if "error" in response:
        code = error_code(response)
        _record_failure(span, str(code) if isinstance(code, int) else "_OTHER")
    elif field(response, "result").get("isError"):
        _record_failure(span, "tool_error")
    return response


def _record_failure(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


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
        earlier = attach(PROPAGATOR.extract(given))
        try:
            await app(scope, receive, send)
        finally:
            detach(earlier)

    return traced
