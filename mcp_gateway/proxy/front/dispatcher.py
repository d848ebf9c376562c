"""Turns one agent's messages into calls, whatever its transport.

Every request gets its `Call` here, and one answer unless the agent cancels it. The gateway's own
errors are redacted here, on their way out.
"""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background, InFlight, Job
from mcp_gateway.core.call import Ask, Call, Caller, Channel, Notify, decline
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import GatewayError, RefusedError, UnavailableError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.framing import BadFrame, Frame, object_in
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, RequestId, as_id, error_response
from mcp_gateway.proxy.context import Context, Layer
from mcp_gateway.proxy.stack import LOCAL_STACK, connect

# For the errors of the calls that `close` ends to reach the agent.
LAST_ERRORS_SECONDS = 0.5


def method_of(frame: Frame) -> object:
    return object_in(frame).get("method")


def refusal_of(frame: BadFrame) -> Json:
    """Build the error response to an unreadable frame."""
    code = frame.error.code if frame.is_too_large else messages.PARSE_ERROR
    return error_response(frame.id, code, f"The gateway refused it: {frame.error}.")


async def run_counted(job: Job, frame: Frame, calls: InFlight, send: Notify) -> None:
    """Run a job and send its response. A subscription never ends, so no shutdown waits for it."""
    with InFlight() if method_of(frame) == messages.LISTEN else calls:
        response = await job()
        if response:
            await send(response)


class Dispatcher:
    """Turns an agent's frames into exchanges with a stack of its own."""

    def __init__(
        self, context: Context, send: Notify | None, stack: Sequence[Layer] = LOCAL_STACK
    ) -> None:
        """Connect a stack. `send` takes the messages of no request, if the agent can get any."""
        self._context = context
        self._questions = PendingQuestions(context.background)
        self._side = Channel(send, partial(self._questions.ask, send)) if send else Channel()
        self._upstream = connect(context, self._side, stack)
        # A front may put a check of its own before the stack.
        self.exchange: Exchange = self._upstream.exchange
        # The name and the capabilities that the agent gave in its handshake.
        self._agent: str | None = None
        self._capabilities: Json = {}
        self._running: dict[RequestId | None, tuple[anyio.CancelScope, Call]] = {}
        # anyio looks its backend up for every scope, which costs more than the scope does.
        self._new_scope = type(anyio.CancelScope())
        self._exchanges: set[anyio.CancelScope] = set()
        # Set when the last message that others must not overtake is done. None once it is.
        self._barrier: anyio.Event | None = None
        self._is_closed = False

    def new_call(
        self,
        request: Json,
        notify: Notify,
        ask: Ask = decline,
        headers: Mapping[str, str] | None = None,
        caller: Caller | None = None,
    ) -> Call:
        """Build a request's `Call`, from its own `_meta` or from the agent's handshake."""
        caller = caller or self._context.client.caller
        if messages.is_stateless(request):
            envelope = messages.envelope(request)
            agent = _name_in(messages.field(envelope, messages.CLIENT_INFO))
            call = Call(caller, agent, Era.STATELESS, envelope, notify, ask, headers or {})
            call.capabilities = messages.field(envelope, messages.CLIENT_CAPABILITIES)
            return call
        if request["method"] == "initialize":
            self._agent = _name_in(messages.field(request, "params", "clientInfo"))
            self._capabilities = messages.field(request, "params", "capabilities")
        call = Call(caller, self._agent, Era.HANDSHAKE, {}, notify, ask, headers or {})
        call.capabilities = self._capabilities
        return call

    def accept(self, frame: Frame, send: Notify | None = None, caller: Caller | None = None) -> Job:
        """Register a frame, in order of arrival, and return the job that gives its response.

        The job gives None if there is nothing to send. `send` takes the frame's related messages.
        """
        if isinstance(frame, BadFrame):
            return self._accept_unreadable(frame)
        if isinstance(frame.value, list) and frame.value:
            return partial(_run_batch, [self._accept(each, send, caller) for each in frame.value])
        return self._accept(frame.value, send, caller)

    async def answer(self, request: Json, call: Call) -> Json:
        """Run one exchange, for a caller that cancels it by cancelling its own task."""
        response = await self._answer(request, call, self._new_scope(), None)
        assert response is not None
        return response

    def close(self) -> None:
        """End the calls in flight, each with an error."""
        self._is_closed = True
        for scope in self._exchanges:
            scope.cancel()

    def _accept(self, message: object, send: Notify | None, caller: Caller | None) -> Job:
        """Check one message, register it if it is a request, and return its job."""
        if not isinstance(message, dict):
            return _refusing_job(None, "Expected a JSON object.")
        key = as_id(message.get("id"))
        if "method" not in message and ("result" in message or "error" in message):
            self._questions.settle(key, message)
            return _finished_job(None)
        if not isinstance(message.get("method"), str) or ("id" in message and key is None):
            problem = "A request needs a method, and an id that is a string or an integer."
            return _refusing_job(key, problem)
        if key is None:
            return self._accept_notification(message)
        if key in self._running:
            return _refusing_job(key, "This id is in use.")
        if send is None:
            call = self.new_call(message, self._side.notify, self._side.ask, caller=caller)
        else:
            call = self.new_call(message, send, partial(self._questions.ask, send), caller=caller)
        self._running[key] = self._new_scope(), call
        earlier = self._barrier
        own = self._set_barrier() if message["method"] == "initialize" else None
        return partial(self._run_request, message, earlier, own)

    def _accept_notification(self, notification: Json) -> Job:
        if notification["method"] != messages.CANCELLED:
            earlier = self._barrier
            return partial(self._run_notification, notification, earlier, self._set_barrier())
        params = messages.field(notification, "params")
        running = self._running.get(as_id(params.get("requestId")))
        if running is not None:
            scope, call = running
            call.cancellation.update(params)
            scope.cancel()
        return _finished_job(None)

    def _accept_unreadable(self, frame: BadFrame) -> Job:
        response = refusal_of(frame)
        if not frame.is_request and self._questions.settle(frame.id, response):
            return _finished_job(None)
        return _finished_job(response)

    def _set_barrier(self) -> anyio.Event:
        """Hold later messages back, so that none overtakes the handshake or a notification."""
        self._barrier = anyio.Event()
        return self._barrier

    def _clear_barrier(self, barrier: anyio.Event) -> None:
        barrier.set()
        if self._barrier is barrier:
            self._barrier = None

    async def _run_request(
        self, request: Json, earlier: anyio.Event | None, own: anyio.Event | None
    ) -> Json | None:
        scope, call = self._running[request["id"]]
        try:
            return await self._answer(request, call, scope, earlier)
        finally:
            del self._running[request["id"]]
            if own is not None:
                self._clear_barrier(own)

    async def _run_notification(
        self, notification: Json, earlier: anyio.Event | None, own: anyio.Event
    ) -> None:
        try:
            if earlier is not None and not earlier.is_set():
                await earlier.wait()
            await self._upstream.notify(notification)
        except GatewayError as error:
            log.debug("a notification was dropped: %s", self._context.redactor.redact(str(error)))
        finally:
            self._clear_barrier(own)

    async def _answer(
        self, request: Json, call: Call, scope: anyio.CancelScope, earlier: anyio.Event | None
    ) -> Json | None:
        """Run an exchange, and turn a failure into a response. Return None if it is cancelled."""
        self._exchanges.add(scope)
        try:
            with scope:
                if earlier is not None and not earlier.is_set():
                    await earlier.wait()
                if not (self._is_closed or scope.cancel_called):
                    return await self.exchange(request, call)
            if self._is_closed:
                raise UnavailableError("The session ended before the server answered.")
            return None
        except GatewayError as error:
            return self._error_response(request, error)
        except Exception as error:
            log.exception("internal error")
            return self._error_response(
                request, GatewayError(f"Internal error: {type(error).__name__}.")
            )
        finally:
            self._exchanges.discard(scope)

    def _error_response(self, request: Json, error: GatewayError) -> Json:
        """Build the redacted response for one of the gateway's own errors."""
        redact = self._context.redactor.tagging(self._context.client.tags).redact
        method, text = request["method"], redact(str(error))
        log.debug("%s failed: %s", method, text)
        is_plain_call = method == "tools/call" and "task" not in messages.field(request, "params")
        if isinstance(error, RefusedError) and is_plain_call:
            # As a result it reaches the model, which can then do as it says.
            return messages.result_response(request, messages.tool_error(text))
        data = messages.map_strings(error.data, redact)
        return error_response(request["id"], error.code, text, data)


