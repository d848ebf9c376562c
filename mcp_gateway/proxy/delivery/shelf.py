"""Converting a client's files, keeping them, and finding them again by id."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Literal

import anyio
import msgspec

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.documents.document import Document
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.jobs import Block
from mcp_gateway.engine.file_store import StoredFile
from mcp_gateway.engine.files.spelling import Rounds
from mcp_gateway.proxy.delivery.recipient import Recipient
from mcp_gateway.system import cache

_UNKNOWN_FILE = (
    "The gateway does not hold that file, or no longer does. "
    "Repeat the call that returned it, and use the id that it gives."
)
_LONGEST_ID = 100
# For one file.
_MOST_SPELLINGS = 64


@dataclass(frozen=True, slots=True)
class Arrival:
    """A file from a server, which has passed the guard's rules and is yet to be converted."""

    file: File
    # As for `StoredFile`.
    is_text: bool = False
    is_masked: bool = False
    # The block that held it, if it came in one of its own.
    block: Json = field(default_factory=dict)
    # Whether it is the result's own text, which was too long.
    is_overflow: bool = False


class _Label(msgspec.Struct):
    """What another gateway needs to know of a saved file."""

    format: Literal[1]
    name: str
    media_type: str
    sha256: str
    server: str
    is_text: bool
    is_masked: bool
    spellings: dict[str, Rounds] = {}


