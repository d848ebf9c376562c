"""Finds out whether one server needs a bridge. If it does not, messages pass as they are.

An agent that speaks both eras is left to choose, so a bridge is built only when a request would
otherwise fail. An outage is never taken for an old server.
"""

from contextlib import suppress
from enum import Enum, auto

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.eras import PROBE, Era, ProbeOutcome, read_probe
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import Json
from mcp_gateway.core.state_machine import StateMachine
from mcp_gateway.proxy.answers import method_not_found
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.supervisor import Supervisor

# Some children of the handshake era never answer a request that comes before the handshake.
_PROBE_SECONDS = 4


class EraState(Enum):
    """In which era the agent and the server have met."""

    FREE = auto()  # In none yet, and the server would still take either.
    # In none yet, but a child keeps to the era of the first request that it understands.
    TOUCHED = auto()
    STATELESS = auto()
    HANDSHAKE = auto()  # From the moment that the agent offers one.
    AS_STATELESS = auto()  # A stateless agent, bridged to a server of the handshake era.
    AS_HANDSHAKE = auto()  # The other way round.


_TRANSITIONS = {
    EraState.FREE: (EraState.TOUCHED, EraState.HANDSHAKE),
    EraState.TOUCHED: (
        EraState.FREE,
        EraState.STATELESS,
        EraState.AS_STATELESS,
        EraState.HANDSHAKE,
    ),
    EraState.STATELESS: (EraState.HANDSHAKE,),
    EraState.AS_STATELESS: (EraState.HANDSHAKE,),
    EraState.HANDSHAKE: (EraState.AS_HANDSHAKE, EraState.FREE),
    EraState.AS_HANDSHAKE: (),
}
_UNDECIDED = (EraState.FREE, EraState.TOUCHED)
_AFTER_HANDSHAKE = (EraState.HANDSHAKE, EraState.AS_HANDSHAKE)


