"""Saves a client's files in the store. Each replica converts a file for itself."""

from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.logs import log
from mcp_gateway.proxy.store import Store
from mcp_gateway.proxy.threads import run_in_loop

_KEPT_SECONDS = 24 * 3600
# A file goes in pieces, so that neither the store nor this process is held up by a large one.
_PIECE_BYTES = 512 << 10
_SIZE_BYTES = 8


class StoredFiles:
    """Stores each file as pieces, then a head with its size and label. For the engine's thread."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def save(self, file_id: str, label: bytes, data: bytes) -> None:
        """Save a file, or only warn: the tool has run, so its result must be delivered."""
        try:
            for start in range(0, len(data), _PIECE_BYTES):
                piece = data[start : start + _PIECE_BYTES]
                run_in_loop(self._store.put, {f"{start} {file_id}": piece}, _KEPT_SECONDS)
            head = len(data).to_bytes(_SIZE_BYTES) + label
            run_in_loop(self._store.put, {f"head {file_id}": head}, _KEPT_SECONDS)
        except GatewayError as error:
            log.warning("%s Only this replica has a file that it delivered.", error)

    def load(self, file_id: str) -> tuple[bytes, bytes] | None:
        """Fetch the label and the data, unless any piece has expired or made room."""
        head = self._get(f"head {file_id}")
        if head is None:
            return None
        pieces = []
        for start in range(0, int.from_bytes(head[:_SIZE_BYTES]), _PIECE_BYTES):
            piece = self._get(f"{start} {file_id}")
            if piece is None:
                return None
            pieces.append(piece)
        return head[_SIZE_BYTES:], b"".join(pieces)

    def _get(self, key: str) -> bytes | None:
        return run_in_loop(self._store.get, [key]).get(key)
