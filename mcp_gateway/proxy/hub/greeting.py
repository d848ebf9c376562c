"""Opening the conversation with every server, within the time that the agent will wait."""

import time
from collections.abc import Mapping

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import Probed, read_probe
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field
from mcp_gateway.engine.profiles import named
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.hub import merge
from mcp_gateway.proxy.hub.member import Fetch, HubServer

# For building and sending the answer.
_MARGIN = 0.9
# For a server that has just answered to answer again.
_GRACE_SECONDS = 0.5


class Greeter:
    """Greets every server at once, and merges what has come by the time that the agent is due."""

    def __init__(self, context: Context, members: Mapping[str, HubServer]) -> None:
        self._context = context
        self._members = members.values()
        self._started = anyio.current_time()
        if context.client.caller.is_local:
            self._started -= time.process_time()  # It has been waiting since it started us.
        self._agent = ""
        self._initialized = anyio.Event()
        # What a server that joins late has missed.
        self._setup: dict[str, Json] = {}

    @property
    def _wait(self) -> float:
        chosen = self._context.settings.hub.wait_seconds
        return chosen or named(self._agent).wait_seconds

    def deadline(self, member: HubServer) -> float:
        """A server that has never answered has had its time since the start."""
        start = anyio.current_time() if member.has_answered else self._started
        return start + self._wait * _MARGIN

    def list_deadline(self, member: HubServer) -> float:
        """The first lists share the greeting's time, since the agent's start-up is both."""
        now, due = anyio.current_time(), self._started + self._wait * _MARGIN
        if member.has_answered and now < due + _GRACE_SECONDS:
            return max(due, now + _GRACE_SECONDS)
        return self.deadline(member)

    def note_agent(self, call: Call) -> None:
        self._agent = call.agent or self._agent

    def note_setup(self, message: Json) -> None:
        self._setup[message["method"]] = message
        self._initialized.set()

    def assume_initialized(self) -> None:
        """Some agents go on without saying so."""
        if not self._initialized.is_set():
            self.note_setup(messages.notification(messages.INITIALIZED))

    async def initialize(self, request: Json, call: Call) -> Json:
        self._initialized, self._setup = anyio.Event(), {}
        # An agent's tasks are open to every server that can ask, so none is offered them.
        capabilities = messages.without(field(request, "params", "capabilities"), "tasks")
        shared = messages.replaced(request, ("params", "capabilities"), capabilities)
        fetches = {
            member: member.initialize(shared, call, self.deadline(member), self._missed)
            for member in self._members
        }
        for fetch in fetches.values():
            await fetch.wait()
        results = self._results(fetches)
        result = {
            "protocolVersion": messages.agreed_version(request),
            "serverInfo": messages.GATEWAY_INFO,
            **merge.greeting(results, is_complete=len(results) == len(fetches)),
        }
        return messages.result_response(request, result)

    async def discover(self, request: Json, call: Call) -> Json:
        fetches = {
            each: each.discover(request, call, self.deadline(each)) for each in self._members
        }
        refusals: list[Json] = []
        always_bridge = self._context.settings.hub.bridge == "always"

        async def wait(fetch: Fetch) -> None:
            response = await fetch.wait()
            if response is None or messages.error_code(response) == messages.INTERNAL_ERROR:
                return  # An outage says nothing of the era.
            if read_probe(response) is not Probed.ACCEPTED and not always_bridge:
                refusals.append(response)
                waits.cancel_scope.cancel()

        async with anyio.create_task_group() as waits:
            for fetch in fetches.values():
                waits.start_soon(wait, fetch)
        if refusals:  # The agent falls back to the handshake, which every server can be given.
            return {**refusals[0], "id": request["id"]}
        results = self._results(fetches)
        is_complete = len(results) == len(fetches)
        result = {
            "supportedVersions": [messages.STATELESS_VERSION],
            **merge.greeting(results, is_complete=is_complete),
            **merge.cache_hints(list(results.values()), is_complete=is_complete),
            "_meta": {messages.SERVER_INFO: messages.GATEWAY_INFO},
        }
        return messages.result_response(request, result)

    async def _missed(self) -> list[Json]:
        await self._initialized.wait()
        return list(self._setup.values())

    def _results(self, fetches: Mapping[HubServer, Fetch]) -> dict[str, Json]:
        for member, fetch in fetches.items():
            if not fetch.settled.is_set():
                log.warning(
                    "[%s] has not answered in %g s; it may join later", member.name, self._wait
                )
        return {
            member.name: field(fetch.value, "result")
            for member, fetch in fetches.items()
            if fetch.value is not None and "result" in fetch.value
        }
