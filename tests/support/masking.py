"""Reading masked text and writing it back: through a gateway, or with no processes."""

import json

import anyio

from mcp_gateway.core.call import Call, Caller
from mcp_gateway.core.errors import RefusedError
from mcp_gateway.core.messages import map_strings
from mcp_gateway.core.processed import Origin
from mcp_gateway.engine import notes
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.services import Services
from mcp_gateway.engine.state import Options, ServerOptions
from mcp_gateway.engine.write_back.decision import Permissions
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.consent import send_restored
from mcp_gateway.proxy.store import MemoryStore
from tests.support.setups import SECRET, text

TOOLS = [{"name": "search", "annotations": {"readOnlyHint": True}}, {"name": "write"}]
REDACTOR = Redactor([SECRET])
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


class Session(Services):
    """A gateway for one user. Another with the same `key` is that user's too."""

    def __init__(self, key=b"k" * 32):
        self.client = Client(Caller(), tags=Tags(lambda: key))
        self.redactor = REDACTOR.fork().finding(self.client.found)
        self.permissions = Permissions()
        # What the user says to a question, or None if the agent cannot ask.
        self.answer = None
        self.questions = []
        self.refusal = self.response = None

    def engine(self, server):
        options = Options(tags_masks=True, restores_masks=True)
        servers = [ServerOptions(server, True, is_local=True, table=f"servers.{server}")]
        return Engine(self.redactor, self.client, options, servers)

    def list_tools(self):
        return {"tools": TOOLS}

    def load_permissions(self):
        return self.permissions

    def clean(self, message, request, server="s"):
        return self.engine(server).mask(message, Origin(server, request)).message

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

        async def ask(question):
            self.questions.append(question["params"]["message"])
            return {"result": self.answer}

        async def send(request):
            sent.append(request["params"]["arguments"])
            return {"result": {"content": []}}

        request = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        engine = self.engine(server)
        if not engine.may_need_restoring(request):
            return arguments
        capabilities = {} if self.answer is None else {"elicitation": {}}
        call = Call(self.client.caller, ask=ask, capabilities=capabilities)
        try:
            origin = Origin(server, request)
            self.response = await send_restored(engine, origin, call, self, MemoryStore(), send)
        except RefusedError as error:
            self.refusal = str(error)
            return None
        return sent[0]