def _name_in(client_info: Json) -> str | None:
    name = client_info.get("name")
    return name if isinstance(name, str) else None


def _finished_job(response: Json | None) -> Job:
    async def job() -> Json | None:
        return response

    return job


def _refusing_job(key: RequestId | None, problem: str) -> Job:
    return _finished_job(error_response(key, messages.INVALID_REQUEST, problem))


async def _run_batch(jobs: list[Job]) -> list[Json] | None:
    responses: list[Json] = []

    async def run(job: Job) -> None:
        response = await job()
        if response:
            responses.append(response)

    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(run, job)
    return responses or None


class PendingQuestions:
    """Servers' open requests to one agent, under new ids: two servers may have chosen the same."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._ids = count(1)
        self._open: dict[RequestId | None, asyncio.Future[Json]] = {}

    async def ask(self, send: Notify, request: Json) -> Json:
        """Send a request and return the agent's answer. If this is cancelled, tell the agent."""
        key = next(self._ids)
        answer = self._open[key] = asyncio.Future()
        try:
            await send({**request, "id": key})
            return await answer
        finally:
            del self._open[key]
            if answer.cancelled() or not answer.done():
                withdrawal = messages.notification(messages.CANCELLED, {"requestId": key})
                self._background.spawn(send, withdrawal)

    def settle(self, key: RequestId | None, answer: Json) -> bool:
        """Hand an answer to its question, and return whether one was waiting."""
        waiting = self._open.get(key)
        if waiting is not None and not waiting.done():
            waiting.set_result(answer)
        return waiting is not None
