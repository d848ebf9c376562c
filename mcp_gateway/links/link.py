"""One connection to one server: ids are remapped here, and every call gets exactly one outcome."""

from copy import copy
from dataclasses import dataclass
from math import inf

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError, LimitExceeded, NotDelivered, Unavailable
from mcp_gateway.core.exchange import Channel
from mcp_gateway.core.framing import Frame, Unreadable
from mcp_gateway.core.messages import Json, RequestId, as_id, error_response, field
from mcp_gateway.links.pending import Call, Calls
from mcp_gateway.links.rate import Rate
from mcp_gateway.links.stderr import Diagnostics
from mcp_gateway.links.transport import Transport

# For a message that nobody waits on, to a server that may have stopped reading.
_SEND_SECONDS = 10
# A person or a model answers these, so a server has no use for more at once.
_MAX_OPEN_QUESTIONS = 100
_FLOOD_OVER_SECONDS = 5


@dataclass(frozen=True, slots=True)
class _Reply:
    _link: "Link"
    _call: Call

    @property
    def is_complete(self) -> bool:
        return self._call.outcome is not None

    async def receive(self, frame: Frame) -> None:
        await self._link._receive(frame, self._call)


class Link:
    def __init__(
        self,
        server: str,
        transport: Transport,
        diagnostics: Diagnostics,
        side: Channel,
        background: Background,
        notifications_per_second: int,
    ) -> None:
        self._server = server
        self._transport = transport
        self._diagnostics = diagnostics
        self._side = side
        self._background = background
        self._calls = Calls(notifications_per_second)
        self._per_second = notifications_per_second
        self._side_rate = Rate(notifications_per_second)
        self._flooded_at = -inf
        # Whether a message has come since a call last took its turn.
        self._is_mid_burst = False
        self._questions: dict[RequestId | None, anyio.CancelScope] = {}
        self._lifetime = anyio.CancelScope()
        self._settled = anyio.Event()  # It has opened, or failed to.
        self._lost = anyio.Event()
        self.failure: GatewayError | None = None
        background.spawn(self._run)

    @property
    def relates_questions(self) -> bool:
        return self._transport.relates_questions

    async def exchange(self, request: Json, channel: Channel) -> Json:
        await self._opened()
        call = self._calls.open(request, channel)
        try:
            await self._transport.send(call.for_server(), channel.headers, _Reply(self, call))
            return await call.response()
        except NotDelivered as gone:
            self._lose(gone)
            call.outcome = gone
            raise
        finally:
            self._is_mid_burst = False
            self._calls.close(call)
            if not isinstance(call.outcome, dict | Unavailable):
                self._cancel(call)

    async def notify(self, notification: Json) -> None:
        await self._opened()
        await self._send(notification)

    async def wait_lost(self) -> GatewayError:
        await self._lost.wait()
        assert self.failure is not None
        return self.failure

    def close(self) -> None:
        self._lose(Unavailable(f"The connection to server {self._server} was closed."))

    async def _run(self) -> None:
        try:
            with self._lifetime:
                await self._transport.run(self._receive, self._settled.set, self._lose)
        except GatewayError as error:
            self._lose(error)
        finally:
            self.close()

    async def _opened(self) -> None:
        if not self._settled.is_set():
            await self._settled.wait()
        if self.failure is not None:
            raise copy(self.failure)

    def _lose(self, cause: Exception) -> None:
        if self.failure is not None:
            return
        # Never NotDelivered: that is true of one request, and the others may have run.
        self.failure = Unavailable(str(cause))
        for call in self._calls.all():
            call.finish(copy(self.failure))
        for question in self._questions.values():
            question.cancel()
        self._lifetime.cancel()
        self._settled.set()
        self._lost.set()

    def _cancel(self, call: Call) -> None:
        if call.request["method"] == "initialize" or self.failure is not None:
            return

        async def send() -> None:
            params = {**call.channel.cancellation, "requestId": call.link_id}
            await self._send(messages.notification(messages.CANCELLED, params))

        self._background.spawn(send)

    async def _send(self, message: Json) -> None:
        with anyio.move_on_after(_SEND_SECONDS):
            try:
                await self._transport.send(message, {})
            except NotDelivered as gone:
                self._lose(gone)
            except GatewayError as error:
                self._diagnostics.add(str(error), "did not take a message: ")

    async def _receive(self, frame: Frame, stream_of: Call | None = None) -> None:
        """Handle a frame. `stream_of` is the call on whose own stream it came, if any."""
        if isinstance(frame, Unreadable):
            self._receive_unreadable(frame, stream_of)
            return
        batch = frame.value if isinstance(frame.value, list) and frame.value else [frame.value]
        for message in batch:
            if self._is_mid_burst:
                # Lets a woken call pass its message on before this one overtakes it.
                await anyio.lowlevel.checkpoint()
            self._is_mid_burst = stream_of is None
            if isinstance(message, dict) and isinstance(message.get("method"), str):
                await self._receive_method(message, frame.size // len(batch), stream_of)
            elif _is_response(message):
                if call := stream_of or self._calls.with_id(message.get("id")):
                    call.finish(message)
                elif message.get("id") is None:
                    self._receive_orphan(message)
            elif isinstance(message, dict) and message.get("jsonrpc") and "id" in message:
                malformed = GatewayError("a response has neither a result nor an error")
                self._receive_unreadable(Unreadable(malformed, message["id"], False), stream_of)
            else:
                self._skip(message)

    async def _receive_method(self, message: Json, size: int, stream_of: Call | None) -> None:
        is_own = stream_of is not None or "id" in message
        owner = stream_of if is_own else self._calls.owner_of(message)
        if owner is None and not is_own and self._calls.is_stale(message):
            return
        if not (owner.rate if owner else self._side_rate).allows_one():
            self._flooded(owner)
        elif "id" in message:
            self._receive_question(message, stream_of.channel if stream_of else self._side)
            await anyio.lowlevel.checkpoint()  # Lets it set out before the next message does.
        elif message["method"] == messages.CANCELLED:
            self._receive_cancellation(field(message, "params").get("requestId"))
        elif stream_of is not None:
            await stream_of.channel.notify(stream_of.for_agent(message))
        elif owner is not None:
            owner.queue(message, size)
        else:
            await self._side.notify(message)

    def _flooded(self, owner: Call | None) -> None:
        what = f"Server {self._server} sends too many notifications"
        error = LimitExceeded.of("notifications_per_second", self._per_second, what)
        if owner is not None:
            owner.finish(error)
            return
        now = anyio.current_time()
        is_new, self._flooded_at = now - self._flooded_at > _FLOOD_OVER_SECONDS, now
        if is_new:
            self._diagnostics.add(f"{error}; the excess is dropped")
            # A flood that begins during the only call is taken to be that call's.
            if call := self._calls.only():
                call.finish(error)

    def _receive_orphan(self, response: Json) -> None:
        """A server that cannot read a request cannot name it either."""
        is_unread = messages.error_code(response) in (
            messages.PARSE_ERROR,
            messages.INVALID_REQUEST,
        )
        if is_unread and (call := self._calls.only()):
            call.finish(response)
        else:
            self._skip(response)

    def _receive_unreadable(self, frame: Unreadable, stream_of: Call | None) -> None:
        error = copy(frame.error)
        error.args = (f"Server {self._server} sent what the gateway cannot pass on: {error}.",)
        if frame.is_request and frame.id is not None:
            self._background.spawn(self._send, error_response(frame.id, error.code, str(error)))
        elif not frame.is_request and (call := stream_of or self._calls.with_id(frame.id)):
            call.finish(error)
        elif frame.text is not None:
            self._diagnostics.add(frame.text, "skipped on stdout: ")
        else:
            self._diagnostics.add(str(error))

    def _skip(self, value: object) -> None:
        self._diagnostics.add(encode(value).decode(), "skipped on stdout: ")

    def _receive_question(self, request: Json, channel: Channel) -> None:
        key = as_id(request["id"])
        if key is None or key in self._questions or len(self._questions) >= _MAX_OPEN_QUESTIONS:
            self._diagnostics.add("a request with a bad or repeated id, or too many", "skipped: ")
            return
        self._questions[key] = anyio.CancelScope()
        self._background.spawn(self._answer, request, channel)

    async def _answer(self, request: Json, channel: Channel) -> None:
        try:
            with self._questions[request["id"]]:
                try:
                    answer = await channel.ask(request)
                except GatewayError as error:
                    answer = error_response(None, error.code, str(error))
                await self._send({**answer, "id": request["id"]})
        finally:
            del self._questions[request["id"]]

    def _receive_cancellation(self, request_id: object) -> None:
        call = self._calls.with_id(request_id)
        if question := self._questions.get(as_id(request_id)):
            question.cancel()
        elif call and call.request["method"] == messages.LISTEN:
            ended = {"_meta": {messages.SUBSCRIPTION_ID: request_id}}
            call.finish(messages.result_response(call.request, ended))


def _is_response(message: object) -> bool:
    return (
        isinstance(message, dict)
        and ("result" in message or "error" in message)
        and ("jsonrpc" in message)
    )
