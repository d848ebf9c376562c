"""Routes what a server sends on a link: to a call, to the agent, or to the log.

Messages reach the agent in the order in which they came, and nothing that a server sends can end
more than the call that it belongs to.
"""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from copy import copy
from functools import partial
from math import inf

import anyio
from msgspec import Struct

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Channel, Notify
from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import GatewayError, LimitExceededError
from mcp_gateway.core.framing import BadFrame, Frame
from mcp_gateway.core.messages import Json, RequestId, as_id, error_response, field, without
from mcp_gateway.links.pending import PendingCall, PendingCalls, TokenBucket
from mcp_gateway.links.stderr import Diagnostics

# A person or a model answers these, so a server has no use for more at once.
_MAX_OPEN_QUESTIONS = 100
_FLOOD_OVER_SECONDS = 5
_UNREAD_REQUEST = (messages.PARSE_ERROR, messages.INVALID_REQUEST)


Receive = Callable[[Frame], Awaitable[None]]
# Tells a link that its connection has ended, and why.
OnLost = Callable[[Exception], None]


class Reply(Struct, frozen=True):
    """Takes the frames that answer one request, on a transport that gives each its own stream."""

    pending: PendingCall
    receive: Receive

    @property
    def is_complete(self) -> bool:
        return self.pending.outcome is not None


