"""`[FILE:id]` in an argument becomes the file's bytes in base64.

This is done above the hub, so each server's guard and policy see the call as it will be sent.
"""

import re
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from mcp_gateway.core.codec import encode
from mcp_gateway.core.errors import InvalidParamsError, RefusedError
from mcp_gateway.core.messages import Json, field, map_strings, replaced, strings
from mcp_gateway.engine import notes
from mcp_gateway.engine.file_store import StoredFile
from mcp_gateway.engine.files.spelling import STANDARD, Rounds, spelled, spelling_at
from mcp_gateway.engine.write_back.arguments import Argument, Arguments
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.proxy.delivery import mending, mentions
from mcp_gateway.proxy.delivery.recipient import Recipient
from mcp_gateway.proxy.delivery.shelf import Shelf

_MASKED = "Credentials in it were masked, so it would put placeholders in place of the real values."
_MENDED = "It had binary data or NUL, which the gateway left out or replaced, so it is not whole."
_LITERAL = 'To send those very characters, start them with "[quoted FILE:".'
_MENTIONED = (
    "It stands in a sentence, which would get all of the file in Base64. To pass the file, give "
    f"the mark as a whole argument or in a data: URI. To speak of it, use its name. {_LITERAL}"
)
_AS_TEXT = (
    "This tool writes to a path and does not say that it takes Base64, so the file there would "
    "hold Base64 text. Use a tool that takes Base64, or one that copies files."
)


async def with_files(
    request: Json, recipient: Recipient, definition: Callable[[], Awaitable[Json]]
) -> Json:
    """Put files in place of a request's marks. `definition` fetches its tool's.

    Raises RefusedError.
    """
    sender, params = _Sender(recipient, len(encode(request))), request["params"]
    arguments = await sender.expanded(params["arguments"])
    call = Arguments(ServerPlace(""), str(params.get("name")), field(params, "arguments"))
    call.map(sender.check_use)
    is_unclear = sender.written_whole and not mentions.speaks_of_base64(params)
    if is_unclear and not mentions.speaks_of_base64(await definition()):
        raise _refusal(sender.written_whole[0], _AS_TEXT)
    recipient.call.report.files_sent = sender.sizes()
    recipient.call.attached = sender.encoded()
    return replaced(request, ("params", "arguments"), arguments)


class _Sender:
    """Gathers the files of one call, within the size of one message."""

    def __init__(self, recipient: Recipient, request_bytes: int) -> None:
        self._shelf = Shelf(recipient)
        self._limit = recipient.context.settings.limits.message_bytes
        self._used = request_bytes
        self._data: dict[str, bytes] = {}
        self._spellings: dict[str, dict[str, Rounds]] = {}
        self._encoded: dict[tuple[str, Rounds], str] = {}
        # The ids of the marks that are all of a file's content.
        self.written_whole: list[str] = []

    def sizes(self) -> tuple[tuple[str, int], ...]:
        return tuple((file_id, len(data)) for file_id, data in self._data.items())

    def encoded(self) -> tuple[str, ...]:
        return tuple(filter(None, self._encoded.values()))

    async def expanded(self, value: object) -> object:
        for text in strings(value):
            for mark in notes.FILE_MARK.finditer(text):
                await self._add(mark)
        expand = partial(notes.FILE_MARK.sub, lambda mark: self._encoded[self._wanted_by(mark)])
        return map_strings(value, expand)

    def check_use(self, text: str, argument: Argument) -> str:
        """Refuse a mark that is only mentioned, in a string whose marks have been expanded."""
        for mark in () if argument.is_key else notes.FILE_MARK.finditer(text):
            if not (self._shown_as(mark) or mentions.is_in_use(mark, argument)):
                raise _refusal(mark[1], _MENTIONED)
            if argument.file and mark[0] == text.strip():
                self.written_whole.append(mark[1])
        return text

    async def _add(self, mark: re.Match[str]) -> None:
        file_id = mark[1]
        if file_id not in self._data:
            self._data[file_id] = await self._bytes_of(await self._find(file_id))
            self._spellings[file_id] = self._shelf.spellings(file_id)
        wanted = self._wanted_by(mark)
        if wanted not in self._encoded:
            data = self._data[file_id]
            self._encoded[wanted] = await anyio.to_thread.run_sync(spelled, data, wanted[1])
        self._used += len(self._encoded[wanted])
        if self._used > self._limit:
            reason = f"With its files it is too large (limits.message_bytes = {self._limit})."
            raise _refusal(file_id, reason)

    def _wanted_by(self, mark: re.Match[str]) -> tuple[str, Rounds]:
        """The file's id, and its spelling where this mark stands."""
        return mark[1], self._shown_as(mark) or STANDARD

    def _shown_as(self, mark: re.Match[str]) -> Rounds | None:
        return spelling_at(mark.string, *mark.span(), self._spellings[mark[1]])

    async def _find(self, file_id: str) -> StoredFile:
        try:
            stored = await self._shelf.find(file_id)
        except InvalidParamsError as error:
            raise _refusal(file_id, f"{error} {_LITERAL}") from None
        if stored.document.withheld or stored.is_masked:
            raise _refusal(file_id, stored.document.withheld or _MASKED)
        return stored

    async def _bytes_of(self, stored: StoredFile) -> bytes:
        """Text is kept as the model is shown it, and goes on as its server sent it."""
        data = stored.document.file.data
        if not stored.is_text:
            return data
        text = data.decode()
        if mending.has_stand_ins(text):
            raise _refusal(stored.id, _MENDED)
        return notes.unquote(str(await self.expanded(text))).encode()


def _refusal(file_id: str, reason: str) -> RefusedError:
    mark = notes.file_mark(file_id[:100])
    return RefusedError(f"{notes.NOT_SENT}, because of {mark}. {reason}")
