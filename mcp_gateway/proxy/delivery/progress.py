"""Telling an agent how far a conversion has come."""

from mcp_gateway.core import messages
from mcp_gateway.core.call import Notify
from mcp_gateway.core.messages import Json, RequestId, field


class Progress:
    """Stands in a call's way back, so that the gateway's count goes on from the server's."""

    def __init__(self, token: RequestId, notify: Notify) -> None:
        self._token = token
        self._notify = notify
        self._count: float = 0

    async def relay(self, notification: Json) -> None:
        count = field(notification, "params").get("progress")
        if isinstance(count, int | float):
            self._count = max(self._count, count)
        await self._notify(notification)

    async def tell(self, message: str) -> None:
        self._count += 1
        params = {"progressToken": self._token, "progress": self._count, "message": message}
        await self._notify(messages.notification(messages.PROGRESS, params))
