"""Runs a child only while it is needed.

Agents open and list every server, and then use few. So what a fresh child answers to that is kept,
and the next agent that asks in the same words gets it with no child started. A child is fresh until
it has been sent anything else, or has asked anything: until then it knows nothing of a person.
An agent's own `_meta` may name a person too, so it counts as something else.
"""

from math import inf

import anyio
from cachetools import TTLCache

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.background import InFlight
from mcp_gateway.core.call import Call, Channel
from mcp_gateway.core.codec import encode
from mcp_gateway.core.eras import OPENING_METHODS, Era
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field, request_meta, without
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.supervisor import Supervisor

# Not resources/list, which shows the world as it is now.
_CACHED = (*OPENING_METHODS, "tools/list", "prompts/list", "resources/templates/list")
_HOUSEKEEPING = ("ping", "logging/setLevel")
_IMPERSONAL = (*_CACHED, *_HOUSEKEEPING, "resources/list")
_IMPERSONAL_META = {"progressToken", "traceparent", "tracestate", messages.LOG_LEVEL}
# A server may be upgraded behind the same command.
_CACHE_SECONDS = 600
_MAX_CACHE_BYTES = 16 << 20
# A fresh child has nothing to lose by being stopped.
_FRESH_IDLE_SECONDS = 60


class StartupCache:
    """What fresh children have answered lately, by server and by request."""

    def __init__(self) -> None:
        self._cache: TTLCache[tuple[str, bytes], tuple[Server, Json, int]] = TTLCache(
            _MAX_CACHE_BYTES, _CACHE_SECONDS, getsizeof=lambda entry: entry[2]
        )

    def get(self, server: Server, key: bytes) -> Json | None:
        """Return a kept response, unless the server's settings have changed since."""
        entry = self._cache.get((server.name, key))
        return entry[1] if entry is not None and entry[0] == server else None

    def put(self, server: Server, key: bytes, response: Json) -> None:
        """Keep a response, unless it is too large."""
        size = len(key) + len(encode(response))
        if size < _MAX_CACHE_BYTES:
            self._cache[server.name, key] = server, response, size


class OnDemandSupervisor(Supervisor):
    """A supervisor that may have no link although the agent has made its handshake."""

    def __init__(
        self, cache: StartupCache, context: Context, side: Channel, connect: Connect
    ) -> None:
        super().__init__(context, Channel(side.notify, self._ask), connect)
        self._cache = cache
        self._ask_agent = side.ask
        self._calls = InFlight()
        self._last_used = 0.0
        self._is_watched = False
        self._is_fresh = True
        # A task runs on after its call, for as long as it likes.
        self._has_tasks = False
        # The lists that the agent holds and that the next child may not have; None for all.
        self._unconfirmed: set[str] | None = set()

    async def exchange(self, request: Json, call: Call) -> Json:
        method = request["method"]
        # A pin has to be checked against the child that will run the call.
        if self._attempt is None and call.same_link is None:
            response = self._answer_without_child(request, call)
            if response is not None:
                return response
        if method not in _IMPERSONAL or not self._is_impersonal(request, call):
            self._is_fresh = False
        self._watch_for_idleness()
        try:
            with self._calls:
                response = await super().exchange(request, call)
        finally:
            if method != "ping":
                self._last_used = anyio.current_time()
        result = field(response, "result")
        if "task" in result or result.get("resultType") == "task":
            self._has_tasks = True
        if self._is_fresh and method in _CACHED and _is_cacheable(response):
            self._cache.put(self._context.server, self._cache_key(request, call), response)
        return response

    async def notify(self, notification: Json) -> None:
        if self._attempt is not None:
            if notification["method"] != messages.INITIALIZED or request_meta(notification):
                self._is_fresh = False
            await super().notify(notification)
        else:
            self._setup.record_notification(notification)

    def _is_impersonal(self, request: Json, call: Call) -> bool:
        """Tell whether `_cache_key` holds all that the child could tell this agent by."""
        if request["method"] == "initialize" and self._setup:
            return False  # The child may go by the first one.
        told = map(
            request_meta, (request, self._setup.handshake or {}, *self._setup.after_handshake)
        )
        return all(meta.keys() - call.envelope.keys() <= _IMPERSONAL_META for meta in told)

    def _answer_without_child(self, request: Json, call: Call) -> Json | None:
        """Answer a ping, a log level or a cached request. Return None if it takes the child."""
        method = request["method"]
        if method in _HOUSEKEEPING and call.era is Era.HANDSHAKE and self._setup:
            if method != "ping" and "logging" not in self._setup.capabilities:
                return None
            response = messages.result_response(request, {})
        elif method in _CACHED and self._is_impersonal(request, call):
            kept = self._cache.get(self._context.server, self._cache_key(request, call))
            if kept is None:
                return None
            response = {**kept, "id": request["id"]}
        else:
            return None
        self._setup.record(request, response)
        if method in messages.LISTS and self._unconfirmed is not None:
            self._unconfirmed.add(method.partition("/")[0])
        return response

    def _cache_key(self, request: Json, call: Call) -> bytes:
        """Encode all that a fresh child has been told by the time that it answers."""
        told = [call.envelope]
        for each in (self._setup.handshake or request, request):
            told.append({each["method"]: without(field(each, "params"), "_meta")})
        return encode(told)

    async def _ask(self, question: Json) -> Json:
        if question["method"] != "ping":
            self._is_fresh = False
        with self._calls:
            return await self._ask_agent(question)

    def _changed_lists(self) -> list[str]:
        unconfirmed, self._unconfirmed = self._unconfirmed, None
        kinds = super()._changed_lists()
        if unconfirmed is None:
            return kinds
        return [each for each in kinds if each in unconfirmed]

    def _watch_for_idleness(self) -> None:
        if not self._is_watched:
            self._is_watched = True
            if not self._setup:
                self._unconfirmed = None  # This child gets the handshake itself, and may yet crash.
            self._context.background.spawn(self._stop_when_idle)

    async def _stop_when_idle(self) -> None:
        while (seconds := self._seconds_left()) > 0:
            await anyio.sleep(min(seconds, self._idle_seconds))
        log.debug("[%s] is stopped until it is needed", self._name)
        self._unconfirmed = set() if self._is_fresh else None
        self._is_watched, self._is_fresh = False, True
        self._drop_link()

    @property
    def _idle_seconds(self) -> float:
        seconds = self._context.settings.serve.idle_seconds
        return min(seconds, _FRESH_IDLE_SECONDS) if self._is_fresh else seconds

    def _seconds_left(self) -> float:
        """Return how long the child may stay idle. Calls, tasks and subscriptions keep it alive."""
        if self._calls.count or self._has_tasks or self._setup.has_subscriptions:
            return inf
        return self._last_used + self._idle_seconds - anyio.current_time()


def _is_cacheable(response: Json) -> bool:
    """Tell whether another child would say the same. A failure may pass; a cursor is its own."""
    if "result" not in response:
        return messages.error_code(response) == messages.METHOD_NOT_FOUND
    return "nextCursor" not in field(response, "result")
