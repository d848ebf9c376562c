"""An MCP server that does what each request's script says, however wrong.

A script is a list of steps in `params.script` or `params.arguments.script`; `Session` has a method
for each. A request with none gets a default answer, or the one given with --answers.
"""

import argparse
import asyncio
import itertools
import json
import os
import subprocess
import sys
import threading

VERSION = "io.modelcontextprotocol/protocolVersion"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
LISTS = {
    "tools/list": {"tools": [{"name": "act", "inputSchema": {"type": "object"}}]},
    "prompts/list": {"prompts": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
    "tasks/list": {"tasks": []},
}


class Done(Exception):
    """Ends a script. Its argument is the response's body, or None for no response."""


class Call:
    def __init__(self, request, send, headers):
        self.request = request
        self.send = send
        self.headers = headers
        self.answers = []
        self.meta = (request.get("params") or {}).get("_meta") or {}


class Session:
    def __init__(self, options, send):
        self.options = options
        self.send = send
        self.seen = []
        self.changed = asyncio.Condition()
        self.released = set()
        self.listens = {}
        self.tasks = {}
        self.question_ids = itertools.count()
        self.era = None
        self.defaults = dict(options.answers)

    async def receive(self, message, send=None, headers=None):
        """Take a message. For a request, return the task that answers it."""
        self.seen.append(message)
        async with self.changed:
            self.changed.notify_all()
        if message.get("method") == "notifications/cancelled":
            if task := self.tasks.get(message["params"]["requestId"]):
                task.cancel()
        elif "method" in message and "id" in message:
            call = Call(message, send or self.send, headers or {})
            self.tasks[message["id"]] = task = asyncio.create_task(self.run(call))
            return task
        return None

    async def run(self, call):
        params = call.request.get("params") or {}
        script = params.get("script") or (params.get("arguments") or {}).get("script")
        try:
            if not self.options.lax:
                self.check_era(call)
            for step in script or self.defaults.get(call.request["method"], []):
                ((name, value),) = step.items()
                await getattr(self, f"do_{name}")(call, value)
            await self.default(call)
        except Done as done:
            if (body := done.args[0]) is not None:
                if "result" in body and VERSION in call.meta:
                    body = {"result": {"resultType": "complete", **body["result"]}}
                await call.send({"jsonrpc": "2.0", **body, "id": call.request["id"]})

    def check_era(self, call):
        era = "stateless" if VERSION in call.meta else "handshake"
        allowed = self.era or self.options.era
        if allowed == "stateless" != era:
            data = {"supported": ["2026-07-28"], "requested": "2025-11-25"}
            raise Done({"error": {"code": -32022, "message": "Unsupported", "data": data}})
        if allowed == "handshake" != era:
            raise Done({"error": {"code": -32601, "message": "Method not found"}})
        self.era = era  # As an SDK server on stdio does.

    async def default(self, call):
        method, params = call.request["method"], call.request.get("params") or {}
        cache = {"ttlMs": 5000, "cacheScope": "public"} if VERSION in call.meta else {}
        if method == "initialize":
            info = {"name": "scripted", "version": "1"}
            version = params["protocolVersion"]
            result = {"protocolVersion": version, "capabilities": CAPABILITIES, "serverInfo": info}
        elif method == "server/discover":
            result = {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES, **cache}
        elif method in LISTS:
            result = LISTS[method] | cache
        elif method == "subscriptions/listen":
            await self.listen(call)
        else:
            report = {
                "request": call.request,
                "answers": call.answers,
                "headers": call.headers,
                "pid": os.getpid(),
                "name": self.options.name,
            }
            result = {"content": [], "structuredContent": report}
        raise Done({"result": result})

    async def listen(self, call):
        wanted, key = call.request["params"]["notifications"], call.request["id"]
        self.listens[key] = call
        try:
            params = {"notifications": wanted, "_meta": {SUBSCRIPTION: key}}
            await self.do_send(
                call, {"method": "notifications/subscriptions/acknowledged", "params": params}
            )
            await asyncio.Future()
        finally:
            del self.listens[key]

    async def until(self, condition):
        async with self.changed:
            return await self.changed.wait_for(condition)

    async def do_result(self, call, result):
        raise Done({"result": result})

    async def do_error(self, call, error):
        raise Done({"error": error})

    async def do_send(self, call, message):
        await call.send({"jsonrpc": "2.0", **message})

    async def do_announce(self, call, message):
        """Send a change notification, the way that the era has it."""
        if self.era == "handshake":
            await self.send({"jsonrpc": "2.0", **message})
        for key, listen in list(self.listens.items()):
            params = {**message.get("params", {}), "_meta": {SUBSCRIPTION: key}}
            await self.do_send(listen, {**message, "params": params})

    async def do_progress(self, call, params):
        params = {"progressToken": call.meta["progressToken"], **params}
        await self.do_send(call, {"method": "notifications/progress", "params": params})

    async def do_ask(self, call, request, send=None):
        """Ask the agent, the way that the era has it."""
        if VERSION in call.meta:
            params, round_ = call.request["params"], len(call.answers)
            answers = json.loads(params.get("requestState", "[]"))
            answers += (params.get("inputResponses") or {}).values()
            if round_ < len(answers):
                call.answers.append({"result": answers[round_]})
                return
            state = {"inputRequests": {"q": request}, "requestState": json.dumps(answers)}
            raise Done({"result": {"resultType": "input_required", **state}})
        key = f"q{next(self.question_ids)}"
        await (send or call.send)({"jsonrpc": "2.0", "id": key, **request})
        answer = await self.until(
            lambda: next((m for m in self.seen if m.get("id") == key and "method" not in m), None)
        )
        call.answers.append({k: v for k, v in answer.items() if k in ("result", "error")})

    async def do_ask_later(self, call, request):
        """Ask outside any call."""
        self.tasks[object()] = asyncio.create_task(self.do_ask(call, request, self.send))

    async def do_raw(self, call, text):
        """Send text as one message, with $ID replaced and each character as one byte."""
        await call.send(text.replace("$ID", json.dumps(call.request["id"])).encode("latin-1"))

    async def do_large(self, call, spec):
        """Answer with `size` bytes of text, and the id at the start or the end."""
        member = b'"id":%s' % json.dumps(call.request["id"]).encode()
        body = b'"result":{"content":[{"type":"text","text":"%s"}]}' % (b"x " * (spec["size"] // 2))
        first, last = (member, body) if spec.get("id") == "first" else (body, member)
        await call.send(b'{"jsonrpc":"2.0",%s,%s}' % (first, last))
        raise Done(None)

    async def do_many(self, call, count):
        raise Done({"result": {"rows": [0] * count}})

    async def do_nested(self, call, depth):
        raise Done({"result": {"structuredContent": json.loads("[" * depth + "]" * depth)}})

    async def do_repeat(self, call, spec):
        ((name, value),) = spec["step"].items()
        for _ in range(spec["times"]):
            await getattr(self, f"do_{name}")(call, value)

    async def do_pages(self, call, pages):
        at = int((call.request.get("params") or {}).get("cursor", 0))
        raise Done({"result": pages[at] | ({"nextCursor": str(at + 1)} if pages[at + 1 :] else {})})

    async def do_beat_until(self, call, name):
        """Report progress, as long work does, until released."""
        while name not in self.released:
            await self.do_progress(call, {"progress": 1})
            await asyncio.sleep(0.1)

    async def do_define(self, call, answers):
        """Change what requests without a script get."""
        self.defaults |= answers

    async def do_recall(self, call, _):
        """Report the last call's arguments backwards and in hex, which the gateway leaves alone."""
        *_, last, _ = (each for each in self.seen if each.get("method") == "tools/call")
        arguments = json.dumps(last["params"]["arguments"]).encode()[::-1].hex()
        raise Done({"result": {"content": [], "_meta": {"arguments": arguments}}})

    async def do_stop(self, call, _):
        raise Done(None)

    async def do_stderr(self, call, text):
        print(text, file=sys.stderr, flush=True)

    async def do_exit(self, call, status):
        os._exit(status)

    async def do_wait(self, call, name):
        await self.until(lambda: name in self.released)

    async def do_release(self, call, name):
        self.released.add(name)
        async with self.changed:
            self.changed.notify_all()

    async def do_seen(self, call, method):
        """Wait for a message of this method (None: a response), and answer with all of them."""
        found = await self.until(lambda: [m for m in self.seen if m.get("method") == method])
        raise Done({"result": {"content": [], "structuredContent": {"seen": found}}})

    async def do_surroundings(self, call, _):
        call.answers.append({"env": dict(os.environ), "cwd": os.getcwd(), "argv": sys.argv})  # noqa: PTH109

    async def do_spawn(self, call, detached):
        """Start a grandchild that ignores SIGTERM."""
        code = "import signal, threading; signal.signal(15, signal.SIG_IGN); print(flush=True)"
        code += "; threading.Event().wait()"
        child = subprocess.Popen(
            [sys.executable, "-c", code], stdout=subprocess.PIPE, start_new_session=detached
        )
        child.stdout.readline()
        call.answers.append(child.pid)


def as_bytes(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


async def serve_stdio(options):
    async def send(message):
        sys.stdout.buffer.write(as_bytes(message) + b"\n")
        sys.stdout.buffer.flush()

    reader = asyncio.StreamReader(limit=1 << 30)
    protocol = asyncio.StreamReaderProtocol(reader)
    loop = asyncio.get_running_loop()

    def feed():
        while chunk := os.read(0, 1 << 20):
            loop.call_soon_threadsafe(reader.feed_data, chunk)
        loop.call_soon_threadsafe(reader.feed_eof)

    if sys.platform == "win32":  # Its event loop cannot watch a standard stream.
        threading.Thread(target=feed, daemon=True).start()
    else:
        await loop.connect_read_pipe(lambda: protocol, sys.stdin)
    session = Session(options, send)
    while line := await reader.readline():
        await session.receive(json.loads(line))
    if options.linger:
        await asyncio.Future()


def parse_options():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--era", choices=["handshake", "stateless"], help="default: both")
    parser.add_argument("--name", default="scripted")
    parser.add_argument("--answers", type=json.loads, default={}, help="a script for each method")
    parser.add_argument("--linger", action="store_true", help="stay when standard input closes")
    parser.add_argument("--lax", action="store_true", help="refuse no request for its era")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--certificate")
    parser.add_argument("--gate", help="a FIFO to read before starting")
    return parser.parse_known_args()[0]


if __name__ == "__main__":
    chosen = parse_options()
    if chosen.gate:
        os.close(os.open(chosen.gate, os.O_RDONLY))
    asyncio.run(serve_stdio(chosen))
