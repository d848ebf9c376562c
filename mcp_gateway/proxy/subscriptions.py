"""`subscriptions/listen`: keeping one open towards a server, and serving one to an agent."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.backoff import BackOff
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError, UnavailableError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import LIST_CHANGED, Json, field, replaced

_MAX_UNSENT = 1000


def wanted_lists(wanted: Json) -> list[str]:
    return [kind for kind in LIST_CHANGED if wanted.get(f"{kind}ListChanged")]


def wanted_uris(wanted: Json) -> list[str]:
    uris = wanted.get("resourceSubscriptions")
    if isinstance(uris, list):
        return [uri for uri in uris if isinstance(uri, str)]
    return []


def listen_filter(lists: list[str], uris: list[str]) -> Json:
    changes: Json = {f"{kind}ListChanged": True for kind in lists}
    if uris:
        changes["resourceSubscriptions"] = uris
    return changes


def _of_subscription(notification: Json, request: Json) -> Json:
    return replaced(notification, ("params", "_meta", messages.SUBSCRIPTION_ID), request["id"])


async def keep_listening(
    exchange: Exchange, request: Json, call: Call, *, for_ever: bool = False
) -> Json:
    """Listen, and listen again whenever the server is lost. The agent sees one subscription.

    Unless it is `for_ever`, it ends if the server ends it, passes a limit, or cannot be reached to
    begin with.
    """
    is_acknowledged = has_missed = False

    async def relay(notification: Json) -> None:
        nonlocal is_acknowledged
        if notification["method"] != messages.ACKNOWLEDGED:
            await call.notify(notification)
            return
        if not is_acknowledged:
            is_acknowledged = True
            await call.notify(notification)
        if has_missed:
            for kind in wanted_lists(field(notification, "params", "notifications")):
                changed = messages.notification(LIST_CHANGED[kind])
                await call.notify(_of_subscription(changed, request))

    back_off = BackOff()
    while True:
        began = anyio.current_time()
        try:
            response = await exchange(request, call.through(relay))
            if not for_ever or "error" in response:
                return response
        except GatewayError as error:
            is_lost = is_acknowledged and isinstance(error, UnavailableError)
            if not (for_ever or is_lost):
                raise
        has_missed = True
        await anyio.sleep(back_off.next_pause(anyio.current_time() - began))


class Listener:
    """One agent's subscription, where the gateway is the one who serves it."""

    def __init__(self, request: Json, honoured: Json) -> None:
        self._request = request
        self._honoured = honoured
        self._methods = {LIST_CHANGED[kind] for kind in wanted_lists(honoured)}
        self._uris = set(wanted_uris(honoured))
        # Two notices of the same change say no more than one, so a slow agent costs little.
        self._unsent: dict[tuple[str, str], Json] = {}
        self._arrival = anyio.Event()

    def offer(self, notification: Json) -> None:
        """Queue a notification if it is one that was asked for."""
        method, uri = notification["method"], str(field(notification, "params").get("uri"))
        is_wanted = method in self._methods or (
            method == messages.RESOURCE_UPDATED and uri in self._uris
        )
        if is_wanted and len(self._unsent) < _MAX_UNSENT + len(self._uris):
            self._unsent[method, uri] = notification
            self._arrival.set()

    async def serve(self, call: Call) -> NoReturn:
        params = {"notifications": self._honoured}
        acknowledgement = messages.notification(messages.ACKNOWLEDGED, params)
        await call.notify(_of_subscription(acknowledgement, self._request))
        while True:
            await self._arrival.wait()
            self._arrival, unsent, self._unsent = anyio.Event(), self._unsent, {}
            for notification in unsent.values():
                await call.notify(_of_subscription(notification, self._request))


class Listeners:
    """The subscriptions that are being served."""

    def __init__(self) -> None:
        self._all: list[Listener] = []

    @contextmanager
    def open(self, request: Json, honoured: Json) -> Iterator[Listener]:
        listener = Listener(request, honoured)
        self._all.append(listener)
        try:
            yield listener
        finally:
            self._all.remove(listener)

    def publish(self, notification: Json) -> None:
        for listener in self._all:
            listener.offer(notification)
