"""Presents a stateless server to an agent of the handshake era."""

import uuid

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.codec import encode
from mcp_gateway.core.eras import PROBE, Era, ProbeOutcome, read_probe
from mcp_gateway.core.errors import GatewayError, InvalidParamsError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import Json, field, objects, without
from mcp_gateway.proxy.answers import offer_in, opening_response
from mcp_gateway.proxy.subscriptions import announced_lists, build_filter, keep_listening

# A server that never stops asking must not keep a call alive for ever.
_MAX_ROUNDS = 100
# Between rounds in which the server asks nothing and only wants to be called again.
_POLL_SECONDS = 0.25
_ACKNOWLEDGE_SECONDS = 2
_STATELESS_FIELDS = ("resultType", "ttlMs", "cacheScope")


class AsHandshakeServer:
    """Answers the handshake itself, and repeats what that said in every request."""

    def __init__(self, server: Upstream, agent_side: Channel, background: Background) -> None:
        self._server = server
        self._agent_side = agent_side
        self._background = background
        self._envelope: Json = {}
        self._capabilities: Json = {}
        self._uris: dict[str, None] = {}
        self._listening: anyio.CancelScope | None = None
        self.server_side = Channel(self._forward)

    async def open(self, initialize: Json, call: Call) -> Json | None:
        """Probe the server and answer the handshake. Return None if it is not stateless either."""
        params = field(initialize, "params")
        capabilities = without(field(params, "capabilities"), "tasks", "extensions")
        self._envelope = {
            messages.VERSION: messages.STATELESS_VERSION,
            messages.CLIENT_INFO: params.get("clientInfo", messages.GATEWAY_INFO),
            messages.CLIENT_CAPABILITIES: capabilities,
        }
        try:
            probe = self._with_envelope(messages.new_request(PROBE))
            response = await self._server.exchange(probe, self._bridged(call.aside()))
        except GatewayError:
            return None
        if read_probe(response) is not ProbeOutcome.ACCEPTED:
            return None
        found = field(response, "result")
        self._capabilities = field(found, "capabilities")
        if "logging" in self._capabilities:
            self._envelope[messages.LOG_LEVEL] = "info"
        await self._listen(call)
        server_info = field(found, "_meta", messages.SERVER_INFO)
        return opening_response(initialize, offer_in(found, "extensions"), server_info)

    async def exchange(self, request: Json, call: Call) -> Json:
        method, params = request["method"], field(request, "params")
        if method == "logging/setLevel":
            if params.get("level") not in messages.LOG_LEVELS:  # It would spoil every later call.
                levels = ", ".join(messages.LOG_LEVELS)
                raise InvalidParamsError(f"The level must be one of {levels}.")
            self._envelope[messages.LOG_LEVEL] = params["level"]
        elif method == "resources/subscribe":
            self._uris[str(params.get("uri"))] = None
            await self._listen(call)
        elif method == "resources/unsubscribe":
            self._uris.pop(str(params.get("uri")), None)
            await self._listen(call)
        elif method != "ping":
            return await self._call(request, self._bridged(call))
        return messages.result_response(request, {})

    async def notify(self, notification: Json) -> None:
        """Drop the notification. A stateless server asks for what it needs in each call."""

    async def _call(self, request: Json, call: Call) -> Json:
        """Send a request, and again with the agent's answers for as long as the server asks."""
        answers: Json = {}
        for _ in range(_MAX_ROUNDS):
            response = await self._server.exchange(self._with_envelope(request, answers), call)
            result = field(response, "result")
            if "result" not in response:
                return response
            if result.get("resultType") != "input_required":
                return {**response, "result": _to_handshake_era(request["method"], result)}
            answers = {key: result[key] for key in ("requestState",) if key in result}
            if questions := field(result, "inputRequests"):
                answers["inputResponses"] = {
                    key: await _ask(call, field(questions, key)) for key in questions
                }
            else:
                await anyio.sleep(_POLL_SECONDS)
        raise GatewayError(f"The server still asked for input after {_MAX_ROUNDS} rounds.")

    def _with_envelope(self, request: Json, answers: Json | None = None) -> Json:
        meta = messages.request_meta(request) | self._envelope
        params = {**without(field(request, "params"), "task"), **(answers or {}), "_meta": meta}
        return {**request, "params": params}

    def _bridged(self, call: Call) -> Call:
        return call.bridged(Era.STATELESS, without(self._envelope, messages.LOG_LEVEL))

    async def _listen(self, call: Call) -> None:
        """Replace the subscription with one for what the agent wants now, leaving no gap."""
        lists = announced_lists(self._capabilities)
        earlier, self._listening = self._listening, anyio.CancelScope()
        try:
            if wanted := build_filter(lists, list(self._uris)):
                acknowledged = anyio.Event()
                self._background.spawn(self._follow, call, wanted, self._listening, acknowledged)
                with anyio.move_on_after(_ACKNOWLEDGE_SECONDS):
                    await acknowledged.wait()
        finally:
            if earlier is not None:
                earlier.cancel()

    async def _follow(
        self, call: Call, wanted: Json, scope: anyio.CancelScope, settled: anyio.Event
    ) -> None:
        async def relay(notification: Json) -> None:
            if notification["method"] == messages.ACKNOWLEDGED:
                settled.set()
            else:
                await self._forward(notification)

        request = self._with_envelope(
            messages.new_request(messages.LISTEN, {"notifications": wanted})
        )
        request["params"]["_meta"].pop(messages.LOG_LEVEL, None)
        own = self._bridged(call.aside()).through(relay)
        with scope:
            await keep_listening(self._server.exchange, request, own, for_ever=True)
        settled.set()

    async def _forward(self, notification: Json) -> None:
        """Pass a notification to the agent, without the id of the bridge's subscription."""
        params = field(notification, "params")
        meta = without(field(params, "_meta"), messages.SUBSCRIPTION_ID)
        params = without(params, "_meta")
        if meta:
            params["_meta"] = meta
        await self._agent_side.notify(messages.notification(notification["method"], params))


async def _ask(call: Call, question: Json) -> Json:
    """Put one of a result's input requests to the agent as a request, and return its result."""
    method, params = question.get("method"), field(question, "params")
    if not isinstance(method, str):  # Made into one, it would pass the guard unread.
        raise GatewayError("The server asked for input with a request that names no method.")
    if params.get("mode") == "url":
        params = {"elicitationId": uuid.uuid4().hex, **params}
    answer = await call.ask(messages.new_request(method, params))
    if "result" not in answer:
        said = messages.error_text(answer)
        raise GatewayError(f"The server needs {method}, but the agent said: {said}")
    return field(answer, "result")


def _to_handshake_era(method: str, result: Json) -> Json:
    """Convert a result. In that era clients reject structured output that is not an object."""
    result = without(result, *_STATELESS_FIELDS)
    if method == "tools/list":
        result["tools"] = [
            tool
            if field(tool, "outputSchema").get("type") == "object"
            else without(tool, "outputSchema")
            for tool in objects(result.get("tools"))
        ]
    elif not isinstance(result.get("structuredContent", {}), dict):
        as_text = messages.text_block(encode(result.pop("structuredContent")).decode())
        result["content"] = result.get("content") or [as_text]
    return result
