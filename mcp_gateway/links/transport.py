"""What a link needs from a transport."""

from collections.abc import Awaitable, Callable, Mapping
from typing import NoReturn, Protocol

from mcp_gateway.core.framing import Frame
from mcp_gateway.core.messages import Json

Receive = Callable[[Frame], Awaitable[None]]


class Receiver(Protocol):
    """The link's end of the frames that belong to no request's own stream."""

    def receive_at_once(self, frame: Frame) -> bool:
        """Take it, if that needs no waiting."""

    async def receive(self, frame: Frame) -> None: ...


class Reply(Protocol):
    """The link's end of one request, for a transport that answers each on a stream of its own."""

    @property
    def is_complete(self) -> bool: ...

    async def receive(self, frame: Frame) -> None: ...


class Transport(Protocol):
    """Moves frames to and from one server."""

    @property
    def relates_questions(self) -> bool:
        """Whether it shows which call a server's request belongs to."""

    async def run(
        self, inbox: Receiver, on_open: Callable[[], None], on_lost: Callable[[Exception], None]
    ) -> NoReturn:
        """Open the connection and deliver what arrives on it, until cancelled.

        Raises UnavailableError when the connection ends, or reports that through `on_lost` first if
        cleaning up takes a while.
        """

    def send_at_once(self, message: Json) -> bool:
        """Send it, if that needs no waiting and its answer will come through `run`."""

    async def send(
        self, message: Json, headers: Mapping[str, str], reply: Reply | None = None
    ) -> None:
        """Raises GatewayError."""
