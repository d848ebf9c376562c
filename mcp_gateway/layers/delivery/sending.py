"""`[FILE:id]` in an argument becomes the file's bytes in base64.

This is done above the hub, so each server's guard and policy see the call as it will be sent.
"""

import re

import anyio

from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import InvalidParams, Refused
from mcp_gateway.core.messages import Json, field, map_strings, replaced, strings
from mcp_gateway.layers.delivery.recipient import Recipient
from mcp_gateway.layers.delivery.shelf import Shelf
from mcp_gateway.rules import notes
from mcp_gateway.rules.files import blobs
from mcp_gateway.state.files import Stored

# "[FILE:id]" itself is only the word.
_MARK = re.compile(r"\[FILE:(?!id\])([\w.-]++)\]")
_MASKED = "Credentials in it were masked, so it would put placeholders in place of the real values."


def has_marks(request: Json) -> bool:
    return b"[FILE:" in encode(field(request, "params").get("arguments"))


async def with_files(request: Json, recipient: Recipient) -> Json:
    """The request as its server gets it. Raises Refused."""
    sender = _Sender(recipient, len(encode(request)))
    arguments = await sender.expanded(request["params"]["arguments"])
    recipient.call.report.files_sent = tuple(sender.sizes.items())
    return replaced(request, ("params", "arguments"), arguments)


class _Sender:
    """Gathers the files of one call, within the size of one message."""

    def __init__(self, recipient: Recipient, request_bytes: int) -> None:
        self._shelf = Shelf(recipient)
        self._limit = recipient.context.settings.limits.message_bytes
        self._used = request_bytes
        self._encoded: dict[str, str] = {}
        self.sizes: dict[str, int] = {}

    async def expanded(self, value: object) -> object:
        for text in strings(value):
            for file_id in _MARK.findall(text):
                await self._add(file_id)

        def expand(text: str) -> str:
            return _MARK.sub(lambda mark: self._encoded[mark[1]], text)

        return map_strings(value, expand)

    async def _add(self, file_id: str) -> None:
        if file_id not in self._encoded:
            data = await self._bytes_of(await self._find(file_id))
            self._encoded[file_id] = await anyio.to_thread.run_sync(blobs.encode, data)
            self.sizes[file_id] = len(data)
        self._used += len(self._encoded[file_id])
        if self._used > self._limit:
            reason = f"With its files it is too large (limits.message_bytes = {self._limit})."
            raise _refusal(file_id, reason)

    async def _find(self, file_id: str) -> Stored:
        try:
            stored = await self._shelf.find(file_id)
        except InvalidParams as error:
            literal = 'To send those very characters, start them with "[quoted FILE:".'
            raise _refusal(file_id, f"{error} {literal}") from None
        if stored.document.withheld or stored.is_masked:
            raise _refusal(file_id, stored.document.withheld or _MASKED)
        return stored

    async def _bytes_of(self, stored: Stored) -> bytes:
        """Text is kept as the model is shown it, and goes on as its server sent it."""
        data = stored.document.file.data
        if not stored.is_text:
            return data
        return notes.unquote(str(await self.expanded(data.decode()))).encode()


def _refusal(file_id: str, reason: str) -> Refused:
    mark = notes.file_mark(file_id[:100])
    return Refused(f"The gateway did not send this call, because of {mark}. {reason}")
