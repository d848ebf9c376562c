"""What can go wrong in the gateway itself. A server's own errors are messages, not exceptions.

The text of these errors may quote a server, so whoever shows one redacts it first.
"""

from typing import Any, ClassVar


class ConfigError(Exception):
    """The user's settings or command line are wrong. The text names the place and the mend."""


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
        """Without a link, logging in would not help."""
        super().__init__(text)
        self.link = link


class TimedOutError(UnavailableError):
    """The server stayed silent for too long, and was told to cancel."""

    code = -31002
    outcome = "timed_out"


class LimitExceededError(GatewayError):
    """The text names the setting, if there is one."""

    code = -31003
    outcome = "over_limit"

    @classmethod
    def of(cls, setting: str, value: float, what: str) -> "LimitExceededError":
        return cls(f"{what} (limits.{setting} = {value})")


class RefusedError(GatewayError):
    """The gateway will not pass the call on. The text tells the model what to do instead."""

    code = -31004
    outcome = "refused"


class InvalidParamsError(GatewayError):
    """JSON-RPC's error of that name."""

    code = -32602


class ToolDeniedError(InvalidParamsError):
    """The tool is one that the agent was not shown."""

    outcome = "refused"


class MethodNotFoundError(GatewayError):
    """JSON-RPC's error of that name."""

    code = -32601


class ResourceNotFoundError(GatewayError):
    """The handshake era's code. The stateless one has none of its own."""

    code = -32002

    @classmethod
    def of(cls, uri: str, *, is_stateless: bool) -> GatewayError:
        error = (InvalidParamsError if is_stateless else cls)(f"No server has the resource {uri}")
        error.data = {"uri": uri}
        return error
