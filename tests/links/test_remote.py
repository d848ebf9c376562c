import gzip
import json
import socket

import pytest
import trustme

from mcp_gateway.core.errors import ConnectionLostError, NotDeliveredError
from mcp_gateway.core.events import EventFramer
from mcp_gateway.core.framing import Bounds, Parsed
from mcp_gateway.links.http_failures import lost_session_error
from tests.support.found import untagged
from tests.support.setups import SDK_SERVER, SECRET, blob, cli, file_name, text
from tests.support.web import canned

EVENTS = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}


def failure(lab, url, *flags, **options):
    """The error that an agent gets, having checked that neither it nor the log has the secret."""
    agent = lab.attach("--log-level", "debug", "--url", url, *flags, **options)
    message = agent.open()["error"]["message"]
    agent.process.close()
    assert SECRET not in message + agent.process.log
    return message


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_a_token_in_the_servers_url_is_in_no_message_and_no_log(lab, front):
    url = f"{lab.remote().url}/sse/{SECRET}"
    if front == "stdio":
        agent = lab.attach(
            "--log-level=debug", "--url", url.replace(SECRET, "${K}"), env={"K": SECRET}
        )
    else:
        agent = lab.visit(lab.serve("--log-level=debug", servers={"s": {"url": url}}))
    agent.open()
    assert file_name(agent.echo(blob(url))["content"][0]) == "[REDACTED].pdf"
    assert "error" in agent.act({"exit": 1})
    agent.process.close()
    assert "DEBUG" in agent.process.log
    assert SECRET not in str(agent.inbox.items) + agent.process.log


