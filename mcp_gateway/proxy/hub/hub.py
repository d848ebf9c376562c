"""Sending each of an agent's messages to the server that it is for."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import count

import anyio

from mcp_gateway.core import messages, shapes
from mcp_gateway.core.background import open_background
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.call import Ask, Call, Channel, Notify
from mcp_gateway.core.eras import PROBE, Era
from mcp_gateway.core.errors import GatewayError, InvalidParamsError, MethodNotFoundError
from mcp_gateway.core.messages import Json, RequestId, as_id, field, replaced, request_meta
from mcp_gateway.proxy import subscriptions
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.hub.catalog import Catalog
from mcp_gateway.proxy.hub.directory import without_alias
from mcp_gateway.proxy.hub.greeting import Greeter
from mcp_gateway.proxy.hub.member import HubServer

# What is sent to every server should arrive before the agent's next call, but not hold it up.
_BROADCAST_SECONDS = 1
_MAX_TOKENS = 10_000
_BY_URI = ("resources/read", "resources/subscribe", "resources/unsubscribe")


class Hub:
    """Answers what concerns all servers itself, and routes the rest by name, URI or task."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._side = side
        self._background = context.background
        self._members: dict[str, HubServer] = {}
        for own in map(context.of, context.servers):
            member = HubServer(own, self._announce)
            member.upstream = connect(own, Channel(*self._from(member, side, None)))
            self._members[member.name] = member
        self._greeter = Greeter(context, self._members)
        self._catalog = Catalog(context, self._members, self._greeter.list_deadline)
        self._listeners = subscriptions.Listeners()
        self._has_handshake = False
        # Progress tokens that outlive their call because it became a task, and whose they are.
        self._task_tokens: BoundedTable[RequestId | None, HubServer] = BoundedTable(_MAX_TOKENS)
        # Progress tokens in the servers' own requests, by the token that the agent was given.
        self._server_tokens: dict[RequestId | None, tuple[HubServer, object]] = {}
        self._token_numbers = count(1)

    async def exchange(self, request: Json, call: Call) -> Json:
        method, is_stateless = request["method"], call.era is Era.STATELESS
        self._greeter.note_agent(call)
        if method == "initialize" and not self._has_handshake:
            self._has_handshake = True
            return await self._greeter.initialize(request, call)
        if is_stateless and (refusal := messages.version_refusal(request)):
            return refusal
        if is_stateless and method in messages.HANDSHAKE_ONLY:
            raise MethodNotFoundError("Method not found")
        if is_stateless and method == PROBE:
            return await self._greeter.discover(request, call)
        if is_stateless and method == messages.LISTEN:
            return await self._listen(request, call)
        if method == "ping":
            return messages.result_response(request, {})
        self._greeter.assume_initialized()
        if method == "logging/setLevel":
            await self._broadcast(request, is_setup=True)
            return messages.result_response(request, {})
        if method in messages.LISTS:
            if field(request, "params").get("cursor"):
                raise InvalidParamsError("Invalid cursor: this list has one page.")
            return messages.result_response(request, await self._catalog.merged(method, call))
        member, routed = await self._route(request, call)
        call.report.server = member.name
        token = as_id(request_meta(request).get("progressToken"))
        if token is not None and "task" in field(request, "params"):
            self._task_tokens.put(token, member)
        response = await member.exchange(routed, call.through(*self._from(member, call, token)))
        return await self._catalog.show_result(member, response, method, call)

    async def notify(self, notification: Json) -> None:
        if notification["method"] == messages.INITIALIZED:
            self._greeter.note_setup(notification)
        elif notification["method"] != messages.PROGRESS:
            await self._broadcast(notification)
        else:
            token = as_id(field(notification, "params").get("progressToken"))
            if token in self._server_tokens:
                member, own_token = self._server_tokens[token]
                progress = replaced(notification, ("params", "progressToken"), own_token)
                self._background.spawn(member.tell, progress)

    async def _route(self, request: Json, call: Call) -> tuple[HubServer, Json]:
        """The server that a request is for, and the request in that server's own terms."""
        method, params = request["method"], field(request, "params")
        reference = field(params, "ref")
        path: tuple[str, ...]
        if method == "tools/call":
            path = ("params", "name")
            member, own = await self._catalog.tool(params.get("name"), call)
        elif method == "prompts/get":
            path = ("params", "name")
            member, own = await self._catalog.named("prompts/list", params.get("name"), call)
        elif method == "completion/complete" and reference.get("type") == "ref/prompt":
            path = ("params", "ref", "name")
            member, own = await self._catalog.named("prompts/list", reference.get("name"), call)
        elif method.startswith("tasks/"):
            path = ("params", "taskId")
            member, own = self._catalog.task(params.get("taskId"))
        elif method in _BY_URI or method == "completion/complete":
            member = await self._catalog.holder((reference or params).get("uri"), call)
            return member, shapes.map_request_uris(request, without_alias)
        elif self._catalog.unprefixed is not None and method != "initialize":
            return self._catalog.unprefixed, request
        else:
            raise MethodNotFoundError("Method not found")
        return member, replaced(request, path, own)

    async def _broadcast(self, message: Json, *, is_setup: bool = False) -> None:
        if is_setup:
            self._greeter.note_setup(message)

        async def tell(member: HubServer, done: anyio.Event) -> None:
            await member.tell(message)
            done.set()

        told = {member: anyio.Event() for member in self._members.values() if member.has_joined}
        for member, done in told.items():
            self._background.spawn(tell, member, done)
        with anyio.move_on_after(_BROADCAST_SECONDS):
            for done in told.values():
                await done.wait()

    async def _listen(self, request: Json, call: Call) -> Json:
        wanted = field(request, "params", "notifications")
        lists, uris = subscriptions.wanted_lists(wanted), defaultdict(list)
        for uri in subscriptions.wanted_uris(wanted):
            with suppress(GatewayError):
                uris[await self._catalog.holder(uri, call)].append(uri)
        honoured = subscriptions.listen_filter(
            lists, [each for own in uris.values() for each in own]
        )
        async with open_background() as followers:
            with self._listeners.open(request, honoured) as listener:
                waits = []
                for member in self._members.values():
                    if own := subscriptions.listen_filter(lists, uris[member]):
                        settled = anyio.Event()
                        waits.append((self._greeter.deadline(member), settled))
                        theirs = replaced(request, ("params", "notifications"), own)
                        followers.spawn(_follow, member, theirs, call, listener, settled)
                for deadline, settled in waits:
                    with anyio.CancelScope(deadline=deadline):
                        await settled.wait()
                await listener.serve(call)
        raise AssertionError

    async def _announce(self, kind: str) -> None:
        changed = messages.notification(messages.LIST_CHANGED[kind])
        self._listeners.publish(changed)
        if self._has_handshake:
            await self._side.notify(changed)

    def _from(
        self, member: HubServer, back: Channel | Call, token: RequestId | None
    ) -> tuple[Notify, Ask]:
        """The way back from one server."""
        notify = partial(self._on_notification, member, back.notify, token)
        return notify, partial(self._on_question, member, back.ask)

    async def _on_notification(
        self, member: HubServer, notify: Notify, token: RequestId | None, notification: Json
    ) -> None:
        if notification["method"] == messages.PROGRESS:
            named = as_id(field(notification, "params").get("progressToken"))
            if named is None or (named != token and self._task_tokens.get(named) is not member):
                return  # It would pass for another server's progress.
        await notify(self._catalog.show(member, notification))

    async def _on_question(self, member: HubServer, ask: Ask, question: Json) -> Json:
        meta, token = request_meta(question), f"gateway-{next(self._token_numbers)}"
        shown = self._catalog.show(member, question)
        if "progressToken" in meta:
            self._server_tokens[token] = member, meta["progressToken"]
            shown = replaced(shown, ("params", "_meta", "progressToken"), token)
        try:
            answer = await ask(shown)
        finally:
            self._server_tokens.pop(token, None)
        path = ("result", "_meta", messages.RELATED_TASK)
        if field(answer, *path):
            return replaced(answer, path, field(meta, path[-1]))
        return answer


async def _follow(
    member: HubServer,
    request: Json,
    call: Call,
    listener: subscriptions.Listener,
    settled: anyio.Event,
) -> None:
    own_uris = subscriptions.wanted_uris(field(request, "params", "notifications"))

    async def relay(notification: Json) -> None:
        settled.set()
        uri = field(notification, "params").get("uri")
        if notification["method"] != messages.RESOURCE_UPDATED or uri in own_uris:
            listener.offer(notification)

    async def exchange(request: Json, call: Call) -> Json:
        try:
            return await member.exchange(request, call)
        finally:
            settled.set()

    own = call.aside().through(relay)
    await subscriptions.keep_listening(exchange, request, own, for_ever=True)
