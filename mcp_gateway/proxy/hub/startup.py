"""Opens the conversation with every server, within the time that the agent will wait."""

import time
from collections.abc import Collection, Mapping

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import ProbeOutcome, read_probe
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field
from mcp_gateway.engine.profiles import named
from mcp_gateway.proxy.answers import opening_response
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.hub import merge
from mcp_gateway.proxy.hub.server import HubServer, PendingAnswer
from mcp_gateway.proxy.session_setup import SessionSetup

# The rest of the agent's time is for building and sending the answer.
_USABLE_SHARE = 0.9
# For a server that has just answered to answer again.
_GRACE_SECONDS = 0.5


class HubStartup:
    """Asks every server at once, and merges what has come by the time that the agent is due."""

    def __init__(self, context: Context, servers: Collection[HubServer]) -> None:
        self._context = context
        self._servers = servers
        self._started = anyio.current_time()
        if context.client.caller.is_local:
            self._started -= time.process_time()  # It has been waiting since it started us.
        # The agent's name, which says how long it waits.
        self.agent = ""
        # For the servers that join late.
        self.setup = SessionSetup()
        self.initialized = anyio.Event()

    @property
    def _wait(self) -> float:
        return self._context.settings.hub.wait_seconds or named(self.agent).wait_seconds

    def deadline(self, server: HubServer) -> float:
        """Return when to stop waiting. The time of one that never answered runs from the start."""
        start = anyio.current_time() if server.has_answered else self._started
        return start + self._wait * _USABLE_SHARE

    def list_deadline(self, server: HubServer) -> float:
        """Return when to stop waiting for a list. The first lists count as part of the start."""
        now, due = anyio.current_time(), self._started + self._wait * _USABLE_SHARE
        if server.has_answered and now < due + _GRACE_SECONDS:
            return max(due, now + _GRACE_SECONDS)
        return self.deadline(server)

    def complete_handshake(self, notification: Json) -> None:
        """Record `notifications/initialized`, and let the servers finish joining."""
        self.setup.record_notification(notification)
        self.initialized.set()

    async def initialize(self, request: Json, call: Call) -> Json:
        """Send the handshake to every server, and answer it for all of them."""
        self.setup, self.initialized = SessionSetup(), anyio.Event()
        # An agent's tasks are open to every server that can ask, so none is offered them.
        capabilities = messages.without(field(request, "params", "capabilities"), "tasks")
        self.setup.handshake = messages.replaced(request, ("params", "capabilities"), capabilities)
        answers = {
            server: server.join(self.setup, self.initialized, call, self.deadline(server))
            for server in self._servers
        }
        for answer in answers.values():
            await answer.wait()
        results = self._results(answers)
        offer = merge.offers(results, is_complete=len(results) == len(answers))
        return opening_response(request, offer)

    async def discover(self, request: Json, call: Call) -> Json:
        """Probe every server, and answer for all of them, or with the first refusal."""
        answers = {
            each: each.discover(request, call, self.deadline(each)) for each in self._servers
        }
        refusals: list[Json] = []
        always_bridge = self._context.settings.hub.bridge == "always"

        async def wait(answer: PendingAnswer) -> None:
            response = await answer.wait()
            if response is None or messages.error_code(response) == messages.INTERNAL_ERROR:
                return  # An outage says nothing of the era.
            if read_probe(response) is not ProbeOutcome.ACCEPTED and not always_bridge:
                refusals.append(response)
                waits.cancel_scope.cancel()

        async with anyio.create_task_group() as waits:
            for answer in answers.values():
                waits.start_soon(wait, answer)
        if refusals:  # The agent falls back to the handshake, which every server can be given.
            return {**refusals[0], "id": request["id"]}
        results = self._results(answers)
        is_complete = len(results) == len(answers)
        caching = merge.cache_hints(list(results.values()), is_complete=is_complete)
        return opening_response(request, merge.offers(results, is_complete=is_complete) | caching)

    def _results(self, answers: Mapping[HubServer, PendingAnswer]) -> dict[str, Json]:
        """Return the results that have come, by server, and warn of each server that is late."""
        results = {}
        for server, answer in answers.items():
            if not answer.settled.is_set():
                late = "[%s] has not answered in %g s; it may join later"
                log.warning(late, server.name, self._wait)
            elif answer.value is not None and "result" in answer.value:
                results[server.name] = field(answer.value, "result")
        return results
