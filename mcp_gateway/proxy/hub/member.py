"""One server of a hub: getting it ready, and how long it is worth waiting for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.backoff import BackOff
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import Probed, read_probe
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json
from mcp_gateway.core.pages import list_all
from mcp_gateway.engine.cleaning.rules import Rules
from mcp_gateway.proxy.context import Context


@dataclass(eq=False)
class Fetch:
    """A request that goes on after the hub has stopped waiting for it."""

    deadline: float
    # Set at the first outcome, good or bad.
    settled: anyio.Event = field(default_factory=anyio.Event)
    value: Json | None = None
    # Whether the agent has been answered without it.
    was_missed: bool = False

    async def wait(self) -> Json | None:
        if not self.settled.is_set():
            with anyio.CancelScope(deadline=self.deadline):
                await self.settled.wait()
        self.was_missed |= self.value is None
        return self.value


class HubServer:
    """One server's stack, with what the hub knows of it."""

    upstream: Upstream

    def __init__(self, context: Context, announce: Callable[[str], Awaitable[None]]) -> None:
        """`announce` tells the agent that a kind of list has changed."""
        self.name = context.server.name
        self.prefix = context.server.tool_prefix
        self._context = context
        self._background = context.background
        self._announce = announce
        self.capabilities: Json | None = None
        self.has_answered = False
        self._cause: str | None = None
        # Both None in the stateless era, where there is nothing to get ready.
        self._joined: anyio.Event | None = None
        self._tried: anyio.Event | None = None
        self._discovery: Fetch | None = None
        self._lists: dict[str, Json] = {}
        self._fetches: dict[str, Fetch] = {}

    @property
    def rules(self) -> Rules:
        return self._context.rules

    @property
    def has_joined(self) -> bool:
        return self._joined is None or self._joined.is_set()

    def may_offer(self, kind: str) -> bool:
        return self.capabilities is None or kind in self.capabilities

    async def exchange(self, request: Json, call: Call) -> Json:
        if self._tried is not None and not self.has_joined:
            await self._tried.wait()
            if not self.has_joined:
                raise UnavailableError(self._cause or f"Server {self.name} is still starting.")
        return await self.upstream.exchange(request, call)

    def discover(self, request: Json, call: Call, deadline: float) -> Fetch:
        """Its value is the response, which may be a refusal."""

        async def run() -> None:
            try:
                fetch.value = await self.upstream.exchange(request, call.aside())
                self._note_answer()
                if read_probe(fetch.value) is Probed.ACCEPTED:
                    self.capabilities = messages.field(fetch.value, "result", "capabilities")
            except GatewayError as error:
                self._note_failure(error)
            finally:
                fetch.settled.set()

        if self._discovery is None or self._discovery.settled.is_set():
            self._discovery = fetch = Fetch(deadline)
            self._background.spawn(run)
        return self._discovery

    def initialize(
        self, request: Json, call: Call, deadline: float, setup: Callable[[], Awaitable[list[Json]]]
    ) -> Fetch:
        """Shake hands, again and again until it works. Then send what `setup` returns."""
        joined = self._joined = anyio.Event()
        tried = self._tried = anyio.Event()
        self._fetches.clear()

        async def run() -> None:
            back_off = BackOff()
            while True:
                await anyio.sleep(back_off.next_pause())
                try:
                    fetch.value = await self._shake_hands(request, call)
                    break
                except GatewayError as error:
                    self._note_failure(error)
                    tried.set()
                finally:
                    fetch.settled.set()
            for message in await setup():
                await self.tell(message)
            joined.set()
            tried.set()
            if fetch.was_missed:
                for kind in filter(self.may_offer, messages.LIST_CHANGED):
                    await self._announce(kind)

        self._handshake = fetch = Fetch(deadline)
        self._background.spawn(run)
        return fetch

    async def tell(self, message: Json) -> None:
        """Send a message whose outcome the agent does not wait for."""
        try:
            if "id" not in message:
                await self.upstream.notify(message)
            elif self.may_offer("logging") or message["method"] != "logging/setLevel":
                await self.upstream.exchange(message, Call(self._context.client.caller))
        except GatewayError as error:
            log.debug("[%s] %s", self.name, self.rules.redactor.text(str(error)))

    async def listing(self, method: str, call: Call, deadline: float) -> tuple[Json, bool]:
        """A whole list, and whether it is fresh. A slow server's last list stands in for it."""
        kind = method.partition("/")[0]
        if not self.has_joined and self._handshake.value is None:
            return {}, False  # Joining announces itself.
        if not self.may_offer(kind):
            return {}, True
        fetch = self._fetches.get(method)
        if fetch is None or fetch.value is not None or not fetch.was_missed:
            fetch = self._fetches[method] = Fetch(deadline)
            self._background.spawn(self._fetch, fetch, method, call)
        result = await fetch.wait()
        if result is None:
            return self._lists.get(method, {}), False
        return result, True

    async def _fetch(self, fetch: Fetch, method: str, call: Call) -> None:
        back_off = BackOff()
        while True:
            await anyio.sleep(back_off.next_pause())
            if self._fetches.get(method) is not fetch and fetch.settled.is_set():
                return
            try:
                fetch.value = await list_all(
                    self.exchange, method, call, self._context.settings.limits
                )
                break
            except GatewayError as error:
                self._note_failure(error)
                self._lists.pop(method, None)
                if not isinstance(
                    error, UnavailableError
                ):  # Only a new list is a reason to try again.
                    self._fetches.pop(method, None)
            finally:
                fetch.settled.set()
        assert fetch.value is not None
        self._note_answer()
        items = messages.LISTS[method]
        has_changed = self._lists.get(method, {}).get(items, []) != fetch.value[items]
        self._lists[method] = fetch.value
        if fetch.was_missed and has_changed and method != "tasks/list":
            await self._announce(method.partition("/")[0])

    async def _shake_hands(self, request: Json, call: Call) -> Json:
        response = await self.upstream.exchange(request, call.aside())
        if "result" not in response:
            said = messages.field(response, "error").get("message")
            raise UnavailableError(f"Server {self.name} refused the handshake: {said}")
        self._note_answer()
        self.capabilities = messages.field(response, "result", "capabilities")
        return response

    def _note_answer(self) -> None:
        self.has_answered, self._cause = True, None

    def _note_failure(self, error: GatewayError) -> None:
        cause = self.rules.redactor.text(str(error))
        if self._cause is None:
            log.warning("[%s] is left out: %s", self.name, cause)
        self._cause = cause
