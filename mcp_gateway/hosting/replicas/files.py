"""A client's files in the store. Each replica converts a file for itself, from the original."""

from anyio import to_thread

from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.logs import log
from mcp_gateway.proxy.store import Store

_KEPT_SECONDS = 24 * 3600
# A file goes in pieces, so that neither the store nor this process is held up by a large one.
_PIECE_BYTES = 512 << 10
_SIZE_BYTES = 8


class StoredFiles:
    """The pieces, and then a head with the file's size and label."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def save(self, file_id: str, label: bytes, data: bytes) -> None:
        """The tool has run, so its result is delivered whether or not this works."""
        try:
            for start in range(0, len(data), _PIECE_BYTES):
                piece = data[start : start + _PIECE_BYTES]
                await self._store.put({f"{start} {file_id}": piece}, _KEPT_SECONDS)
            head = len(data).to_bytes(_SIZE_BYTES) + label
            await self._store.put({f"head {file_id}": head}, _KEPT_SECONDS)
        except GatewayError as error:
            log.warning("%s Only this replica has a file that it delivered.", error)

    async def load(self, file_id: str) -> tuple[bytes, bytes] | None:
        """The label and the data, unless any of it has expired or made room."""
        head = await self._get(f"head {file_id}")
        if head is None:
            return None
        pieces = []
        for start in range(0, int.from_bytes(head[:_SIZE_BYTES]), _PIECE_BYTES):
            piece = await self._get(f"{start} {file_id}")
            if piece is None:
                return None
            pieces.append(piece)
        return head[_SIZE_BYTES:], await to_thread.run_sync(b"".join, pieces)

    async def _get(self, key: str) -> bytes | None:
        return (await self._store.get([key])).get(key)
