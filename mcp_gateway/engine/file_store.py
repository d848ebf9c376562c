"""One client's converted files, kept so that it can ask for more of them."""

from __future__ import annotations

import hashlib
import os
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol
from urllib.parse import quote

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.engine.files.handles import SCHEME

if TYPE_CHECKING:
    from mcp_gateway.engine.documents.conversion import Document
    from mcp_gateway.engine.documents.file import File
    from mcp_gateway.engine.files.spelling import Rounds

# No server's name holds a dot, and the guard replaces any URI in this scheme that a server sends.
OWN_SERVER = "gateway.files"
URI_PREFIX = f"{SCHEME}//{OWN_SERVER}/"
_ENTRY_OVERHEAD = 2048
_PICTURE_OVERHEAD = 128
_STRETCH_OVERHEAD = 16
_LINK_CHARACTERS = 4 << 20
_LINK_OVERHEAD = 200
_MOST_SPELLINGS = 20_000
_MOST_UNMARKED = 10


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A converted file, under the id that the model knows it by."""

    id: str
    document: Document
    # The name of the server that it came from.
    server: str
    # Whether the server sent it as text. If so, the guard has quoted what looks like a note.
    is_text: bool = False
    # Whether its bytes hold a mask where the server's held a credential.
    is_masked: bool = False
    # If not, its document is only the file, which nothing but the guard has checked.
    is_converted: bool = True
    # How many credentials the client's servers had shown when its text was last checked.
    found_count: int = 0

    @property
    def uri(self) -> str:
        return f"{URI_PREFIX}{self.id}/{quote(self.document.file.name, safe='')}"


class SharedFiles(Protocol):
    """Where a client's other gateways can find its files, each with a label that describes it."""

    async def save(self, file_id: str, label: bytes, data: bytes) -> None: ...

    async def load(self, file_id: str) -> tuple[bytes, bytes] | None:
        """The label and the data."""


class Files:
    """The files that one client was given, by their ids. The oldest make room for new ones."""

    def __init__(self, key: bytes | None = None, shared: SharedFiles | None = None) -> None:
        # The key is secret, so an id says nothing of a file and means nothing to another client.
        self._key = key or os.urandom(32)
        self.shared = shared
        self._files: BoundedTable[str, StoredFile] | None = None
        self._links: BoundedTable[str, str] = BoundedTable(_LINK_CHARACTERS)
        # By a file's id, then by its mark's neighbours in a text: how that text spelled it.
        self.spellings: BoundedTable[str, dict[str, Rounds]] = BoundedTable(_MOST_SPELLINGS)
        # The ids of the latest images that went to the agent with no heading.
        self.unmarked_images: deque[str] = deque(maxlen=_MOST_UNMARKED)

    def id_of(self, file: File) -> str:
        digest = hashlib.blake2b(file.title.encode(), key=self._key, digest_size=8)
        digest.update(file.data)
        return digest.hexdigest()

    def put(self, stored: StoredFile, capacity: int) -> bool:
        """Whether there is room for it, once older files are forgotten."""
        document = stored.document
        weight = _ENTRY_OVERHEAD + len(document.file.data)
        weight += sum(
            part.size.bytes + _STRETCH_OVERHEAD * len(part.starts) for part in document.parts
        )
        weight += _PICTURE_OVERHEAD * (len(document.pictures) + document.pages)
        if weight > capacity:
            return False
        if self._files is None:
            self._files = BoundedTable(capacity)
        self._files.put(stored.id, stored, weight)
        return True

    def get(self, file_id: str) -> StoredFile | None:
        return self._files.get(file_id) if self._files else None

    def forget(self) -> None:
        """For when there is a new secret, for which no kept file has been checked."""
        self._files = None

    def note_link(self, uri: str, server: str) -> None:
        self._links.put(uri, server, len(uri) + _LINK_OVERHEAD)

    def sender_of(self, link: str) -> str | None:
        return self._links.get(link)


def id_in(text: str) -> str:
    """A file is also known by its mark and by its original's URI."""
    if text.startswith(URI_PREFIX):
        return text.removeprefix(URI_PREFIX).partition("/")[0]
    return text.strip("[]").removeprefix("FILE:")
