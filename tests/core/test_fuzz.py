"""Seeded fuzzing of the gateway's own framing and message handling."""

import json
import random
from itertools import product

import pytest

from mcp_gateway.core.events import EventFramer
from mcp_gateway.core.framing import Bounds, LineFramer
from tests.support.setups import SECRET, blob, scripted, text

LINK = {"type": "resource_link", "uri": f"x://h/{SECRET}", "name": "n"}
RESULT = {
    "content": [
        text(SECRET),
        blob(f"https://h.test/{SECRET}"),
        LINK,
        {"type": "image", "data": "AA=="},
    ],
    "structuredContent": {SECRET: [SECRET]},
    "contents": [blob("x:///a", SECRET.encode(), "text/plain")["resource"]],
    "messages": [{"role": "user", "content": text(SECRET)}],
    "tools": [{"name": SECRET, "icons": [{"src": SECRET}], "inputSchema": {"x-mcp-header": 1}}],
    "resources": [LINK],
    "resourceTemplates": [{"uriTemplate": f"x://{SECRET}/{{a}}"}],
    "inputRequests": {"q": {"method": "roots/list", "params": {"a": SECRET}}},
    "task": {"taskId": "t"},
    "ttlMs": 1,
    "_meta": {"io.modelcontextprotocol/subscriptionId": 1},
}
UNASKED = [
    {"method": "notifications/progress", "params": {"progressToken": 1, "message": SECRET}},
    {"method": "notifications/message", "params": {"level": "info", "data": SECRET}},
    {"method": "notifications/cancelled", "params": {"requestId": 1, "reason": SECRET}},
    {"method": "notifications/resources/updated", "params": {"uri": SECRET}},
    {"method": "notifications/tasks", "params": {"taskId": "t", "result": RESULT}},
    {"id": "z", "method": "ping", "params": {"_meta": {"progressToken": 1}, "a": SECRET}},
    {"id": 99999, "error": {"code": 1, "message": SECRET}},
]
METHODS = ["tools/call", "resources/read", "prompts/get", "completion/complete", "tasks/get", "x/y"]
LISTS = ["tools/list", "resources/list", "resources/templates/list"]
JUNK = [
    None,
    True,
    -1,
    1.5,
    2**70,
    "",
    "\0",
    "\ud83d",
    "mcp-gateway://s/",
    [],
    [[]],
    [None],
    {},
    {"": {}},
]


def mutated(rng, value, chance=0.06):
    if rng.random() < chance:
        return rng.choice(JUNK)
    if isinstance(value, dict):
        return {k: mutated(rng, v, chance) for k, v in value.items() if rng.random() > chance}
    return [mutated(rng, each, chance) for each in value] if isinstance(value, list) else value


def damaged(rng, data):
    at = rng.randrange(len(data) + 1)
    return (
        data[:at]
        + rng.choice([b"", b"\r", b"\xff", b'"', b"\\u", b"{", b"\0"])
        + data[at + rng.randrange(3) :]
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", [LineFramer, EventFramer])
def test_frames_do_not_depend_on_how_the_bytes_arrive(kind, seed):
    rng = random.Random(seed)
    lines = [
        json.dumps(mutated(rng, {"id": 1, **rng.choice(UNASKED)})).encode() for _ in range(200)
    ]
    prefixes = [b"", b"data: ", b"data:", b"id: ", b"retry: ", b"event: ", b":", b"x" * 9000]
    stream = b"".join(
        rng.choice(prefixes)
        + rng.choice([line, damaged(rng, line)])
        + rng.choice([b"\n", b"\r\n\r\n"])
        for line in lines
    )
    cuts = sorted(rng.sample(range(1, len(stream)), 2000))
    pieces = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    whole, cut_up = kind(Bounds(400)), kind(Bounds(400))
    frames = repr(list(whole.feed(stream)))
    assert "Parsed" in frames and "BadFrame" in frames
    assert repr([frame for piece in pieces for frame in cut_up.feed(piece)]) == frames


@pytest.mark.parametrize("piece_bytes", [1, 7, 150, 10_000])
def test_the_limit_on_values_does_not_depend_on_how_the_bytes_arrive(piece_bytes):
    lines = [{"a": [10] * 98}, {"a": [10] * 101}, {"a": "," * 500}, {"a": [10] * 101}]
    stream = b"".join(json.dumps(each).encode() + b"\n" for each in lines)
    framer = LineFramer(Bounds(10_000, values=100))
    pieces = [stream[at : at + piece_bytes] for at in range(0, len(stream), piece_bytes)]
    kinds = [type(frame).__name__ for piece in pieces for frame in framer.feed(piece)]
    assert kinds == ["Parsed", "BadFrame", "Parsed", "BadFrame"]


@pytest.mark.parametrize(
    ("seed", "era", "server_era", "count"),
    [(n, *rest) for n, rest in enumerate(product(*[["handshake", "stateless"]] * 2, [1, 2]))],
)
def test_whatever_either_side_sends_each_request_is_answered_and_nothing_leaks(
    lab, seed, era, server_era, count
):
    rng = random.Random(seed)
    servers = {"s": scripted("--era", server_era, env={"API_TOKEN": SECRET}, prefix="")}
    servers |= {"other": scripted()} if count == 2 else {}
    hub, redact = {"bridge": "always", "wait_seconds": 30}, {"outbound_check": False}
    agent = lab.run(era, servers=servers, hub=hub, redact=redact)
    for _ in range(300):
        noise = [
            json.dumps({"jsonrpc": "2.0", "x": mutated(rng, each)})
            for each in rng.sample(UNASKED, 2)
        ]
        script = [{"raw": line.replace('"x": {', "", 1)[:-1]} for line in noise]
        script.append({"raw": damaged(rng, noise[0].encode()).decode("latin-1")})
        script.append(
            {"raw": f'{{"jsonrpc":"2.0","id":$ID,"result":{json.dumps(mutated(rng, RESULT))}}}'}
        )
        script.append({"stop": None})
        if rng.random() < 0.2:
            agent.act({"define": {(method := rng.choice(LISTS)): script}})
            agent.request(method)
            continue
        params = {
            "name": "act",
            "uri": "x://a",
            "taskId": "s:t",
            "ref": {"uri": "x://a"},
            "task": {},
        }
        params = {key: mutated(rng, value, 0.15) for key, value in params.items()}
        agent.request(
            rng.choice(METHODS), {**params, "script": script, "_meta": {"progressToken": 1}}
        )
        agent.send(mutated(rng, {"jsonrpc": "2.0", "method": "notifications/x", "params": {}}, 0.2))
    assert agent.report()["name"] == "scripted"
    agent.process.close()
    seen = json.dumps(agent.inbox.items) + agent.process.log
    assert "[REDACTED]" in seen and SECRET not in seen and "nternal error" not in seen
