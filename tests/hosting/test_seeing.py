"""The log's formats, and traces."""

import json
import re
from datetime import UTC, datetime

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.issuer import fake_issuer
from tests.support.setups import SECRET, cli
from tests.support.web import canned

SERVER, CLIENT, ERROR = 2, 3, 2
IN_META, IN_HEADER, PARENT = "1" * 32, "2" * 32, "3" * 16


def test_the_log_has_timestamps_in_utc(lab):
    began = datetime.now(UTC).replace(microsecond=0)
    stamp, rest = lab.serve(env={"TZ": "XXX-9"}).log.split(" ", 1)
    assert began <= datetime.fromisoformat(stamp) <= datetime.now(UTC)
    assert rest.startswith("mcp-gateway INFO listening on")


def test_a_json_log_has_one_masked_object_to_a_line(lab):
    gateway = lab.serve("--log-format", "json")
    lab.connect(gateway).act({"stderr": f'"quoted" {SECRET} \x1b[2J'})
    line = json.loads(gateway.logged("quoted"))
    assert line["message"] == '[s] "quoted" [REDACTED] \\x1b[2J' and line["level"] == "info"
    gateway.close()
    assert all(
        json.loads(each).keys() == {"time", "level", "message"} for each in gateway.lines.items
    )


@pytest.fixture(scope="module")
def traced(shared_lab):
    """What the server was told, the spans that a collector got, and their bytes."""
    with canned(lambda _: (200, {}, "")) as (collector, posts), fake_issuer() as issuer:
        gateway = shared_lab.serve(
            **issuer.settings({"traces": True}), env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector}
        )
        agent = shared_lab.connect(gateway, token=issuer.token("ana"))
        meta = {"traceparent": f"00-{IN_META}-{PARENT}-01", "tracestate": "a=b", "baggage": "c=d"}
        told = [agent.report(_meta=meta)["request"]["params"]["_meta"]]
        agent.headers["traceparent"] = f"00-{IN_HEADER}-{PARENT}-01"
        told.append(agent.report()["request"]["params"]["_meta"])
        agent.headers |= {"traceparent": f"00-{'4' * 32}-{PARENT}-01", "tracestate": f"a={SECRET}"}
        agent.act({"error": {"code": 7, "message": "private words"}}, tool=f"x {SECRET}", id=SECRET)
        assert gateway.close() == 0
    exports = [ExportTraceServiceRequest.FromString(post.body) for post in posts]
    scopes = [scope for e in exports for each in e.resource_spans for scope in each.scope_spans]
    return told, [span for scope in scopes for span in scope.spans], b"".join(p.body for p in posts)


def attributes(span):
    return {each.key: each.value.string_value for each in span.attributes}


@pytest.mark.parametrize(("call", "trace"), [(0, IN_META), (1, IN_HEADER)])
def test_a_trace_goes_on_from_the_agent_through_two_spans_to_the_server(traced, call, trace):
    told, spans, _ = traced
    own = {span.kind: span for span in spans if span.trace_id.hex() == trace}
    assert own[SERVER].parent_span_id.hex() == PARENT
    assert own[CLIENT].parent_span_id == own[SERVER].span_id
    assert told[call]["traceparent"] == f"00-{trace}-{own[CLIENT].span_id.hex()}-01"
    assert own[SERVER].name == own[CLIENT].name == "tools/call act"
    assert attributes(own[SERVER])["enduser.id"] == "ana"
    assert attributes(own[CLIENT])["mcp_gateway.server"] == "s"


def test_the_rest_of_the_trace_context_passes(traced):
    assert {"tracestate": "a=b", "baggage": "c=d"}.items() <= traced[0][0].items()


def test_a_span_says_that_it_failed_and_holds_no_secret_or_content(traced):
    _, spans, data = traced
    failed = [span for span in spans if span.status.code == ERROR]
    assert [(span.name, attributes(span)["error.type"]) for span in failed] == [
        ("tools/call x [REDACTED]", "7")
    ] * 2
    assert not re.search(f"{SECRET}|private words".encode(), data)


def test_traces_without_the_extra_say_what_to_install(lab):
    (lab.folder / "opentelemetry").mkdir()
    (lab.folder / "opentelemetry" / "sdk.py").write_text("raise ImportError")
    config = lab.config(serve={"traces": True})
    done = cli("serve", "--port", 0, "-c", config, env={"PYTHONPATH": str(lab.folder)})
    assert done.returncode == 2 and "mcp-file-gateway[traces]" in done.stderr
