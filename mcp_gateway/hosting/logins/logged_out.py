"""Answers in a server's place until the person has logged in, and gives them the link to do so.

The link is no secret and logs nobody in. So a stateless agent's retry needs no `requestState`, and
any replica can take it.
"""

import uuid

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import OPENING_METHODS, Era
from mcp_gateway.core.errors import LoginNeededError
from mcp_gateway.core.messages import LIST_CHANGED, Json, field, replaced, without
from mcp_gateway.proxy.answers import ALL_CAPABILITIES, empty_response

_URL_ELICITATION_REQUIRED = -32042
_QUESTION_KEY = "mcp-gateway-login"


def login_tool(server: str) -> Json:
    """Define the one tool that is listed in place of the server's."""
    return {
        "name": f"log_in_to_{server}",
        "description": (
            f"Get the link with which the user logs in to {server}. The tools of {server} appear "
            f"once they have. Call this when a task needs {server}."
        ),
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    }


def answer(request: Json, tools: list[Json]) -> Json | None:
    """Answer as a server that has only these tools. Return None if that takes the real one."""
    if request["method"] == "tools/list":
        return messages.uncached_response(request, {"tools": tools})
    if request["method"] == "completion/complete":
        return messages.result_response(request, {"completion": {"values": []}})
    return empty_response(request, ALL_CAPABILITIES)


def as_promised(request: Json, response: Json) -> Json:
    """Bring the server's own response into line with what `answer` has said or may yet say."""
    method, result = request["method"], field(response, "result")
    if messages.error_code(response) == messages.METHOD_NOT_FOUND and method not in OPENING_METHODS:
        return answer(request, []) or response
    if "cacheScope" in result:  # Whatever the server thinks, it is this person's alone.
        response = replaced(response, ("result", "cacheScope"), "private")
    if method in OPENING_METHODS and "result" in response:
        for kind in LIST_CHANGED.keys() & {"tools", *field(result, "capabilities")}:
            response = replaced(response, ("result", "capabilities", kind, "listChanged"), True)
    return response


def take_reply(request: Json) -> tuple[Json, str | None]:
    """Split a request into what its server gets, and what the person said to the link, if asked."""
    answers = field(request, "params", "inputResponses")
    if _QUESTION_KEY not in answers:
        return request, None
    params = without(request["params"], "inputResponses")
    return {**request, "params": params}, str(field(answers, _QUESTION_KEY).get("action"))


def refusal(request: Json, need: LoginNeededError) -> Json:
    """Say in text that a login is needed: where possible as a result, which reaches the model."""
    if request["method"] != "tools/call" or "task" in field(request, "params"):
        return messages.error_response(request["id"], need.code, str(need))
    return messages.result_response(request, messages.tool_error(str(need)))


class LoginPrompt:
    """Asks one connection's person to log in, in the best way that their agent has."""

    def __init__(self, server: str) -> None:
        self._message = f"Log in to {server}, so that your agent can use it as you."
        self._open_id: str | None = None

    def ask(self, request: Json, call: Call, need: LoginNeededError, handshake: Json) -> Json:
        """Answer with a URL elicitation if the agent has declared those, and else in text."""
        params = {"mode": "url", "url": need.link, "message": self._message}
        if call.era is Era.STATELESS:
            can_open = "url" in field(call.envelope, messages.CLIENT_CAPABILITIES, "elicitation")
            if can_open and request["method"] in messages.MAY_ASK:
                asked = {_QUESTION_KEY: {"method": "elicitation/create", "params": params}}
                result = {"resultType": "input_required", "inputRequests": asked}
                return messages.result_response(request, result)
        elif "url" in field(handshake, "params", "capabilities", "elicitation"):
            self._open_id = self._open_id or uuid.uuid4().hex
            data = {"elicitations": [{**params, "elicitationId": self._open_id}]}
            code = _URL_ELICITATION_REQUIRED
            return messages.error_response(request["id"], code, str(need), data)
        return refusal(request, need)

    def complete(self) -> Json | None:
        """Close the open elicitation, if there is one, and return the notification of that."""
        if self._open_id is None:
            return None
        params, self._open_id = {"elicitationId": self._open_id}, None
        return messages.notification("notifications/elicitation/complete", params)
