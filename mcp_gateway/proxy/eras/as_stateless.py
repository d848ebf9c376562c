"""Presents a server of the handshake era to a stateless agent."""

from collections import Counter
from contextlib import suppress
from functools import partial

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import InFlight
from mcp_gateway.core.call import Call, Channel, Notify
from mcp_gateway.core.eras import PROBE, Era
from mcp_gateway.core.errors import GatewayError, MethodNotFoundError, UnavailableError
from mcp_gateway.core.messages import Json, field, replaced, request_meta, without
from mcp_gateway.proxy import answers, subscriptions
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.eras.questions import QuestionRouter
from mcp_gateway.proxy.supervisor import Supervisor

_ASKABLE = ("sampling", "elicitation", "roots")
_CACHEABLE = (*messages.LISTS, "resources/read")
_CHANGES = (*messages.LIST_CHANGED.values(), messages.RESOURCE_UPDATED)


class AsStatelessServer:
    """Makes the handshake on the agent's behalf, and keeps the session that the agent lacks."""

    def __init__(self, server: Supervisor, context: Context) -> None:
        self._server = server
        self._caller = context.client.caller
        self._background = context.background
        self._offered: Json = {}
        # What the server has been told that the agent can do.
        self._declared: Json = {}
        self._log_level: str | None = None
        self._is_open = False
        self._sent = InFlight()
        self._reopening = anyio.Lock()
        self._questions = QuestionRouter(self._send, self._needs_turns, context.background)
        self._listeners = subscriptions.Listeners()
        self._subscribers: Counter[str] = Counter()
        self.server_side = Channel(self._on_notification, self._questions.ask)

    async def open(self, call: Call) -> bool:
        """Make the handshake for the agent that made `call`. Return False if the server refuses."""
        declared = self._declared | _askable(call)
        params = {
            "protocolVersion": messages.HANDSHAKE_VERSIONS[-1],
            "capabilities": declared,
            "clientInfo": call.envelope.get(messages.CLIENT_INFO, messages.GATEWAY_INFO),
        }
        response = await self._request("initialize", params)
        if "result" not in response:
            return False
        self._offered, self._log_level = field(response, "result"), None
        await self._server.notify(messages.notification(messages.INITIALIZED))
        for uri in list(self._subscribers):
            await self._try_request("resources/subscribe", {"uri": uri})
        self._declared, self._is_open = declared, True
        return True

    async def exchange(self, request: Json, call: Call) -> Json:
        if refusal := answers.version_refusal(request):
            return refusal
        method = request["method"]
        if method in messages.HANDSHAKE_ONLY or method.startswith("tasks/"):
            raise MethodNotFoundError("Method not found")
        if method == PROBE:
            offer = answers.offer_in(self._offered, "tasks")
            return answers.opening_response(request, offer, field(self._offered, "serverInfo"))
        if not self._is_open or not _askable(call).keys() <= self._declared.keys():
            await self._declare_more(call)
        if method == messages.LISTEN:
            return await self._listen(request, call)
        await self._lower_log_level(request_meta(request).get(messages.LOG_LEVEL))
        send = self._questions.exchange if method in messages.MAY_ASK else self._send
        response = await send(request, call)
        if messages.error_code(response) == messages.RESOURCE_NOT_FOUND:
            return replaced(response, ("error", "code"), messages.INVALID_PARAMS)
        result = field(response, "result")
        if "result" not in response or "resultType" in result:
            return response
        cache = messages.UNCACHED if method in _CACHEABLE else {}
        return {**response, "result": {**result, "resultType": "complete", **cache}}

    async def notify(self, notification: Json) -> None:
        await self._server.notify(notification)

    @property
    def _capabilities(self) -> Json:
        return field(self._offered, "capabilities")

    def _needs_turns(self) -> bool:
        """Tell whether calls must run one at a time, so that a question can be told whose it is."""
        may_ask = "sampling" in self._declared or "elicitation" in self._declared
        return may_ask and not self._server.relates_questions

    async def _declare_more(self, call: Call) -> None:
        """Open a new session for an agent with more capabilities, since a session's are fixed."""
        async with self._reopening:
            is_idle = self._questions.is_idle and not self._sent.count
            if is_idle and not _askable(call).keys() <= self._declared.keys():
                self._server.start_over()
                self._is_open = False
            if not (self._is_open or await self.open(call)):
                raise UnavailableError("The server refused a new handshake.")

    async def _send(self, request: Json, call: Call) -> Json:
        params = without(field(request, "params"), "_meta", "inputResponses")
        if meta := without(request_meta(request), *messages.ENVELOPE):
            params["_meta"] = meta
        notify = partial(self._on_calls_notification, call.notify)
        bridged = call.bridged(Era.HANDSHAKE, {}).through(notify)
        with self._sent:
            return await self._server.exchange({**request, "params": params}, bridged)

    async def _request(self, method: str, params: Json) -> Json:
        return await self._server.exchange(messages.new_request(method, params), Call(self._caller))

    async def _try_request(self, method: str, params: Json) -> None:
        with suppress(GatewayError):
            await self._request(method, params)

    async def _lower_log_level(self, level: object) -> None:
        """Give the session the lowest level that any call has wanted. Each call filters its own."""
        levels = messages.LOG_LEVELS
        lower = levels[: levels.index(self._log_level)] if self._log_level else levels
        if level in lower and "logging" in self._capabilities:
            self._log_level = str(level)
            await self._try_request("logging/setLevel", {"level": level})

    async def _listen(self, request: Json, call: Call) -> Json:
        """Serve a listen request, and subscribe to its resources for as long as it lasts."""
        lists, uris = subscriptions.read_filter(request)
        lists = [kind for kind in lists if kind in self._capabilities]
        uris = uris if field(self._capabilities, "resources").get("subscribe") else []
        self._subscribers += Counter(set(uris))
        try:
            with self._listeners.open(lists, uris) as listener:
                for uri in uris:
                    await self._try_request("resources/subscribe", {"uri": uri})
                await listener.serve(request, call)
        finally:
            self._subscribers -= Counter(set(uris))
            for uri in uris:
                self._background.spawn(self._unsubscribe, uri)

    async def _unsubscribe(self, uri: str) -> None:
        if uri not in self._subscribers:
            await self._try_request("resources/unsubscribe", {"uri": uri})

    async def _on_calls_notification(self, notify: Notify, notification: Json) -> None:
        """Publish a change, which over HTTP may come on a call's stream. Pass the rest on."""
        if notification["method"] in _CHANGES:
            self._listeners.publish(notification)
        else:
            await notify(notification)

    async def _on_notification(self, notification: Json) -> None:
        if notification["method"] == messages.LOG:
            await self._questions.log(notification)
        else:
            self._listeners.publish(notification)


def _askable(call: Call) -> Json:
    """Return those of the agent's capabilities that let a server ask it something."""
    capabilities = field(call.envelope, messages.CLIENT_CAPABILITIES)
    return {key: capabilities[key] for key in _ASKABLE if key in capabilities}
