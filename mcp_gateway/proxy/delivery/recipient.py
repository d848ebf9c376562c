"""Whom one result is for, and how much of it that agent can take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.core.call import Call
from mcp_gateway.engine.documents.conversion import Conversion
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.profiles import AgentProfile
from mcp_gateway.engine.settings import FileSettings
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.delivery.plain import text_limit
from mcp_gateway.proxy.delivery.progress import Progress

T = TypeVar("T")

# The most that an image which the gateway draws takes in base64.
DRAWN_IMAGE_BYTES = 934_000
# opencode cuts a result at 2,000 lines.
_LINES = 1800
# Together well under the 10 MiB at which TypeScript clients disconnect.
_IMAGES = 4
# Kept free in a part for its heading, its last line and the gateway's notes.
_FRAME = Size(2000, 100)
_OUTLINE_SHARE = 12


@dataclass(eq=False)
class Recipient:
    """One agent, for one result."""

    context: Context
    agent: AgentProfile
    call: Call
    # What the added tool is called in this conversation.
    tool_name: str
    progress: Progress | None = None

    @property
    def settings(self) -> FileSettings:
        return self.context.settings.files

    @property
    def server(self) -> Server:
        """Whose result it is."""
        servers, name = self.context.servers, self.call.report.server
        return next((each for each in servers if each.name == name), servers[0])

    @property
    def outline_bytes(self) -> int:
        return self.room.bytes // _OUTLINE_SHARE + 1

    @cached_property
    def room(self) -> Size:
        """What a result with files may hold."""
        text_bytes = min(self.settings.part_bytes, text_limit(self.settings, self.agent))
        images = min(max(self.agent.image_bytes // DRAWN_IMAGE_BYTES, 1), _IMAGES)
        return Size(text_bytes, _LINES, images)

    @cached_property
    def part_room(self) -> Size:
        room = self.room
        text_bytes = max(room.bytes - _FRAME.bytes - self.outline_bytes, room.bytes // 2, 100)
        return Size(text_bytes, room.lines - _FRAME.lines, room.images)

    def conversion(self, server: str) -> Conversion:
        """For a file from the server of that name, whose settings say what is masked."""
        servers = self.context.servers
        own = [each for each in servers if each.name == server]
        redactor = self.context.redactor_for(*(own or servers)).tagging(self.context.client.tags)
        return Conversion(redactor, self.settings, anyio.from_thread.check_cancelled, self._tell)

    async def work(self, job: Callable[[], T]) -> T:
        """Run a job that needs a worker. It may be stopped and begun again."""
        return await self.context.gateway.workers.run(job, client=self.context.client, result=self)

    def _tell(self, message: str) -> None:
        if self.progress is not None:
            anyio.from_thread.run(self.progress.tell, message)
