"""Agents that speak raw JSON-RPC, so that a test sees exactly what the gateway sends."""

import itertools
import json
import subprocess
import threading

# No test waits longer than this for anything. It is a bound, not a measurement.
PATIENCE = 30

CAPABILITIES = {"sampling": {}, "elicitation": {"form": {}}, "roots": {"listChanged": True}}


class Inbox:
    """Items that another thread adds."""

    def __init__(self):
        self.items = []
        self._taken = set()
        self._changed = threading.Condition()

    def add(self, item):
        with self._changed:
            self.items.append(item)
            self._changed.notify_all()

    def take(self, wanted):
        """The first item that is `wanted` and has not been taken."""

        def find():
            places = (at for at, item in enumerate(self.items) if at not in self._taken)
            return next(([at] for at in places if wanted(self.items[at])), None)

        with self._changed:
            found = self._changed.wait_for(find, PATIENCE)
            assert found, f"it never came; the last items were {str(self.items[-5:])[:2000]}"
            self._taken.update(found)
            return self.items[found[0]]


class Process:
    """A program whose standard error is collected as its log."""

    def __init__(self, command, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.popen = subprocess.Popen(command, **pipes | options)
        self.pid = self.popen.pid
        self.lines = Inbox()
        self._reader = follow(self.popen.stderr, lambda line: self.lines.add(line.decode()))

    @property
    def log(self):
        return "".join(self.lines.items)

    def logged(self, text):
        return self.lines.take(lambda line: text in line)

    def wait(self):
        status = self.popen.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return status

    def close(self):
        self.popen.terminate()
        return self.wait()


def follow(lines, take):
    def read():
        for line in lines:
            take(line)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


class Agent:
    def __init__(self, era="handshake", name="test-agent", capabilities=None):
        self.era = era
        self.info = {"name": name, "version": "1"}
        self.capabilities = CAPABILITIES if capabilities is None else capabilities
        self.inbox = Inbox()
        self._ids = itertools.count(100)

    def send(self, message):
        raise NotImplementedError

    def open(self):
        """Greet the server as the era requires, and return the response."""
        if self.era == "stateless":
            return self.request("server/discover")
        params = {
            "protocolVersion": "2025-11-25",
            "capabilities": self.capabilities,
            "clientInfo": self.info,
        }
        response = self.request("initialize", params)
        if "result" in response:
            self.notify("notifications/initialized")
        return response

    def message(self, method, params=None, id=None):
        params = dict(params or {})
        if self.era == "stateless":
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": self.info,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
                **params.get("_meta", {}),
            }
        id = next(self._ids) if id is None else id
        return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}

    def start(self, method, params=None, id=None):
        message = self.message(method, params, id)
        self.send(message)
        return message["id"]

    def response(self, id):
        return self.inbox.take(
            lambda each: "id" in each and "method" not in each and each["id"] == id
        )

    def request(self, method, params=None):
        return self.response(self.start(method, params))

    def notify(self, method, params=None):
        self.send({"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})})

    def cancel(self, id):
        self.notify("notifications/cancelled", {"requestId": id, "reason": "changed my mind"})

    def expect(self, method):
        return self.inbox.take(lambda each: each.get("method") == method)

    def answer(self, question, result):
        self.send({"jsonrpc": "2.0", "id": question["id"], "result": result})

    def start_act(self, *script, tool="act", id=None, **params):
        """Have the scripted server run these steps."""
        call = {"name": tool, "arguments": {"script": list(script)}, **params}
        return self.start("tools/call", call, id)

    def act(self, *script, **params):
        return self.response(self.start_act(*script, **params))

    def report(self, *script, **params):
        """What the scripted server says of a call after running these steps."""
        return self.act(*script, **params)["result"]["structuredContent"]

    def call(self, tool, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})["result"]

    def echo(self, *blocks, **fields):
        """What the agent gets when the scripted server returns these blocks."""
        return self.act({"result": {"content": list(blocks), **fields}})["result"]

    def tool_names(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]


class StdioAgent(Agent):
    def __init__(self, process, **options):
        super().__init__(**options)
        self.process = process
        follow(process.popen.stdout, lambda line: self.inbox.add(json.loads(line)))

    def send(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    def write(self, data):
        self.process.popen.stdin.write(data)
        self.process.popen.stdin.flush()
