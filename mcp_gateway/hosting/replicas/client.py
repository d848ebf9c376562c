"""Defines a client whom every replica remembers in the same way."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.engine.files.handles import HANDLE, Handles
from mcp_gateway.engine.kept_files import KeptFiles
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.hosting.replicas.files import StoredFiles
from mcp_gateway.hosting.replicas.journal import Journal
from mcp_gateway.hosting.replicas.store import SharedStore
from mcp_gateway.hosting.replicas.table import CAPACITY, SharedTable
from mcp_gateway.hosting.replicas.valkey import Valkey
from mcp_gateway.proxy.client import Client

_PREFIX, _WHOLE = "P", "W"


class SharedHandles(Handles):
    """Handles that lead back to their originals on any replica."""

    def __init__(self, key: bytes, originals: SharedTable) -> None:
        super().__init__(key)
        self.originals = originals

    async def recall(self, texts: Iterable[str]) -> None:
        handles = filter(None, map(HANDLE.fullmatch, texts))
        await self.originals.recall(f"{each['server']}/{each['id']}" for each in handles)

    def _keep(self, server: str, handle_id: str, original: str, is_prefix: bool) -> None:
        self.originals.keep(f"{server}/{handle_id}", (_PREFIX if is_prefix else _WHOLE) + original)

    def _find(self, server: str, handle_id: str) -> tuple[str, bool] | None:
        entry = self.originals.get(f"{server}/{handle_id}")
        return None if entry is None else (entry[1:], entry[0] == _PREFIX)


class FilesAndLinks(KeptFiles):
    """Files that any replica can open, and links whose server any replica knows."""

    def __init__(self, key: bytes, files: StoredFiles, senders: SharedTable) -> None:
        super().__init__(key, files)
        self.senders = senders

    def record_link(self, uri: str, server: str) -> None:
        self.senders.keep(uri, server)

    def sender_of(self, link: str) -> str | None:
        return self.senders.get(link)


class SharedClient(Client):
    """A client whose keys come from `serve.store_key`, so its ids and tags agree everywhere."""

    handles: SharedHandles
    files: FilesAndLinks

    def __init__(
        self, valkey: Valkey, caller: Caller, scope: str, file_bytes: Callable[[], int]
    ) -> None:
        owner = valkey.keys.tag(caller.name, scope)
        keys = valkey.keys.of(owner)

        def table(kind: str) -> SharedTable:
            return SharedTable(SharedStore(valkey, kind, owner, lambda: CAPACITY))

        self.journal = Journal(valkey, owner)
        super().__init__(
            caller,
            tags=Tags(partial(keys.derive, "tags")),
            handles=SharedHandles(keys.derive("handles"), table("handles")),
            found=self.journal.found,
            masks=self.journal.masks,
            files=FilesAndLinks(
                keys.derive("files"),
                StoredFiles(SharedStore(valkey, "files", owner, file_bytes)),
                table("links"),
            ),
        )

    @property
    def is_behind(self) -> bool:
        return self.journal.is_behind

    async def catch_up(self) -> None:
        with suppress(UnavailableError):
            await self.journal.catch_up()
