"""One client's converted files, kept so that it can ask for more of them."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import InvalidParams
from mcp_gateway.rules.files.handles import SCHEME

if TYPE_CHECKING:
    from mcp_gateway.documents.conversion import Document
    from mcp_gateway.documents.file import File

# No server's name holds a dot, and the guard replaces any URI in this scheme that a server sends.
URI_PREFIX = f"{SCHEME}//gateway.files/"
_ENTRY_OVERHEAD = 2048
_PICTURE_OVERHEAD = 128


@dataclass(frozen=True, slots=True)
class Stored:
    id: str
    document: Document

    @property
    def uri(self) -> str:
        return f"{URI_PREFIX}{self.id}/{quote(self.document.file.name, safe='')}"


class Files:
    """The files that one client was given, by their ids. The oldest make room for new ones."""

    def __init__(self) -> None:
        # The key is random, so an id says nothing of a file and means nothing to another client.
        self._key = os.urandom(32)
        self._files: BoundedTable[str, Stored] | None = None

    def id_of(self, file: File) -> str:
        digest = hashlib.blake2b(file.title.encode(), key=self._key, digest_size=6)
        digest.update(file.data)
        return digest.hexdigest()

    def put(self, stored: Stored, capacity: int) -> bool:
        """Whether there is room for it, once older files are forgotten."""
        document = stored.document
        weight = _ENTRY_OVERHEAD + len(document.file.data)
        weight += sum(part.size.bytes for part in document.parts)
        weight += _PICTURE_OVERHEAD * (len(document.pictures) + document.pages)
        if weight > capacity:
            return False
        if self._files is None:
            self._files = BoundedTable(capacity)
        self._files.put(stored.id, stored, weight)
        return True

    def get(self, file_id: str) -> Stored:
        if self._files is None or (stored := self._files.get(file_id)) is None:
            raise InvalidParams(
                "The gateway does not hold that file, or no longer does. "
                "Repeat the call that returned it, and use the id that it gives."
            )
        return stored

    def at(self, uri: str) -> Stored:
        return self.get(uri.removeprefix(URI_PREFIX).partition("/")[0])
