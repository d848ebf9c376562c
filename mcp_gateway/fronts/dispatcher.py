"""One agent's side of the conversation, whatever its transport.

Every request gets one answer unless the agent cancels it, and the gateway's own errors are
redacted here, on their way out.
"""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import InFlight
from mcp_gateway.core.errors import GatewayError, Refused, Unavailable
from mcp_gateway.core.exchange import Channel, Notify
from mcp_gateway.core.framing import Frame, Parsed, Unreadable
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, RequestId, as_id, error_response, field
from mcp_gateway.gateway import Connection

# What a frame asks for: run it to get the response to send, if there is one.
Job = Callable[[], Awaitable[Any]]


def method_of(frame: Frame) -> object:
    value = frame.value if isinstance(frame, Parsed) else None
    return value.get("method") if isinstance(value, dict) else None


def refusal_of(frame: Unreadable) -> Json:
    code = frame.error.code if frame.is_too_large else messages.PARSE_ERROR
    return error_response(frame.id, code, f"The gateway refused it: {frame.error}.")


async def run_counted(job: Job, frame: Frame, calls: InFlight, send: Notify) -> None:
    """Run a job and send its response. A subscription never ends, so no shutdown waits for it."""
    with nullcontext() if method_of(frame) == messages.LISTEN else calls:
        if response := await job():
            await send(response)


class _Question:
    def __init__(self) -> None:
        self.answered = anyio.Event()
        self.answer: Json = {}


class Dispatcher:
    def __init__(self, connection: Connection, send: Notify | None) -> None:
        """`send` takes the messages that belong to no request, if the agent can get any."""
        self._connection = connection
        side = self._channel(send) if send else Channel()
        self._send = side.notify
        self._question_ids = count(1)
        self._questions: dict[RequestId | None, _Question] = {}
        self._running: dict[RequestId | None, tuple[anyio.CancelScope, Channel]] = {}
        self._earlier_done: anyio.Event | None = None
        self._exchanges: set[anyio.CancelScope] = set()
        self._is_closed = False
        self.upstream = connection.connect(side)

    def accept(self, frame: Frame, send: Notify | None = None) -> Job:
        """Take a frame, in the order of arrival. `send` takes the messages related to it."""
        if isinstance(frame, Unreadable):
            return self._accept_unreadable(frame)
        accept = partial(self._accept, send or self._send)
        if isinstance(frame.value, list) and frame.value:
            return partial(_run_batch, [accept(message) for message in frame.value])
        return accept(frame.value)

    async def answer(self, request: Json, channel: Channel) -> Json:
        """One exchange, for a caller that cancels it by cancelling its own task."""
        response = await self._answer(request, channel, anyio.CancelScope())
        assert response is not None
        return response

    async def _answer(
        self,
        request: Json,
        channel: Channel,
        scope: anyio.CancelScope,
        after: anyio.Event | None = None,
    ) -> Json | None:
        """The response, with a failure turned into one; None if the agent cancelled `scope`."""
        self._exchanges.add(scope)
        try:
            with scope:
                if after is not None and not after.is_set():
                    await after.wait()
                if not (self._is_closed or scope.cancel_called):
                    return await self.upstream.exchange(request, channel)
            if self._is_closed:
                raise Unavailable("The session ended before the server answered.")
            return None
        except GatewayError as error:
            return self._failure(request, error)
        except Exception as error:
            log.exception("internal error")
            return self._failure(request, GatewayError(f"Internal error: {type(error).__name__}."))
        finally:
            self._exchanges.discard(scope)

    def close(self) -> None:
        """End the calls in flight, each with an error."""
        self._is_closed = True
        for scope in self._exchanges:
            scope.cancel()

    def _accept(self, send: Notify, message: object) -> Job:
        if not isinstance(message, dict):
            return _ready(error_response(None, messages.INVALID_REQUEST, "Expected a JSON object."))
        key = as_id(message.get("id"))
        if "method" not in message and ("result" in message or "error" in message):
            self._settle(key, message)
            return _ready(None)
        if not isinstance(message.get("method"), str) or ("id" in message and key is None):
            problem = "A request needs a method, and an id that is a string or an integer."
            return _ready(error_response(key, messages.INVALID_REQUEST, problem))
        if key is None:
            return self._accept_notification(message)
        if key in self._running:
            return _ready(error_response(key, messages.INVALID_REQUEST, "This id is in use."))
        self._running[key] = anyio.CancelScope(), self._channel(send)
        earlier = self._earlier_done
        done = self._hold_later() if message["method"] == "initialize" else None
        return partial(self._run_request, message, earlier, done)

    def _accept_notification(self, notification: Json) -> Job:
        if notification["method"] != messages.CANCELLED:
            earlier = self._earlier_done
            return partial(self._run_notification, notification, earlier, self._hold_later())
        params = field(notification, "params")
        if running := self._running.get(as_id(params.get("requestId"))):
            running[1].cancellation.update(params)
            running[0].cancel()
        return _ready(None)

    def _accept_unreadable(self, frame: Unreadable) -> Job:
        response = refusal_of(frame)
        if not frame.is_request and frame.id in self._questions:
            self._settle(frame.id, response)
            return _ready(None)
        return _ready(response)

    def _hold_later(self) -> anyio.Event:
        """Later messages must not overtake the handshake or a notification."""
        self._earlier_done = anyio.Event()
        return self._earlier_done

    async def _run_request(
        self, request: Json, earlier: anyio.Event | None, done: anyio.Event | None
    ) -> Json | None:
        scope, channel = self._running[request["id"]]
        try:
            return await self._answer(request, channel, scope, earlier)
        finally:
            del self._running[request["id"]]
            if done is not None:
                done.set()

    async def _run_notification(
        self, notification: Json, earlier: anyio.Event | None, done: anyio.Event
    ) -> None:
        try:
            if earlier is not None and not earlier.is_set():
                await earlier.wait()
            await self.upstream.notify(notification)
        except GatewayError as error:
            log.debug("a notification was dropped: %s", self._connection.redactor.text(str(error)))
        finally:
            done.set()

    def _failure(self, request: Json, error: GatewayError) -> Json:
        text = self._connection.redactor.text(str(error))
        log.debug("%s failed: %s", request["method"], text)
        is_plain_call = request["method"] == "tools/call" and "task" not in field(request, "params")
        if isinstance(error, Refused) and is_plain_call:
            # As a result it reaches the model, which can then do as it says.
            result = {"content": [messages.text_block(text)], "isError": True}
            return messages.result_response(request, result)
        data = messages.map_strings(error.data, self._connection.redactor.text)
        return error_response(request["id"], error.code, text, data)

    def _channel(self, send: Notify) -> Channel:
        return Channel(send, partial(self._ask, send))

    async def _ask(self, send: Notify, request: Json) -> Json:
        key = next(self._question_ids)
        question = self._questions[key] = _Question()
        try:
            await send({**request, "id": key})
            await question.answered.wait()
            return question.answer
        finally:
            del self._questions[key]
            if not question.answered.is_set():
                withdrawal = messages.notification(messages.CANCELLED, {"requestId": key})
                self._connection.background.spawn(send, withdrawal)

    def _settle(self, key: RequestId | None, answer: Json) -> None:
        if question := self._questions.get(key):
            question.answer = answer
            question.answered.set()


def _ready(response: Json | None) -> Job:
    async def job() -> Json | None:
        return response

    return job


async def _run_batch(jobs: list[Job]) -> list[Json] | None:
    responses: list[Json] = []

    async def run(job: Job) -> None:
        if response := await job():
            responses.append(response)

    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(run, job)
    return responses or None
