"""Telling from an HTTP error that a server no longer knows the session, as after a restart.

The spec says 404. Servers built on the SDKs' examples say 400 or 503, in words of their own.
"""

import re

from mcp_gateway.core.errors import ConnectionLostError, NotDeliveredError
from mcp_gateway.core.framing import BadFrame, Frame, Parsed
from mcp_gateway.core.messages import strings

_STATUSES = (400, 503)
# Such words come from looking the session up, which is before anything runs.
_UNKNOWN_SESSION = re.compile(
    r"\b(?:no|invalid|unknown|missing|expired)\b[\w ,-]{0,30}\b(?:session.?id|mcp session)"
    r"|\b(?:no valid|no such|no active|invalid|unknown) (?:session|transport|sse connection)"
    r"|\bsession(?: id)?(?: \S+)? (?:not found|does not exist|is not valid|is invalid)"
    r"|\bserver (?:is )?not initiali[sz]ed|\bsse connection not established",
    re.IGNORECASE,
)


def forgotten(server: str, status: int, body: Frame | None) -> ConnectionLostError | None:
    """NotDelivered if it is sure that the request did not run, and None if it is another error."""
    ended = f"Server {server} has ended the session."
    if status == 404:
        return NotDeliveredError(ended)
    if status not in _STATUSES or body is None:
        return None
    text = _text_of(body)
    is_answer = isinstance(body, Parsed) and _names_a_request(body.value)
    if _UNKNOWN_SESSION.search(text):
        # With the request's id it may be a tool that speaks, of a session of its own.
        if is_answer and status != 400:
            return ConnectionLostError(ended)
        return NotDeliveredError(ended)
    if is_answer or "session" not in text.lower():
        return None
    return NotDeliveredError(ended) if status == 400 else ConnectionLostError(ended)


def _text_of(body: Frame) -> str:
    if isinstance(body, BadFrame):
        return body.text or ""
    return " ".join(strings(body.value))


def _names_a_request(message: object) -> bool:
    return isinstance(message, dict) and message.get("id") is not None
