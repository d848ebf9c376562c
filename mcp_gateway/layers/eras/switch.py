"""Finding out whether one server needs a bridge. If it does not, messages pass as they are."""

from collections.abc import Callable
from contextlib import suppress

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background, open_background
from mcp_gateway.core.errors import GatewayError, Unavailable
from mcp_gateway.core.exchange import Channel, Upstream
from mcp_gateway.core.messages import Json, field
from mcp_gateway.layers.eras.as_handshake import AsHandshake
from mcp_gateway.layers.eras.as_stateless import AsStateless
from mcp_gateway.layers.supervisor import Supervisor

# Some children of the handshake era never answer a request that comes before the handshake.
_PROBE_SECONDS = 4
# Only a stateless server sends these.
_STATELESS_ERRORS = (messages.HEADER_MISMATCH, messages.MISSING_CAPABILITY)


class EraSwitch:
    def __init__(
        self,
        side: Channel,
        supervise: Callable[[Channel], Supervisor],
        background: Background,
        *,
        is_child: bool,
        always_bridge: bool,
    ) -> None:
        self._agent_side = self._side = side
        self._server = supervise(Channel(self._side_notify, self._side_ask))
        self._background = background
        self._is_child = is_child
        self._always_bridge = always_bridge
        self._probing = anyio.Lock()
        # Whom to send to, once that is known.
        self._route: Upstream | None = None
        self._refusal: Json | None = None
        self._agent_shook_hands = False
        # A child keeps to the era of the first request that it understands.
        self._may_be_locked = False

    async def exchange(self, request: Json, channel: Channel) -> Json:
        if request["method"] == "initialize" and not self._agent_shook_hands:
            return await self._initialize(request, channel)
        if self._agent_shook_hands or not messages.is_stateless(request):
            return await (self._route or self._server).exchange(request, channel)
        if request["method"] == "server/discover":
            return await self._discover(request, channel)
        if self._route is None:
            await self._probe(messages.new_request("server/discover", like=request), Channel())
        if self._route is None and self._refusal is not None:
            await self._bridge(request)
        return await (self._route or self._server).exchange(request, channel)

    async def notify(self, notification: Json) -> None:
        await (self._route or self._server).notify(notification)

    async def _initialize(self, request: Json, channel: Channel) -> Json:
        if self._may_be_locked:
            self._server.start_over()
        self._agent_shook_hands, self._may_be_locked = True, False
        self._route, self._side = None, self._agent_side
        response: Json = {}
        try:
            response = await self._server.exchange(request, channel)
            if "result" not in response:
                bridge = AsHandshake(self._server, self._agent_side, self._background)
                if greeting := await bridge.open(request):
                    self._route, self._side, response = bridge, bridge.server_side, greeting
            return response
        finally:
            self._agent_shook_hands = "result" in response

    async def _discover(self, request: Json, channel: Channel) -> Json:
        if self._route is None and (response := await self._probe(request, channel)):
            return response
        if self._refusal is not None and self._always_bridge and self._route is None:
            await self._bridge(request)
        if self._refusal is not None and not (self._always_bridge and self._route):
            # An agent that speaks both eras now falls back, and no bridge is needed.
            return {**self._refusal, "id": request["id"]}
        return await (self._route or self._server).exchange(request, channel)

    async def _probe(self, request: Json, channel: Channel) -> Json | None:
        """Learn the server's era. Returns its answer, unless that shows the handshake era."""
        async with self._probing:
            if self._agent_shook_hands:
                raise Unavailable("The agent has moved on to a handshake.")
            if self._route is not None:
                return None
            self._may_be_locked = True
            response = await self._ask_era(request, channel)
            if response is None:
                self._refusal = messages.error_response(
                    None, messages.METHOD_NOT_FOUND, "Method not found"
                )
                return None
            if _shows_stateless(response):
                self._route, self._refusal = self._server, None
            elif messages.CLIENT_CAPABILITIES in messages.request_meta(request):
                self._refusal, self._may_be_locked = response, "result" in response
                return None
            return response

    async def _ask_era(self, request: Json, channel: Channel) -> Json | None:
        """None if the server turns out to ignore the probe, or to die of it; it is then bridged."""
        if not self._is_child:
            return await self._server.exchange(request, channel)
        for is_last in (False, True):
            try:
                return await self._probe_child(request, channel)
            except Unavailable:
                if self._agent_shook_hands:
                    raise
                # Once may be chance, and an outage must not be taken for an old server.
                if is_last and not await self._open_bridge(request):
                    raise
        return None

    async def _probe_child(self, request: Json, channel: Channel) -> Json | None:
        has_tried = False
        async with open_background() as race:

            async def try_handshake() -> None:
                nonlocal has_tried
                await anyio.sleep(_PROBE_SECONDS)
                has_tried = True
                # A child that is only slow to start answers the probe first.
                with suppress(GatewayError):  # The probe's own failure is the one to report.
                    if await self._open_bridge(request):
                        race.close()

            race.spawn(try_handshake)
            response = await self._server.exchange(request, channel)
            if has_tried and not _shows_stateless(response):
                # It is about to accept that handshake, and may not accept another.
                self._server.start_over()
            return response
        return None

    async def _bridge(self, request: Json) -> None:
        async with self._probing:
            if self._route is None:
                await self._open_bridge(request)

    async def _open_bridge(self, request: Json) -> bool:
        if self._agent_shook_hands:
            return False
        bridge = AsStateless(self._server, self._background)
        self._side, self._may_be_locked = bridge.server_side, True
        try:
            if await bridge.open(request):
                self._route = bridge
        finally:
            if self._route is not bridge:
                self._side = self._agent_side
        return self._route is bridge

    async def _side_notify(self, notification: Json) -> None:
        await self._side.notify(notification)

    async def _side_ask(self, question: Json) -> Json:
        return await self._side.ask(question)


def _shows_stateless(response: Json) -> bool:
    if messages.error_code(response) in _STATELESS_ERRORS:
        return True
    offered = field(response, "result").get("supportedVersions")
    if messages.error_code(response) == messages.UNSUPPORTED_VERSION:
        offered = field(response, "error", "data").get("supported")
    return isinstance(offered, list) and any(
        version not in messages.HANDSHAKE_VERSIONS for version in offered
    )
