"""Puts the questions of a server of the handshake era to a stateless agent.

Over stdio and HTTP+SSE a question does not say which call it belongs to. So where the server may
ask a person or a model, calls take turns, and a question belongs to the call whose turn it is. One
that comes between calls is held for the next, and one that could be either of two calls' is held
until one of them ends.
"""

from collections.abc import Callable
from functools import partial

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Call, decline
from mcp_gateway.core.errors import GatewayError, InvalidParamsError
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json, field
from mcp_gateway.proxy.eras.parked import ParkedCall, ServerQuestion

# By then a server has asked all that it asks at once, and is waiting. Others may have their turn.
_SETTLE_SECONDS = 1
# The call whose turn it is may be waiting for the very call that an answer would let go on.
_ANSWER_WAIT_SECONDS = 2
_AMBIGUOUS_SECONDS = 30
# How long a person may take to answer.
_PARKED_SECONDS = 1800
_CAPABILITY_OF = {
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
    "roots/list": "roots",
}


class QuestionRouter:
    """Runs the calls that may ask, and gives each question to the call that it belongs to."""

    def __init__(
        self, send: Exchange, needs_turns: Callable[[], bool], background: Background
    ) -> None:
        self._send = send
        self._needs_turns = needs_turns
        self._background = background
        self._turn = anyio.Semaphore(1, fast_acquire=True)
        self._calls: dict[str, ParkedCall] = {}
        self._a_call_ended = anyio.Event()
        self._held: list[ServerQuestion] = []

    @property
    def is_idle(self) -> bool:
        return not self._calls

    async def exchange(self, request: Json, call: Call) -> Json:
        """Start or resume a call, and return its outcome or the questions that it waits on."""
        parked = self._find_or_park(request)
        parked.expiry.cancel()
        parked.request, parked.waiting = request, call
        is_parked = False
        try:
            if self._needs_turns() and not parked.has_turn:
                with anyio.move_on_after(_ANSWER_WAIT_SECONDS if parked.is_sent else None):
                    await self._turn.acquire()
                    parked.has_turn = True
            parked.take_answers(request)
            while self._held:
                _assign(self._held.pop(0), parked)
            if not parked.is_sent and not parked.open_questions:
                parked.is_sent = True
                self._background.spawn(self._run, parked, call)
            await parked.wait_for_news()
            if isinstance(parked.outcome, Exception):
                raise parked.outcome
            if parked.outcome is not None:
                return {**parked.outcome, "id": request["id"]}
            is_parked, parked.expiry = True, anyio.CancelScope()
            self._background.spawn(self._expire, parked, parked.expiry)
            return parked.input_required()
        finally:
            parked.waiting = None
            if not is_parked:
                self._end(parked)

    async def ask(self, request: Json, parked: ParkedCall | None = None) -> Json:
        """Take a server's request, with its call if the transport showed that."""
        if request["method"] == "ping":
            return messages.result_response(request, {})
        if request["method"] not in _CAPABILITY_OF:
            return await decline(request)
        question = ServerQuestion(request)
        try:
            await self._place(question, [parked] if parked else self._possible_askers())
            return await question.answer
        finally:
            question.decline("The server withdrew it.")

    async def log(self, notification: Json) -> None:
        """Pass on a log message that names no call, if it can belong to only one."""
        waiting = [parked for parked in self._calls.values() if parked.is_sent and parked.waiting]
        if len(waiting) == 1:
            await waiting[0].notify(notification)

    def _find_or_park(self, request: Json) -> ParkedCall:
        """Return the call that a request resumes, or a new one if it has no `requestState`."""
        params = field(request, "params")
        if "requestState" not in params:
            new = ParkedCall(request)
            self._calls[new.state] = new
            return new
        parked = self._calls.get(str(params["requestState"]))
        if (
            parked is None
            or parked.waiting
            or parked.is_abandoned
            or _subject(parked.first_request) != _subject(request)
        ):
            raise InvalidParamsError(
                "This requestState is unknown or has expired. Make the call again."
            )
        return parked

    def _possible_askers(self) -> list[ParkedCall]:
        running = _unfinished([parked for parked in self._calls.values() if parked.is_sent])
        if not self._needs_turns():  # It is about no call in particular.
            return running[:1]
        # A call that waits for a person is not asking, unless no other can be.
        active = [parked for parked in running if parked.has_turn or not parked.open_questions]
        return active or running

    async def _place(self, question: ServerQuestion, askers: list[ParkedCall]) -> None:
        """Give a question to its one possible call, hold it for the next, or decline it."""
        askers = _unfinished(askers)
        with anyio.move_on_after(_AMBIGUOUS_SECONDS):
            while len(askers) > 1:
                await self._a_call_ended.wait()
                askers = _unfinished(askers)
        if len(askers) > 1:
            question.decline("The gateway cannot tell which call this question belongs to.")
        elif askers and askers[0].state in self._calls and not askers[0].is_abandoned:
            _assign(question, askers[0])
        elif askers:
            question.decline("The agent abandoned the call.")
        else:
            self._held = [*(each for each in self._held if each.is_open), question]

    async def _run(self, parked: ParkedCall, first: Call) -> None:
        """Run the server's call, which may outlive the agent's request."""
        call = first.through(parked.notify, partial(self.ask, parked=parked))
        call.headers = {}
        with parked.work:
            try:
                parked.finish(await self._send(parked.first_request, call))
            except GatewayError as error:
                parked.finish(error)
            finally:
                if parked.outcome is None:
                    # The server may ask before it reads the cancellation.
                    with anyio.CancelScope(shield=True):
                        await anyio.sleep(_SETTLE_SECONDS if parked.has_turn else 0)
                    parked.finish(GatewayError("The call was abandoned."))
                self._a_call_ended.set()
                self._a_call_ended = anyio.Event()
                if parked.is_abandoned:
                    self._forget(parked)

    async def _expire(self, parked: ParkedCall, until_resumed: anyio.CancelScope) -> None:
        """Give up a parked call's turn, and later the call, unless the agent resumes it."""
        with until_resumed:
            await anyio.sleep(_SETTLE_SECONDS)
            self._give_up_turn(parked)
            await anyio.sleep(_PARKED_SECONDS)
            self._end(parked)

    def _end(self, parked: ParkedCall) -> None:
        """Stop a call that no request waits on, and hold or decline its open questions."""
        for question in parked.open_questions:
            # If the call did not need the answer, the question was not the call's.
            if isinstance(parked.outcome, dict) or not parked.is_sent:
                self._held.append(question)
            else:
                question.decline("The agent abandoned the call.")
        parked.is_abandoned = parked.is_sent and parked.outcome is None
        parked.work.cancel()
        if not parked.is_abandoned:
            self._forget(parked)

    def _forget(self, parked: ParkedCall) -> None:
        del self._calls[parked.state]
        self._give_up_turn(parked)

    def _give_up_turn(self, parked: ParkedCall) -> None:
        if parked.has_turn:
            parked.has_turn = False
            self._turn.release()


def _unfinished(calls: list[ParkedCall]) -> list[ParkedCall]:
    return [parked for parked in calls if parked.outcome is None]


def _assign(question: ServerQuestion, parked: ParkedCall) -> None:
    """Add a question to a call, or decline it if that call's agent cannot answer it."""
    needed = _CAPABILITY_OF[question.request["method"]]
    if needed in field(messages.request_meta(parked.request), messages.CLIENT_CAPABILITIES):
        parked.add(question)
    else:
        question.decline(f"The agent does not support {needed}.")


def _subject(request: Json) -> tuple[object, ...]:
    params = field(request, "params")
    return request["method"], params.get("name"), params.get("uri")
