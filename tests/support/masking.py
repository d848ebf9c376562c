"""Reading masked text and writing it back: through a gateway, or with no processes."""

import json

import anyio

from mcp_gateway.core.call import Call, Caller
from mcp_gateway.core.errors import RefusedError
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import map_strings
from mcp_gateway.engine import notes
from mcp_gateway.engine.cleaning.cleaner import Cleaner
from mcp_gateway.engine.cleaning.rules import Rules
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.write_back.decision import Permissions
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.engine.write_back.screening import needs_check
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.store import MemoryStore
from mcp_gateway.proxy.write_back import WriteBack
from tests.support.setups import SECRET, text

TOOLS = {"tools": [{"name": "search", "annotations": {"readOnlyHint": True}}, {"name": "write"}]}
YES = {"action": "accept", "content": {"allow": True}}


def read_through(agent, content, path=".env", tool="act"):
    """What an agent is shown when the scripted server gives this as a file's text."""
    result = map_strings({"content": [text(content)]}, notes.quote)
    return agent.call(tool, path=path, script=[{"result": result}])["content"][0]["text"]


def arrived(agent, tool="act", **arguments):
    """A call's arguments as the scripted server got them."""
    result = agent.call(tool, **arguments, script=[{"result": {"content": []}}])
    assert not result.get("isError"), result
    return last_arguments(agent, tool)


def last_arguments(agent, tool="act"):
    recalled = agent.act({"recall": None}, tool=tool)["result"]["_meta"]["arguments"]
    return json.loads(bytes.fromhex(recalled)[::-1])


class Session:
    """A gateway for one user. Another with the same `key` is that user's too."""

    def __init__(self, key=b"k" * 32):
        self.client = Client(Caller(), Tags(lambda: key))
        self.redactor = Redactor([SECRET]).finding(self.client.found)
        self.permissions = Permissions()
        # What the user says to a question, or None if the agent cannot ask.
        self.answer = None
        self.questions = []
        self.refusal = self.response = None

    def clean(self, message, request, server="s"):
        client = self.client
        rules = Rules(self.redactor, server, masks=client.masks, tags=client.tags, is_local=True)
        return Cleaner(rules).to_agent(message, request)

    def result(self, result, tool="read_file", server="s", **arguments):
        request = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        return self.clean({"result": result}, request, server)["result"]

    def read(self, content, tool="read_file", **arguments):
        result = self.result({"content": [text(content)]}, tool, **(arguments or {"path": ".env"}))
        return result["content"][0]["text"]

    def call(self, tool="write", server="s", **arguments):
        """The arguments that the server gets, or None if the call is refused."""
        return anyio.run(self._call, tool, server, arguments)

    def write(self, content, path=".env"):
        sent = self.call(path=path, content=content)
        return sent and sent["content"]

    async def _call(self, tool, server, arguments):
        sent = []

        async def list_tools():
            return TOOLS

        async def ask(question):
            self.questions.append(question["params"]["message"])
            return {"result": self.answer}

        async def send(request):
            sent.append(request["params"]["arguments"])
            return {"result": {"content": []}}

        request = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        if not needs_check(request, self.client.masks):
            return arguments
        capabilities = {} if self.answer is None else {"elicitation": {}}
        write_back = WriteBack(
            self.client,
            ServerPlace(server, is_local=True),
            Call(self.client.caller, ask=ask, capabilities=capabilities),
            self.redactor,
            MemoryStore(),
            Limits(),
            list_tools,
            lambda: self.permissions,
            f"servers.{server}",
        )
        try:
            self.response = await write_back.exchange(request, send)
        except RefusedError as error:
            self.refusal = str(error)
            return None
        return sent[0]
