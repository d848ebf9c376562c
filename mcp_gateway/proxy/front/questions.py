"""Servers' requests to one agent, from when they are sent until they are answered."""

from dataclasses import dataclass, field
from itertools import count

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.background import Background
from mcp_gateway.core.call import Notify
from mcp_gateway.core.messages import Json, RequestId


@dataclass
class _Question:
    """One that the agent has yet to answer."""

    answered: anyio.Event = field(default_factory=anyio.Event)
    answer: Json = field(default_factory=dict)


class PendingQuestions:
    """Gives each an id of its own, since two servers may have chosen the same."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._ids = count(1)
        self._open: dict[RequestId | None, _Question] = {}

    async def ask(self, send: Notify, request: Json) -> Json:
        """The agent's answer. If this is cancelled, the agent is told so."""
        key = next(self._ids)
        question = self._open[key] = _Question()
        try:
            await send({**request, "id": key})
            await question.answered.wait()
            return question.answer
        finally:
            del self._open[key]
            if not question.answered.is_set():
                withdrawal = messages.notification(messages.CANCELLED, {"requestId": key})
                self._background.spawn(send, withdrawal)

    def settle(self, key: RequestId | None, answer: Json) -> bool:
        """Whether a question was waiting for this answer."""
        question = self._open.get(key)
        if question is None:
            return False
        question.answer = answer
        question.answered.set()
        return True
