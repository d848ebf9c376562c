"""Defines the gateway's own failures. A server's errors are messages, not exceptions.

The text of these errors may quote a server, so whoever shows one redacts it first.
"""

from typing import Any, ClassVar


class ConfigError(Exception):
    """The user's settings or command line are wrong. The text names the place and the fix."""


class GatewayError(Exception):
    """A request failed inside the gateway; the agent gets a JSON-RPC error."""

    # The protocol reserves -32768 to -32000.
    code: ClassVar[int] = -31000
    # What the audit log calls it.
    outcome: ClassVar[str] = "gateway_error"
    data: Any = None


class UnavailableError(GatewayError):
    """The server could not be reached, or went away. The request may have run."""

    code = -31001
    outcome = "unavailable"


class BrokenAnswerError(UnavailableError):
    """The answer broke off. The request may have run, so only a harmless one is sent again."""


class ConnectionLostError(BrokenAnswerError):
    """The connection is gone, and has to be opened anew."""


class NotDeliveredError(ConnectionLostError):
    """The connection is gone and the server did not run the request, so it may be sent again."""


class LinkReplacedError(UnavailableError):
    """The request was not sent, since the link on which it was checked has been replaced."""


class LoginNeededError(UnavailableError):
    """The server takes each person's own login, so the request has not run."""

    code = -31005
    outcome = "login_needed"

    def __init__(self, text: str, link: str | None = None) -> None:
        """Take the link to the login, or None if logging in would not help."""
        super().__init__(text)
        self.link = link


class TimedOutError(UnavailableError):
    """The server stayed silent for too long, and was told to cancel."""

    code = -31002
    outcome = "timed_out"


class LimitExceededError(GatewayError):
    """A limit was reached. The text names the setting, if there is one."""

    code = -31003
    outcome = "over_limit"

    @classmethod
    def of(cls, setting: str, value: float, what: str) -> "LimitExceededError":
        """Build the error for a key of [limits]."""
        return cls(f"{what} (limits.{setting} = {value})")


class RefusedError(GatewayError):
    """The gateway will not pass the call on. The text tells the model what to do instead."""

    code = -31004
    outcome = "refused"


class InvalidParamsError(GatewayError):
    """The request's parameters are wrong."""

    code = -32602


class ToolDeniedError(InvalidParamsError):
    """The tool is one that the agent was not shown."""

    outcome = "refused"


class MethodNotFoundError(GatewayError):
    """Nothing handles the request's method."""

    code = -32601


class ResourceNotFoundError(GatewayError):
    """No server has the resource. Only the handshake era has a code for that."""

    code = -32002

    @classmethod
    def of(cls, uri: str, *, is_stateless: bool) -> GatewayError:
        """Build the error with the code of the request's era."""
        error = (InvalidParamsError if is_stateless else cls)(f"No server has the resource {uri}")
        error.data = {"uri": uri}
        return error
