"""Keeps a call of the handshake era alive beyond the stateless request that began it.

The server asks its questions in the middle of a call, and a stateless agent takes them only as that
call's result. So the call is parked until the agent comes back with the answers.
"""

import asyncio
import secrets

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.messages import Json, error_response, field, replaced, request_meta


class ServerQuestion:
    """A server's request, and its answer once there is one."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.key = secrets.token_hex(4)
        self.answer: asyncio.Future[Json] = asyncio.Future()

    @property
    def is_open(self) -> bool:
        return not self.answer.done()

    def decline(self, reason: str) -> None:
        """Answer with an error, unless there already is an answer."""
        if self.is_open:
            self.answer.set_result(error_response(None, messages.INVALID_REQUEST, reason))


class ParkedCall:
    """The server's one call, behind any number of the agent's requests."""

    def __init__(self, request: Json) -> None:
        self.state = secrets.token_urlsafe(24)
        self.first_request = self.request = request
        # The agent's call that is waiting on this one, if any is.
        self.waiting: Call | None = None
        self.questions: list[ServerQuestion] = []
        self.outcome: Json | Exception | None = None
        self.is_sent = False
        self.is_abandoned = False
        self.has_turn = False
        self.work = anyio.CancelScope()
        self.expiry = anyio.CancelScope()
        self._news = anyio.Event()

    @property
    def open_questions(self) -> list[ServerQuestion]:
        return [question for question in self.questions if question.is_open]

    def add(self, question: ServerQuestion) -> None:
        """Add a question, and wake the request that waits."""
        self.questions = [*self.open_questions, question]
        self._news.set()

    def finish(self, outcome: Json | Exception) -> None:
        """Record the server's response or the failure, and wake the request that waits."""
        self.outcome = outcome
        self._news.set()

    def take_answers(self, request: Json) -> None:
        """Settle the open questions that a request's `inputResponses` answer."""
        answers = field(request, "params", "inputResponses")
        for question in self.open_questions:
            if question.key in answers:
                question.answer.set_result({"jsonrpc": "2.0", "result": answers[question.key]})

    async def wait_for_news(self) -> None:
        """Wait until the call has ended or has an open question."""
        while self.outcome is None and not self.open_questions:
            self._news = anyio.Event()
            await self._news.wait()

    def input_required(self) -> Json:
        """Build the response that puts the open questions to the agent."""
        questions = {
            each.key: {"method": each.request["method"], "params": field(each.request, "params")}
            for each in self.open_questions
        }
        asked = {"inputRequests": questions, "requestState": self.state}
        return messages.result_response(self.request, {"resultType": "input_required", **asked})

    async def notify(self, notification: Json) -> None:
        """Pass a notification to whichever of the agent's requests is waiting."""
        meta = request_meta(self.request)
        if self.waiting is None:
            return
        if notification["method"] == messages.PROGRESS:
            if "progressToken" in meta:
                path = ("params", "progressToken")
                await self.waiting.notify(replaced(notification, path, meta["progressToken"]))
        elif notification["method"] == messages.LOG and _wants_log(meta, notification):
            await self.waiting.notify(notification)


def _wants_log(meta: Json, notification: Json) -> bool:
    levels = messages.LOG_LEVELS
    wanted, level = meta.get(messages.LOG_LEVEL), field(notification, "params").get("level")
    return wanted in levels and level in levels[levels.index(wanted) :]