class Shelf:
    """A client's files: in memory, and also where its other gateways can find them."""

    def __init__(self, recipient: Recipient) -> None:
        self._recipient = recipient
        self._files = recipient.context.client.files
        self._is_local = recipient.context.client.caller.is_local

    async def convert(self, arrival: Arrival, file_id: str = "", server: str = "") -> StoredFile:
        """`file_id` and `server` are for a file that came with an earlier result."""
        recipient, file = self._recipient, replace(arrival.file, source="")
        server = server or recipient.server.name
        conversion = recipient.conversion(server)

        def read() -> StoredFile:
            own_id = file_id or self._files.id_of(file)
            room, is_text = recipient.part_room, arrival.is_text
            found_count = conversion.redactor.found_count
            document = self._fitted(conversion.read(file, room, own_id, as_text=is_text))
            return StoredFile(
                own_id, document, server, is_text, arrival.is_masked, found_count=found_count
            )

        return await recipient.work(read)

    async def convert_once(self, arrival: Arrival) -> StoredFile:
        """For a file that comes again and again, as a link's does with each search."""
        file_id = await anyio.to_thread.run_sync(self._files.id_of, arrival.file)
        stored = self._files.get(file_id)
        if stored is not None and not stored.document.problem:
            return await self.find(file_id)
        stored = await self.convert(arrival, file_id)
        await self.original(stored, is_kept=self.keep(stored))
        return stored

    def spellings(self, file_id: str) -> dict[str, Rounds]:
        """How texts spelled the file, by what its mark stands between."""
        return self._files.spellings.get(file_id) or {}

    def note_spelling(self, file_id: str, neighbours: str, rounds: Rounds) -> None:
        known = self.spellings(file_id)
        if neighbours and known.get(neighbours) != rounds:
            latest = [*known.items(), (neighbours, rounds)][-_MOST_SPELLINGS:]
            self._files.spellings.put(file_id, dict(latest), len(latest))

    def set_aside(self, arrival: Arrival, file_id: str) -> None:
        """Keep a file, to be converted when it is asked for."""
        document, server = Document(replace(arrival.file, source="")), self._recipient.server.name
        self.keep(
            StoredFile(file_id, document, server, False, arrival.is_masked, is_converted=False)
        )

    def keep(self, stored: StoredFile) -> bool:
        """Whether there is room for it."""
        return self._files.put(stored, self._recipient.settings.store_bytes)

    async def original(self, stored: StoredFile, *, is_kept: bool) -> str:
        """Where the original is, as a sentence. It is saved first, unless it is withheld."""
        if stored.document.withheld:
            return stored.document.withheld
        if self._files.shared is not None and is_kept:
            label = await anyio.to_thread.run_sync(self._label, stored)
            await self._files.shared.save(stored.id, label, stored.document.file.data)
        if self._is_local:
            path = await anyio.to_thread.run_sync(self._to_cache, stored)
            if path:
                return f"The original is saved at: {path}"
        return f"The original is the resource {stored.uri}" if is_kept else ""

    async def find(self, file_id: str) -> StoredFile:
        """Raises InvalidParamsError, or RefusedError if the caller may no longer use its server."""
        if len(file_id) > _LONGEST_ID:
            raise InvalidParamsError(_UNKNOWN_FILE)
        stored = self._files.get(file_id)
        if stored is None or not await self._is_ready(stored):
            stored = await self._afresh(file_id, stored)
            self.keep(stored)
        self._recipient.context.gateway.check_file_access(
            self._recipient.call.caller, stored.server
        )
        return stored

    async def _is_ready(self, stored: StoredFile) -> bool:
        """Whether it is converted, and shows no value since found to be a credential."""
        redactor = self._recipient.conversion(stored.server).redactor
        found_count = redactor.found_count
        if not stored.is_converted or found_count == stored.found_count:
            return stored.is_converted

        def shows_one() -> bool:
            return redactor.holds_found_value(
                "".join(p.text for p in stored.document.parts).encode()
            )

        if await anyio.to_thread.run_sync(shows_one):
            return False
        self.keep(replace(stored, found_count=found_count))
        return True

    async def _afresh(self, file_id: str, held: StoredFile | None) -> StoredFile:
        if "." in file_id:
            return await self._member(file_id)
        if held is None:
            return await self._saved(file_id)
        arrival = Arrival(held.document.file, held.is_text, held.is_masked)
        return await self.convert(arrival, file_id, held.server)

    async def _member(self, file_id: str) -> StoredFile:
        recipient = self._recipient
        parent_id, _, key = file_id.rpartition(".")
        parent = await self.find(parent_id)
        conversion = recipient.conversion(parent.server)
        document = await recipient.work(
            lambda: conversion.member(parent.document, key, recipient.part_room, file_id)
        )
        return StoredFile(
            file_id, self._fitted(document), parent.server, is_masked=parent.is_masked
        )

    async def _saved(self, file_id: str) -> StoredFile:
        """Converted afresh, so that it is checked for this gateway's secrets too."""
        saved = await self._load(file_id)
        if saved is None:
            raise InvalidParamsError(_UNKNOWN_FILE)
        label = msgspec.json.decode(saved[0], type=_Label)
        for neighbours, rounds in label.spellings.items():
            self.note_spelling(file_id, neighbours, rounds)
        file = File(label.name, label.media_type, saved[1])
        stored = await self.convert(
            Arrival(file, label.is_text, label.is_masked), file_id, label.server
        )
        redactor = self._recipient.context.redactor
        if await anyio.to_thread.run_sync(redactor.holds_known_value, file.data):
            stored.document.holds_secret = True
            stored.document.is_fit = False
        return stored

    def _fitted(self, document: Document) -> Document:
        """An image that providers take may still be too large for this agent."""
        if document.is_fit and 0 < self._recipient.agent.image_bytes < document.file.base64_length:
            parts = document.cut([Block(page=1, is_drawn=True)])
            return replace(document, is_fit=False, pages=1, parts=parts)
        return document

    async def _load(self, file_id: str) -> tuple[bytes, bytes] | None:
        if self._files.shared is not None:
            return await self._files.shared.load(file_id)
        if self._is_local:
            return await anyio.to_thread.run_sync(_from_cache, file_id)
        return None

    def _to_cache(self, stored: StoredFile) -> str | None:
        file, recipient = stored.document.file, self._recipient
        capacity = recipient.settings.cache_bytes
        try:
            path = cache.save(stored.id, file.name, file.data, self._label(stored), capacity)
        except OSError as error:
            log.warning("a file could not be saved in the cache folder: %s", error.strerror)
            return None
        return None if path is None else recipient.context.redactor.text(str(path))

    def _label(self, stored: StoredFile) -> bytes:
        file = stored.document.file
        digest = hashlib.sha256(file.data).hexdigest()
        facts = file.name, file.media_type, digest, stored.server, stored.is_text, stored.is_masked
        return msgspec.json.encode(_Label(1, *facts, self.spellings(stored.id)))


def _from_cache(file_id: str) -> tuple[bytes, bytes] | None:
    """None also if the saved copy has been changed, since it is then no longer that file."""
    try:
        written = cache.label_of(file_id)
        label = msgspec.json.decode(written, type=_Label)
        data = cache.path_of(file_id, label.name).read_bytes()
    except (OSError, ValueError):
        return None
    if hashlib.sha256(data).hexdigest() == label.sha256:
        return (written, data)
    return None
