"""Carrying out the write-back table, whose last rows need the settings, the server and the user."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from anyio import to_thread

from mcp_gateway.core import shapes
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError, RefusedError
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field, objects, replaced
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.write_back import overwrites, wording
from mcp_gateway.engine.write_back.arguments import Arguments
from mcp_gateway.engine.write_back.decision import Decision, Permissions
from mcp_gateway.engine.write_back.obstacles import Reason
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.consent import Consent
from mcp_gateway.proxy.store import Store


@dataclass
class WriteBack:
    """One tool call that may hold masks."""

    client: Client
    server: ServerPlace
    call: Call
    # It learns each value that goes somewhere new, so that no echo shows it.
    redactor: Redactor
    counts: Store
    limits: Limits
    list_tools: Callable[[], Awaitable[Json]]
    # It blocks, and is called only for a mask that does not go back to where it came from.
    load_permissions: Callable[[], Permissions] = Permissions
    # The server's table in gateway.toml, if it can have one.
    table: str | None = None

    async def exchange(self, request: Json, send: Callable[[Json], Awaitable[Json]]) -> Json:
        """Send the call with real values in place of its masks. Raises RefusedError."""
        consent = Consent(request, self.call, self.client.tags, self.counts)
        params = field(request, "params")
        if not (given := field(params, "arguments")):
            return await send(request)
        arguments = Arguments(self.server, str(params.get("name")), given, self.call.attached)
        decide = partial(self._decide, arguments)
        forward = partial(self._forward, consent.request, send)

        decision = await decide(permissions := Permissions())
        if decision.obstacles:
            permissions = await to_thread.run_sync(self.load_permissions)
        if permissions != Permissions():
            decision = await decide(permissions)
        if not decision.obstacles:
            return await forward(decision)

        reasons = {each.reason for each in decision.obstacles}
        if Reason.DAMAGED not in reasons and await self._is_read_only(arguments.tool):
            return _with_note(await forward(decision), decision)
        if reasons != {Reason.ELSEWHERE} or not consent.can_ask:
            raise self._refusal(arguments, decision, can_ask=consent.can_ask)

        question = self.redactor.text(wording.question(decision.obstacles, arguments))
        is_agreed = await consent.answer_to(question)
        if is_agreed is None:
            return consent.asking(question)
        if is_agreed:
            uses = {each.use.key for each in decision.obstacles}
            decision = await decide(replace(permissions, agreed=uses))
        if decision.obstacles:
            raise self._refusal(arguments, decision, was_declined=not is_agreed)
        return consent.carried_over(await forward(decision), question)

    async def _decide(self, arguments: Arguments, permissions: Permissions) -> Decision:
        facts = self.client.masks, arguments, permissions
        return await to_thread.run_sync(effort.within, self.limits.check_seconds, Decision, *facts)

    async def _forward(
        self, request: Json, send: Callable[[Json], Awaitable[Json]], decision: Decision
    ) -> Json:
        for value in decision.restored:
            self.client.found.learn_restored(value.encode(errors="surrogatepass"))
        for mask, value in decision.released.items():
            self.redactor.learn(value, source=mask)
            tool = request["params"].get("name")
            log.info("[%s] the tool %.100r got the value of %s", self.server.name, tool, mask)
        return await send(replaced(request, ("params", "arguments"), decision.arguments))

    def _refusal(
        self,
        arguments: Arguments,
        decision: Decision,
        *,
        can_ask: bool = False,
        was_declined: bool = False,
    ) -> RefusedError:
        obstacles = decision.obstacles
        if can_ask:  # The others are put to the user once these are mended.
            obstacles = [each for each in obstacles if each.reason is not Reason.ELSEWHERE]
        if event := overwrites.guard_against(arguments, obstacles):
            self.client.masks.record(event)
        return RefusedError(wording.refusal(obstacles, self.table, was_declined=was_declined))

    async def _is_read_only(self, name: str) -> bool:
        try:
            tools = objects((await self.list_tools()).get("tools"))
        except GatewayError:
            return False
        hints = [field(each, "annotations") for each in tools if each.get("name") == name]
        return bool(hints) and all(each.get("readOnlyHint") is True for each in hints)


def _with_note(response: Json, decision: Decision) -> Json:
    masks = [each for each in decision.obstacles if each.use.site.kind == "tagged"]
    if not (masks and field(response, "result")):
        return response
    return {**response, "result": shapes.with_note(response["result"], wording.not_restored(masks))}