class Inbox(Struct, eq=False):
    """Sorts frames into answers, notifications, the server's questions, and noise."""

    _server: str
    _calls: PendingCalls
    _side: Channel
    # The way back to the server, for the answers to its questions.
    _send: Notify
    _diagnostics: Diagnostics
    _background: Background
    # For the messages of no call. Each call gets a bucket of its own, at the same rate.
    _side_rate: TokenBucket
    _flooded_at: float = -inf
    _questions: dict[RequestId | None, anyio.CancelScope] = {}
    # Whether a message has come since a call last took its turn.
    is_mid_burst: bool = False

    def reply(self, pending: PendingCall) -> Reply:
        """Make the receiver for one request's own stream."""
        return Reply(pending, partial(self.receive, stream_of=pending))

    def withdraw_questions(self) -> None:
        """Cancel the server's open questions to the agent."""
        for question in self._questions.values():
            question.cancel()

    def receive_at_once(self, frame: Frame) -> bool:
        """Handle a frame if that needs no waiting, and return whether it was handled."""
        if self.is_mid_burst or isinstance(frame, BadFrame) or not _is_response(frame.value):
            return False
        self.is_mid_burst = True
        self._receive_response(frame.value, None)
        return True

    async def receive(self, frame: Frame, stream_of: PendingCall | None = None) -> None:
        """Handle a frame. `stream_of` is the call on whose own stream it came, if any."""
        if isinstance(frame, BadFrame):
            self._receive_unreadable(frame, stream_of)
            return
        batch = frame.value if isinstance(frame.value, list) and frame.value else [frame.value]
        for message in batch:
            if self.is_mid_burst:
                # Lets a woken call pass its message on before this one overtakes it.
                await anyio.lowlevel.checkpoint()
            self.is_mid_burst = stream_of is None
            if not isinstance(message, dict):
                self._skip(message)
            elif _is_response(message) or self._is_echo(message):
                self._receive_response(message, stream_of)
            elif _has_method(message):
                size = frame.size // len(batch)
                await self._receive_method(_without_nulls(message), size, stream_of)
            elif message.get("jsonrpc") and "id" in message:
                malformed = GatewayError("a response has neither a result nor an error")
                self._receive_unreadable(BadFrame(malformed, message["id"], False), stream_of)
            else:
                self._skip(message)

    def _is_echo(self, message: Json) -> bool:
        """Say whether this is our request with its outcome added, as some servers answer."""
        has_outcome = message.get("result") is not None or message.get("error") is not None
        if not has_outcome or "jsonrpc" not in message:
            return False
        pending = self._calls.with_id(message.get("id"))
        return pending is not None and pending.request["method"] == message.get("method")

    def _receive_response(self, response: Json, stream_of: PendingCall | None) -> None:
        if len(response) > 3 or "id" not in response:
            response = _without_unused_members(response)
        pending = stream_of or self._calls.with_id(response.get("id"))
        if pending is not None:
            pending.finish(response)
        elif response.get("id") is None:
            # A server that cannot read a request cannot name it either.
            only = self._calls.only()
            if only is not None and messages.error_code(response) in _UNREAD_REQUEST:
                only.finish(response)
            else:
                self._skip(response)

    async def _receive_method(
        self, message: Json, size: int, stream_of: PendingCall | None
    ) -> None:
        """Route a server's request or notification, within the limit on their rate."""
        owner = stream_of
        if stream_of is None and "id" not in message:
            owner = self._calls.owner_of(message)
            if owner is None and self._calls.is_stale(message):
                return
        if not self._rate_of(owner).take_token():
            self._handle_flood(owner)
        elif "id" in message:
            self._receive_question(message, stream_of)
            await anyio.lowlevel.checkpoint()  # Lets it set out before the next message does.
        elif message["method"] == messages.CANCELLED:
            self._receive_cancellation(field(message, "params").get("requestId"))
        elif stream_of is not None:
            await stream_of.notify(message)
        elif owner is not None:
            owner.queue(message, size)
        else:
            await self._side.notify(message)

    def _rate_of(self, owner: PendingCall | None) -> TokenBucket:
        if owner is None:
            return self._side_rate
        if owner.rate is None:
            owner.rate = TokenBucket(self._side_rate.per_second)
        return owner.rate

    def _handle_flood(self, owner: PendingCall | None) -> None:
        """Fail the call that gets too many notifications, or log that the excess is dropped."""
        what = f"Server {self._server} sends too many notifications"
        error = LimitExceededError.of("notifications_per_second", self._side_rate.per_second, what)
        if owner is None:
            now = anyio.current_time()
            is_new = now - self._flooded_at > _FLOOD_OVER_SECONDS
            self._flooded_at = now
            if is_new:
                self._diagnostics.add(f"{error}; the excess is dropped")
                owner = self._calls.only()  # A flood that begins during it is taken to be its own.
        if owner is not None:
            owner.finish(error)

    def _receive_unreadable(self, frame: BadFrame, stream_of: PendingCall | None) -> None:
        """Report an unreadable frame to the server, to its call, or else to the log."""
        error = copy(frame.error)
        error.args = (f"Server {self._server} sent what the gateway cannot pass on: {error}.",)
        pending = stream_of or self._calls.with_id(frame.id)
        if frame.is_request and frame.id is not None:
            self._background.spawn(self._send, error_response(frame.id, error.code, str(error)))
        elif not frame.is_request and pending is not None:
            pending.finish(error)
        elif frame.text is not None:
            self._diagnostics.add(frame.text, "skipped on stdout: ")
        else:
            self._diagnostics.add(str(error))

    def _skip(self, value: object) -> None:
        self._diagnostics.add(encode(value).decode(), "skipped on stdout: ")

    def _receive_question(self, question: Json, asker: PendingCall | None) -> None:
        key = as_id(question["id"])
        if key is None or key in self._questions or len(self._questions) >= _MAX_OPEN_QUESTIONS:
            self._diagnostics.add("a request with a bad or repeated id, or too many", "skipped: ")
            return
        self._questions[key] = anyio.CancelScope()
        self._background.spawn(self._answer, question, asker)

    async def _answer(self, question: Json, asker: PendingCall | None) -> None:
        try:
            with self._questions[question["id"]]:
                answer = await self._ask(question, asker)
                await self._send({**answer, "id": question["id"]})
        finally:
            del self._questions[question["id"]]

    async def _ask(self, question: Json, asker: PendingCall | None) -> Json:
        ask = asker.call.ask if asker else self._side.ask
        is_for_a_person = question["method"] in messages.FOR_A_PERSON
        try:
            with self._calls.paused(asker) if is_for_a_person else nullcontext():
                return await ask(question)
        except GatewayError as error:
            return error_response(None, error.code, str(error))

    def _receive_cancellation(self, request_id: object) -> None:
        """Cancel the server's own question, or end the subscription that it names."""
        question = self._questions.get(as_id(request_id))
        pending = self._calls.with_id(request_id)
        if question is not None:
            question.cancel()
        elif pending is not None and pending.request["method"] == messages.LISTEN:
            ended = {"_meta": {messages.SUBSCRIPTION_ID: request_id}}
            pending.finish(messages.result_response(pending.request, ended))


def _has_method(message: Json) -> bool:
    """Say whether a message has a method. Some servers write null or "" for unused members."""
    method = message.get("method")
    return isinstance(method, str) and method != ""


def _is_response(message: object) -> bool:
    return (
        isinstance(message, dict)
        and "jsonrpc" in message
        and ("result" in message or "error" in message)
        and not _has_method(message)
    )


def _without_unused_members(response: Json) -> Json:
    """Leave a result or an error, never both: the guard chooses its rules by that."""
    unused = ["method", "params"]
    if response.get("error"):
        unused.append("result")
    elif "result" in response:
        unused.append("error")
    return without(response, *unused)


def _without_nulls(message: Json) -> Json:
    """Drop the null members of a request or a notification. With a null id it is a notification."""
    return {key: value for key, value in message.items() if value is not None}