class EraSwitch:
    """Sends each request straight on, or over a bridge. The bridges are imported when needed."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._agent_side = self._side = side
        # `_side` is looked up for each message, since a bridge replaces it.
        switched = Channel(lambda each: self._side.notify(each), lambda each: self._side.ask(each))
        server = connect(context, switched)
        assert isinstance(server, Supervisor)
        self._server = server
        self._route: Upstream = server
        self._state = StateMachine(_TRANSITIONS)
        self._probing = anyio.Lock()
        # What a server of the handshake era answered to the probe.
        self._refusal: Json | None = None

    async def exchange(self, request: Json, call: Call) -> Json:
        if self._state.now in _AFTER_HANDSHAKE:
            return await self._route.exchange(request, call)
        if request["method"] == "initialize":
            return await self._initialize(request, call)
        if request["method"] == PROBE and call.era is Era.STATELESS:
            return await self._discover(request, call)
        if self._state.now in _UNDECIDED and call.era is Era.STATELESS:
            await self._probe(call.new_request(PROBE), call.aside())
            await self._bridge_if_refused(call)
        return await self._route.exchange(request, call)

    async def notify(self, notification: Json) -> None:
        await self._route.notify(notification)

    async def _initialize(self, request: Json, call: Call) -> Json:
        """Send the agent's handshake, and bridge to the server if it turns out to be stateless."""
        if self._state.now is not EraState.FREE:
            self._server.start_over()
        self._state.move(EraState.HANDSHAKE)
        self._route, self._side = self._server, self._agent_side
        response: Json = {}
        try:
            response = await self._server.exchange(request, call)
            if "result" not in response:
                response = await self._open_as_handshake(request, call) or response
            return response
        finally:
            if "result" not in response:
                self._state.move(EraState.FREE)

    async def _open_as_handshake(self, initialize: Json, call: Call) -> Json | None:
        from mcp_gateway.proxy.eras.as_handshake import AsHandshakeServer

        bridge = AsHandshakeServer(self._server, self._agent_side, self._context.background)
        response = await bridge.open(initialize, call)
        if response is not None:
            self._state.move(EraState.AS_HANDSHAKE)
            self._route, self._side = bridge, bridge.server_side
        return response

    async def _discover(self, request: Json, call: Call) -> Json:
        """Answer the agent's probe: from the server or a bridge, or with the server's refusal."""
        if self._state.now in _UNDECIDED:
            response = await self._probe(request, call)
            if response is not None:
                return response
        context = self._context
        # A link to a shared child speaks only the handshake era, whatever the child does.
        is_shared = context.server.shared and context.gateway.is_hosted
        always_bridge = is_shared or context.settings.hub.bridge == "always"
        if always_bridge:
            await self._bridge_if_refused(call)
        is_bridged = always_bridge and self._state.now is EraState.AS_STATELESS
        if self._refusal is not None and not is_bridged:
            # An agent that speaks both eras now falls back, and no bridge is needed.
            return {**self._refusal, "id": request["id"]}
        return await self._route.exchange(request, call)

    async def _probe(self, request: Json, call: Call) -> Json | None:
        """Learn the server's era, and return its answer unless that shows the handshake era."""
        async with self._probing:
            if self._state.now in _AFTER_HANDSHAKE:
                raise UnavailableError("The agent has moved on to a handshake.")
            if self._state.now not in _UNDECIDED:
                return None
            self._touch()
            response = await self._ask_era(request, call)
            if self._state.now is EraState.AS_STATELESS:
                self._refusal = method_not_found(request)
                return None
            if response is None or self._state.now is not EraState.TOUCHED:
                return response  # A handshake has overtaken it.
            return self._conclude(response, call)

    def _conclude(self, response: Json, call: Call) -> Json | None:
        """Move to the state that the answer to the probe shows, and return as `_probe` does."""
        if read_probe(response) is not ProbeOutcome.HANDSHAKE_ONLY:
            self._state.move(EraState.STATELESS)
            self._refusal = None
            return response
        if messages.CLIENT_CAPABILITIES not in call.envelope:
            return response  # A stateless server would refuse such a probe too.
        self._refusal = response
        if "result" not in response:
            self._state.move(EraState.FREE)
        return None

    async def _ask_era(self, request: Json, call: Call) -> Json | None:
        """Send the probe. If the server ignores it or dies of it, bridge and return None."""
        if self._context.server.url is not None:
            return await self._server.exchange(request, call)
        for is_last in (False, True):
            try:
                return await self._probe_child(request, call)
            except UnavailableError:
                if self._state.now in _AFTER_HANDSHAKE:
                    raise
                # Once may be chance, and an outage must not be taken for an old server.
                if is_last and not await self._try_to_bridge(call):
                    raise
        return None

    async def _probe_child(self, request: Json, call: Call) -> Json | None:
        """Race the probe against a later handshake. Return None if the handshake wins."""
        has_tried = False
        async with open_background() as race:

            async def handshake_after_delay() -> None:
                nonlocal has_tried
                await anyio.sleep(_PROBE_SECONDS)
                has_tried = True
                # A child that is only slow to start answers the probe first.
                with suppress(GatewayError):  # The probe's own failure is the one to report.
                    if await self._try_to_bridge(call):
                        race.close()

            race.spawn(handshake_after_delay)
            response = await self._server.exchange(request, call)
            is_old = read_probe(response) is ProbeOutcome.HANDSHAKE_ONLY
            if has_tried and is_old and self._state.now is EraState.TOUCHED:
                # It is about to accept that handshake, and may not accept another.
                self._server.start_over()
            return response
        return None

    async def _bridge_if_refused(self, call: Call) -> None:
        if self._refusal is not None and self._state.now in _UNDECIDED:
            async with self._probing:
                await self._try_to_bridge(call)

    async def _try_to_bridge(self, call: Call) -> bool:
        """Try a handshake on the agent's behalf, and return whether that bridged the server."""
        if self._state.now not in _UNDECIDED:
            return False
        from mcp_gateway.proxy.eras.as_stateless import AsStatelessServer

        self._touch()
        bridge = AsStatelessServer(self._server, self._context)
        self._side = bridge.server_side
        try:
            if await bridge.open(call) and self._state.now is EraState.TOUCHED:
                self._state.move(EraState.AS_STATELESS)
                self._route = bridge
        finally:
            if self._route is not bridge and self._side is bridge.server_side:
                self._side = self._agent_side
        return self._route is bridge

    def _touch(self) -> None:
        if self._state.now is EraState.FREE:
            self._state.move(EraState.TOUCHED)
