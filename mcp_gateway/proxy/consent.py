"""Sends a tool call with its masks restored, asking the user first where the engine says to.

A stateless agent answers by repeating the call, perhaps to another replica. So the question is
remembered in a signed `requestState`, which holds for those arguments alone, and only once.
"""

import json
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from mcp_gateway.core import messages, shapes
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import Era
from mcp_gateway.core.messages import Json, field, replaced, without
from mcp_gateway.core.processed import Origin
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.restoring import Question, Restored
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.services import Services
from mcp_gateway.proxy.store import Store
from mcp_gateway.proxy.threads import run_in_thread

_KEY = "mcp-gateway-consent"
_PREFIX = f"{_KEY}:1:"
_ANSWER_SECONDS = 1800
_FORM = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow", "default": False}},
    "required": ["allow"],
}

Send = Callable[[Json], Awaitable[Json]]


async def send_restored(
    engine: Engine, origin: Origin, call: Call, services: Services, store: Store, send: Send
) -> Json:
    """Send the origin's request with real values in place of its masks. Raises RefusedError.

    `store` keeps a stateless agent's yes from being used twice.
    """
    assert origin.request is not None
    if not field(origin.request, "params", "arguments"):
        return await send(origin.request)
    consent = _Consent(origin.request, call, engine.memory.tags, store)
    restore = partial(engine.restore, can_ask=consent.can_ask, attached=call.attached)
    outcome = await run_in_thread(engine.memory, restore, origin, services)
    if not isinstance(outcome, Question):
        return await _send(consent.request, outcome, send)
    is_agreed = await consent.answer_to(outcome.text)
    if is_agreed is None:
        return consent.ask_in_response(outcome.text)
    response = await _send(
        consent.request, await run_in_thread(engine.memory, outcome.answer, is_agreed), send
    )
    return consent.carry_over(response, outcome.text)


async def _send(request: Json, restored: Restored, send: Send) -> Json:
    response = await send(replaced(request, ("params", "arguments"), restored.arguments))
    if not (restored.note and field(response, "result")):
        return response
    return {**response, "result": shapes.with_note(response["result"], restored.note)}


class _State(NamedTuple):
    """What a stateless agent carries from one round of a call to the next."""

    # If so, the user said yes in an earlier round, and the server has since asked something.
    is_agreed: bool
    expires: int
    nonce: str
    servers_state: str | None


class _Consent:
    """The user's say on one call."""

    def __init__(self, request: Json, call: Call, tags: Tags, store: Store) -> None:
        self._call = call
        self._tags = tags
        self._store = store
        self._params = field(request, "params")
        self._signature, self._state = _parse_state(self._params.get("requestState"))
        # The request as its server is to get it, without the gateway's question.
        self.request = request
        if self._state is not None:
            own = ("requestState",) if self._state.is_agreed else ("requestState", "inputResponses")
            params = without(self._params, *own)
            if self._state.servers_state is not None:
                params["requestState"] = self._state.servers_state
            self.request = {**request, "params": params}

    @property
    def can_ask(self) -> bool:
        """Whether the agent shows forms. One that names no mode does."""
        modes = self._call.capabilities.get("elicitation")
        return isinstance(modes, dict) and ("form" in modes or not modes)

    async def answer_to(self, question: str) -> bool | None:
        """Get the user's answer, or None if the agent must first be sent `ask_in_response`."""
        if self._call.era is Era.HANDSHAKE:
            response = await self._call.ask(messages.new_request(**_elicitation(question)))
            return _is_yes(field(response, "result"))
        state = self._state
        if state is None or state.expires < time.time():
            return None
        if self._signature != self._sign(state, question):
            return None
        if await self._store.count(f"consent:{state.nonce}", _ANSWER_SECONDS) > 1:
            return None
        return state.is_agreed or _is_yes(field(self._params, "inputResponses", _KEY))

    def ask_in_response(self, question: str) -> Json:
        """Build the response that puts the question to a stateless agent."""
        result = {
            "resultType": "input_required",
            "inputRequests": {_KEY: _elicitation(question)},
            "requestState": self._new_state(question, None, is_agreed=False),
        }
        return messages.result_response(self.request, result)

    def carry_over(self, response: Json, question: str) -> Json:
        """Keep a yes for the call's next round, if the server has questions of its own."""
        result = field(response, "result")
        if result.get("resultType") != "input_required":
            return response
        own = result.get("requestState")
        state = self._new_state(question, own if isinstance(own, str) else None, is_agreed=True)
        return replaced(response, ("result", "requestState"), state)

    def _new_state(self, question: str, servers_state: str | None, *, is_agreed: bool) -> str:
        expires = int(time.time()) + _ANSWER_SECONDS
        state = _State(is_agreed, expires, os.urandom(12).hex(), servers_state)
        return f"{_PREFIX}{self._sign(state, question)}:{json.dumps(state)}"

    def _sign(self, state: _State, question: str) -> str:
        subject = state, question, self._params.get("name"), self._params.get("arguments")
        return self._tags.sign(json.dumps(subject, sort_keys=True).encode())


def _parse_state(request_state: object) -> tuple[str, _State | None]:
    if isinstance(request_state, str) and request_state.startswith(_PREFIX):
        signature, _, state = request_state.removeprefix(_PREFIX).partition(":")
        with suppress(ValueError):
            return signature, msgspec.json.decode(state, type=_State)
    return "", None


def _elicitation(question: str) -> Json:
    """Leave out `mode`, which means a form and which older agents do not know."""
    params = {"message": question, "requestedSchema": _FORM}
    return {"method": "elicitation/create", "params": params}


def _is_yes(answer: Json) -> bool:
    return answer.get("action") == "accept" and field(answer, "content").get("allow") is True
