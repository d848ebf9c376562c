"""Giving a person the link to a login, in the best way that their agent has.

The link is no secret and logs nobody in. So a stateless agent's retry needs no `requestState`, and
any replica can take it.
"""

import uuid

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import LoginNeededError
from mcp_gateway.core.messages import Json, field, without

_URL_ELICITATION_REQUIRED = -32042
_KEY = "mcp-gateway-login"
_MAY_ASK = ("tools/call", "prompts/get", "resources/read")


def take_answer(request: Json) -> tuple[Json, str | None]:
    """The request as its server should get it, and what the person said to the link, if asked."""
    answers = field(request, "params", "inputResponses")
    if _KEY not in answers:
        return request, None
    params = without(request["params"], "inputResponses")
    return {**request, "params": params}, str(field(answers, _KEY).get("action"))


def as_text(request: Json, need: LoginNeededError) -> Json:
    if request["method"] != "tools/call" or "task" in field(request, "params"):
        return messages.error_response(request["id"], need.code, str(need))
    # As a result it reaches the model, which can then do as it says.
    result = messages.tool_error(str(need))
    return messages.result_response(request, result)


class Prompts:
    """One connection's requests for a login."""

    def __init__(self, server: str) -> None:
        self._message = f"Log in to {server}, so that your agent can use it as you."
        # What the agent declared in its handshake.
        self.capabilities: Json = {}
        self._open_id: str | None = None

    def ask(self, request: Json, call: Call, need: LoginNeededError) -> Json:
        params = {"mode": "url", "url": need.link, "message": self._message}
        if call.era is Era.STATELESS:
            can_open = "url" in field(call.envelope, messages.CLIENT_CAPABILITIES, "elicitation")
            if can_open and request["method"] in _MAY_ASK:
                asked = {_KEY: {"method": "elicitation/create", "params": params}}
                result = {"resultType": "input_required", "inputRequests": asked}
                return messages.result_response(request, result)
        elif "url" in field(self.capabilities, "elicitation"):
            self._open_id = self._open_id or uuid.uuid4().hex
            data = {"elicitations": [{**params, "elicitationId": self._open_id}]}
            return messages.error_response(
                request["id"], _URL_ELICITATION_REQUIRED, str(need), data
            )
        return as_text(request, need)

    def completions(self) -> list[Json]:
        """What a handshake agent is to be told, now that the person has logged in."""
        if self._open_id is None:
            return []
        params, self._open_id = {"elicitationId": self._open_id}, None
        return [messages.notification("notifications/elicitation/complete", params)]
