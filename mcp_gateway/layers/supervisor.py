"""Keeping a link to one server, and putting back what the agent had set up when it is replaced.

A request is sent a second time only if the server said that it did not take it.
"""

from collections.abc import Callable
from copy import copy

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background, back_off
from mcp_gateway.core.errors import GatewayError, NotDelivered, Unavailable
from mcp_gateway.core.exchange import Channel, Upstream
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field
from mcp_gateway.layers.subscriptions import keep_listening
from mcp_gateway.links.link import Link
from mcp_gateway.rules.secrets.redactor import Redactor

# Opens a link, and returns it with the layers that stand directly on it.
OpenLink = Callable[[Channel], tuple[Link, Upstream]]

# A call waits this long for the next attempt to begin. Beyond that it is better told why not.
_WORTH_WAITING_SECONDS = 2
# A link that lasted this long was healthy, so the next is opened at once.
_HEALTHY_SECONDS = 10


class _Attempt:
    link: Link
    upstream: Upstream

    def __init__(self, starts_at: float) -> None:
        self.starts_at = starts_at
        self.settled = anyio.Event()
        self.lifetime = anyio.CancelScope()
        self.failure: GatewayError | None = None
        self.has_worked = False


class Supervisor:
    def __init__(
        self,
        side: Channel,
        open_link: OpenLink,
        server: str,
        redactor: Redactor,
        background: Background,
    ) -> None:
        self._side = side
        self._open_link = open_link
        self._server = server
        self._redactor = redactor
        self._background = background
        self._attempt: _Attempt | None = None
        self._latest: Link | None = None
        self._pauses = back_off()
        self._not_before = 0.0
        self._last_failure = ""
        # What to send again, in order: the handshake, the log level, each subscription.
        self._setup: dict[tuple[str, str], Json] = {}
        self._capabilities: Json = {}

    @property
    def relates_questions(self) -> bool:
        return self._latest is not None and self._latest.relates_questions

    async def exchange(self, request: Json, channel: Channel) -> Json:
        if request["method"] == messages.LISTEN:
            return await keep_listening(self._exchange, request, channel)
        try:
            return await self._exchange(request, channel)
        except NotDelivered:
            return await self._exchange(request, channel)

    async def notify(self, notification: Json) -> None:
        attempt = await self._ready()
        if notification["method"] == messages.INITIALIZED and self._setup:
            self._setup[messages.INITIALIZED, ""] = notification
        await attempt.upstream.notify(notification)

    def start_over(self) -> None:
        """Drop the link and all that was set up on it. The next request gets a fresh one."""
        self._setup.clear()
        self._pauses, self._not_before = back_off(), 0
        if self._attempt is not None:
            attempt, self._attempt = self._attempt, None
            attempt.lifetime.cancel()

    async def _exchange(self, request: Json, channel: Channel) -> Json:
        attempt = await self._ready()
        response = await attempt.upstream.exchange(request, channel)
        if "result" in response:
            attempt.has_worked |= request["method"] == "tools/call"
            self._remember(request, response)
        return response

    def _remember(self, request: Json, response: Json) -> None:
        method = request["method"]
        if method in ("initialize", "logging/setLevel"):
            self._setup[method, ""] = request
            if method == "initialize":
                self._capabilities = field(response, "result", "capabilities")
        elif method == "resources/subscribe":
            self._setup[method, str(field(request, "params").get("uri"))] = request
        elif method == "resources/unsubscribe":
            self._setup.pop(("resources/subscribe", str(field(request, "params").get("uri"))), None)

    async def _ready(self) -> _Attempt:
        attempt = self._attempt
        if attempt is not None and attempt.settled.is_set():
            if attempt.failure is None and attempt.link.failure is None:
                return attempt
            self._retire(attempt, attempt.failure or attempt.link.failure)
        if self._background.is_closed:
            raise Unavailable(f"The connection to server {self._server} was closed.")
        attempt = self._attempt or self._begin()
        if (wait := attempt.starts_at - anyio.current_time()) > _WORTH_WAITING_SECONDS:
            raise Unavailable(f"{self._last_failure}\nThe gateway tries again in {wait:.0f} s.")
        await attempt.settled.wait()
        if attempt.failure is not None:
            raise copy(attempt.failure)
        return attempt

    def _begin(self) -> _Attempt:
        self._attempt = attempt = _Attempt(max(self._not_before, anyio.current_time()))
        self._background.spawn(self._live, attempt)
        return attempt

    async def _live(self, attempt: _Attempt) -> None:
        failure: GatewayError = Unavailable(f"The connection to server {self._server} was closed.")
        link = None
        try:
            with attempt.lifetime:
                await anyio.sleep_until(attempt.starts_at)
                link, attempt.upstream = self._open_link(self._side)
                attempt.link = self._latest = link
                is_restoring = bool(self._setup)
                await self._restore(attempt.upstream)
                attempt.settled.set()
                if is_restoring:
                    log.info("[%s] is back", self._server)
                    self._background.spawn(self._announce_changes)
                failure = await link.wait_lost()
        except GatewayError as error:
            failure = Unavailable(str(error))
        finally:
            if link is not None:
                link.close()
            if not attempt.settled.is_set():
                attempt.failure = failure
                attempt.settled.set()
            self._retire(attempt, failure)

    def _retire(self, attempt: _Attempt, failure: GatewayError | None) -> None:
        if self._attempt is not attempt or self._background.is_closed:
            return
        self._attempt, now = None, anyio.current_time()
        has_lasted = attempt.failure is None and now - attempt.starts_at > _HEALTHY_SECONDS
        if attempt.has_worked or has_lasted:
            self._pauses = back_off()
        self._not_before = now + next(self._pauses)
        if (cause := self._redactor.text(str(failure))) != self._last_failure:
            log.warning("%s", cause)
        self._last_failure = cause
        if self._setup:  # Waiting for the next call would lose the notifications until then.
            self._begin()

    async def _restore(self, upstream: Upstream) -> None:
        for message in list(self._setup.values()):
            if "id" not in message:
                await upstream.notify(message)
                continue
            response = await upstream.exchange(message, Channel())
            if message["method"] == "initialize" and "result" not in response:
                said = field(response, "error").get("message")
                raise Unavailable(f"Server {self._server} refused a new handshake: {said}")

    async def _announce_changes(self) -> None:
        for kind, method in messages.LIST_CHANGED.items():
            if field(self._capabilities, kind).get("listChanged"):
                await self._side.notify(messages.notification(method))
