"""The SDK's store of logins, in the store that replicas share."""

from mcp.client.oauth import OAuthUnavailableError, StoreKey

from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.hosting.replicas.store import SharedStore
from mcp_gateway.hosting.replicas.valkey import Valkey


class SharedLogins:
    """Tokens have no expiry, so a store that evicts only what expires keeps them."""

    def __init__(self, valkey: Valkey) -> None:
        self._store = SharedStore(valkey, "logins")

    async def get(self, key: StoreKey) -> str | None:
        try:
            value = (await self._store.get([str(key)])).get(str(key))
        except UnavailableError as error:
            raise OAuthUnavailableError(str(error), reason="store_failed") from None
        return None if value is None else value.decode()

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        try:
            return await self._store.swap(str(key), _bytes(expected), _bytes(value), ttl)
        except UnavailableError as error:
            raise OAuthUnavailableError(str(error), reason="store_failed") from None


def _bytes(value: str | None) -> bytes | None:
    return None if value is None else value.encode()
