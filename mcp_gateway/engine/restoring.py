"""Carries out the table of `write_back/decision.py`, asking the settings, server and user."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mcp_gateway.core.errors import GatewayError, RefusedError
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import field
from mcp_gateway.core.processed import Origin
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.services import Services
from mcp_gateway.engine.state import EngineState
from mcp_gateway.engine.write_back import overwrites, wording
from mcp_gateway.engine.write_back.arguments import Arguments
from mcp_gateway.engine.write_back.decision import Decision, Permissions
from mcp_gateway.engine.write_back.obstacles import Obstacle, Reason
from mcp_gateway.engine.write_back.places import ServerPlace


class Restored(NamedTuple):
    """A call's arguments, as its server is to get them."""

    arguments: object
    # To add to the result, if a read-only tool gets masks as they are.
    note: str = ""


class Question(NamedTuple):
    """What to ask the user before a value goes somewhere new."""

    text: str
    # Takes whether they agreed, and blocks. Raises RefusedError.
    answer: Callable[[bool], Restored]


class Restorer:
    """Restores the masks of one tool call."""

    def __init__(
        self, state: EngineState, origin: Origin, services: Services, attached: tuple[str, ...]
    ) -> None:
        self._state = state
        self._services = services
        self._server = state.server(origin.server)
        params = field(origin.request or {}, "params")
        place = ServerPlace(origin.server, self._server.is_local)
        self._call = Arguments(place, str(params.get("name")), field(params, "arguments"), attached)

    def restore(self, *, can_ask: bool) -> Restored | Question:
        """Go down the table until a row fits. Raises RefusedError."""
        permissions = Permissions()
        decision = self._decide(permissions)
        if decision.obstacles:  # Only now, since it reads the settings anew.
            permissions = self._services.load_permissions() or permissions
        if permissions != Permissions():
            decision = self._decide(permissions)
        if not decision.obstacles:
            return self._accept(decision)

        reasons = {each.reason for each in decision.obstacles}
        if Reason.DAMAGED not in reasons and self._is_read_only():
            return self._accept(decision)
        if not can_ask:
            raise self._refusal(decision.obstacles)
        if reasons != {Reason.ELSEWHERE}:  # The user is asked once the rest is put right.
            raise self._refusal([x for x in decision.obstacles if x.reason is not Reason.ELSEWHERE])
        text = self._state.redactor.redact(wording.question(decision.obstacles, self._call))
        return Question(text, partial(self._answer, decision.obstacles, permissions))

    def _answer(self, asked: list[Obstacle], permissions: Permissions, is_agreed: bool) -> Restored:
        if not is_agreed:
            raise self._refusal(asked, was_declined=True)
        decision = self._decide(replace(permissions, agreed={each.use.key for each in asked}))
        if decision.obstacles:
            raise self._refusal(decision.obstacles)
        return self._accept(decision)

    def _decide(self, permissions: Permissions) -> Decision:
        seconds = self._state.options.limits.check_seconds
        return effort.within(seconds, Decision, self._state.memory.masks, self._call, permissions)

    def _accept(self, decision: Decision) -> Restored:
        """Learn each value that the server gets, so that no echo of it is shown."""
        for value in decision.restored:
            self._state.memory.found.learn_restored(value.encode(errors="surrogatepass"))
        for mask, value in decision.released.items():
            self._state.redactor.learn(value, source=mask)
            server, tool = self._server.name, self._call.tool
            log.info("[%s] the tool %.100r got the value of %s", server, tool, mask)
        passed = [each for each in decision.obstacles if each.use.site.kind == "tagged"]
        return Restored(decision.arguments, wording.not_restored(passed) if passed else "")

    def _refusal(self, obstacles: list[Obstacle], *, was_declined: bool = False) -> RefusedError:
        """Build the error, and record it, so that a placeholder cannot take the mask's place."""
        if event := overwrites.guard_against(self._call, obstacles):
            self._state.memory.masks.record(event)
        return RefusedError(
            wording.refusal(obstacles, self._server.table, was_declined=was_declined)
        )

    def _is_read_only(self) -> bool:
        try:
            tools = self._services.find_tools(self._call.tool)
        except GatewayError:
            return False
        hints = [field(each, "annotations").get("readOnlyHint") for each in tools]
        return bool(hints) and all(each is True for each in hints)