@pytest.mark.parametrize(
    ("status", "headers", "body", "cause"),
    [
        (401, JSON, f'{{"error": "bad key {SECRET}"}}', "401 Unauthorized (bad key [REDACTED])"),
        (404, {}, f"Cannot POST /sse/{SECRET}", "404 Not Found"),
        (429, {"retry-after": "7"}, "", "wait 7 s"),
        (
            503,
            {"content-type": "text/html"},
            f"<h1>{SECRET}</h1>",
            "503 Service Unavailable with an HTML",
        ),
        (200, {"content-type": "text/html"}, "<form>", "login page"),
        (200, JSON, '{"hello": 1}', "no protocol message"),
        (200, EVENTS, ": bye\n\n", "closed the stream before it answered"),
        (303, {"location": "/result"}, "", "answered a POST with HTTP 303"),
        (200, {**JSON, "mcp-session-id": "a1" * 5000}, "{}", "session id that is too long"),
        (200, JSON, str([0] * 5000), "a batch has over"),
        (307, {"location": f"/sse/{SECRET}"}, "", "redirects without end"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_response_becomes_an_error_that_names_the_cause(lab, status, headers, body, cause):
    with canned(lambda _: (status, headers, body)) as (url, _):
        assert cause in failure(lab, f"{url}/sse/{SECRET}")


def test_an_sse_server_that_was_down_at_first_is_not_taken_for_a_streamable_one(lab):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        agent = lab.attach("--url", f"http://127.0.0.1:{port}/sse", era="stateless")
        assert "Connection refused" in agent.act()["error"]["message"]
    lab.remote("--port", port)
    assert "result" in agent.act()


def test_a_server_that_pings_during_the_handshake_gets_its_answer(lab):
    server = lab.remote(answers={"initialize": [{"ask": {"method": "ping"}}]})
    agent = lab.attach("--url", f"{server.url}/mcp")
    handshake = agent.start("initialize", {"protocolVersion": "2025-11-25"})
    agent.answer(agent.expect("ping"), {})
    assert "result" in agent.response(handshake)


def test_a_closed_port_is_named(lab):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/sse/{SECRET}"
        assert "Connection refused" in failure(lab, url)


@pytest.mark.parametrize("how", ["a redirect", "an endpoint"])
def test_credentials_never_leave_the_servers_origin(lab, how):
    with canned(lambda _: (200, {}, "")) as (elsewhere, arrived):

        def respond(request):
            if how == "a redirect":
                return 307, {"location": elsewhere}, ""
            return 200, EVENTS, f"event: endpoint\ndata: {elsewhere}/messages\n\n"

        with canned(respond) as (url, _):
            message = failure(lab, url, "--header", f"X-Api-Key: {SECRET}")
    assert f"{how} to another origin" in message and not arrived


def test_a_redirect_within_the_origin_is_followed(lab):
    server = lab.remote("http", command=SDK_SERVER)  # It redirects /mcp/ to /mcp.
    assert cli("call", "add", "a=1", "b=2", "--url", f"{server.url}/mcp/").stdout.startswith("3")


def test_a_private_ca_must_be_named_and_can_be_replaced_while_running(lab):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := lab.folder / "ca.pem")
    chain = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    chain.write_to_path(certificate := lab.folder / "server.pem")
    url = f"https://127.0.0.1:{lab.remote('--certificate', certificate).port}/sse/{SECRET}"
    assert "certificate that is not trusted" in failure(lab, url)
    assert "result" in lab.attach("--url", url, env={"SSL_CERT_FILE": str(ca)}).open()

    trustme.CA().cert_pem.write_to_path(ca)
    gateway = lab.serve(servers={"s": {"url": url, "ca_file": "ca.pem"}})
    assert "not trusted" in lab.visit(gateway).open()["error"]["message"]
    ca.unlink()
    assert "its CA file" in lab.visit(gateway).open()["error"]["message"]
    authority.cert_pem.write_to_path(ca)
    assert lab.connect(gateway).tool_names() == ["act"]


def test_the_proxy_variables_are_honoured(lab):
    server = lab.remote()
    with canned(lambda _: (407, {}, "")) as (proxy, arrived):
        env = {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}
        assert "proxy wants credentials" in failure(lab, f"{server.url}/mcp", env=env)
    assert arrived[0].path == f"{server.url}/mcp"


def test_the_session_id_is_a_secret_and_the_session_ends_with_the_gateway(lab):
    settings = {"servers": {"s": lab.server("http")}}
    first, second = lab.run(**settings), lab.run(**settings)
    report = first.report({"count_sessions": None})
    assert (
        report["answers"] == [2] and untagged(report["headers"]["mcp-session-id"]) == "[REDACTED]"
    )
    assert report["headers"]["mcp-protocol-version"] == "2025-11-25"
    first.process.close()
    assert second.report({"count_sessions": None})["answers"] == [1]


def test_one_servers_sessions_do_not_push_out_anothers(lab):
    agent = lab.run(servers={name: lab.server("http") for name in "ab"}, hub={"wait_seconds": 30})
    for _ in range(12):
        agent.act({"forget": "quietly"}, tool="b__act")
    assert untagged(agent.report(tool="a__act")["headers"]["mcp-session-id"]) == "[REDACTED]"


def test_a_stream_of_nothing_does_not_outlast_the_deadline(lab):
    blank = gzip.compress(b"\n" * 200_000_000)
    with canned(lambda _: (200, {**EVENTS, "content-encoding": "gzip"}, blank)) as (url, _):
        agent = lab.attach("-c", lab.config(servers={"s": {"url": url, "timeout_seconds": 1}}))
        assert "timeout_seconds" in agent.open()["error"]["message"]


def test_a_call_whose_stream_is_closed_on_purpose_is_resumed(lab):
    def respond(request):
        if request.headers["last-event-id"] == "e1":
            return 200, EVENTS, 'data: {"jsonrpc":"2.0","id":2,\ndata: "result":{"late":true}}\n\n'
        message = json.loads(request.body or "{}")
        if message.get("method") == "initialize":
            return 200, JSON, '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}'
        return (200, EVENTS, "id: e1\nretry: 1\ndata:\n\n") if "id" in message else (202, {}, "")

    with canned(respond) as (url, _):
        assert lab.run(servers={"s": {"url": url}}).request("x")["result"] == {"late": True}


def test_a_stdio_agents_call_gets_the_headers_that_its_server_requires(lab):
    url = lab.remote("http", command=SDK_SERVER).url + "/mcp"
    agent = lab.run("stateless", servers={"s": {"url": url}})
    assert agent.call("locate", region="Île")["content"] == [text("Île")]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_an_event_stream_may_be_split_at_any_byte(newline):
    lines = [
        b"\xef\xbb\xbfdata:[1,",
        b": note",
        b"data: 2]",
        b"id: 7",
        b"",
        b"event: x",
        b"data: 3",
        b"",
    ]
    framer, stream = EventFramer(Bounds(100)), newline.join([*lines, b""])
    assert [event.value for byte in stream for event in framer.feed(bytes([byte]))] == [[1, 2]]
    assert framer.last_id == "7"


def test_an_endpoint_that_lacks_its_servers_prefix_is_named_as_the_cause(lab):
    message = failure(lab, f"{lab.remote().url}/mounted/sse/{SECRET}")
    assert "announced an endpoint" in message and "mounted under a prefix" in message


@pytest.mark.parametrize(("breaks", "is_answered"), [(3, True), (99, False)])
def test_a_calls_stream_is_resumed_for_as_long_as_that_leads_anywhere(lab, breaks, is_answered):
    call = {}

    def respond(request):
        message = json.loads(request.body or "{}")
        if message.get("method") == "initialize":
            answer = {"jsonrpc": "2.0", "id": message["id"], "result": {}}
            return 200, JSON | {"mcp-session-id": "session"}, json.dumps(answer)
        call.update(message if "id" in message else {})
        if not ("id" in message or "last-event-id" in request.headers):
            return 202 if message else 405, {}, ""
        if sum("last-event-id" in each.headers for each in arrived) < breaks:
            return 200, EVENTS | {"content-length": "999"}, "id: 1\ndata:\n\n"
        answer = {"jsonrpc": "2.0", "id": call["id"], "result": {"content": []}}
        return 200, EVENTS, f"data: {json.dumps(answer)}\n\n"

    with canned(respond) as (url, arrived):
        response = lab.run(servers={"s": {"url": url}}).act()
    assert ("result" in response) == is_answered
    assert sum(b"tools/call" in each.body for each in arrived) == 1


@pytest.mark.parametrize(
    ("status", "said", "id", "meaning"),
    [
        (404, "", None, NotDeliveredError),
        (400, "Bad Request: Server not initialized", None, NotDeliveredError),
        (400, "Bad Request: No valid session ID provided", 7, NotDeliveredError),
        (400, "No transport found for sessionId", None, NotDeliveredError),
        (503, "Invalid or missing session ID", None, NotDeliveredError),
        (503, "Session abc not found", 7, ConnectionLostError),
        (503, "The session backend went away", None, ConnectionLostError),
        (400, "The browser session has no open page", 7, type(None)),
        (400, "Parse error", None, type(None)),
        (503, "Service Unavailable", None, type(None)),
        (500, "No valid session ID provided", None, type(None)),
    ],
)
def test_a_call_is_repeated_only_if_its_server_surely_did_not_run_it(status, said, id, meaning):
    body = Parsed({"jsonrpc": "2.0", "id": id, "error": {"code": -32000, "message": said}}, 0)
    assert type(lost_session_error("s", status, body)) is meaning
