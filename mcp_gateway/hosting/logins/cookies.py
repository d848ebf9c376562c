"""What a browser remembers for the gateway. It is sealed, so any replica can trust it."""

import time
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from mcp_gateway.hosting.keys import DerivedKeys

T = TypeVar("T", bound=msgspec.Struct)

# As long as the SDK gives a person to finish a login.
_LIFETIME_SECONDS = 30 * 60


class Cookie(Generic[T]):
    """One cookie, which holds a `kind`."""

    def __init__(self, name: str, kind: type[T], keys: DerivedKeys, base: str) -> None:
        self._is_secure = base.startswith("https://")
        # With this prefix, no other host of the domain can plant one.
        self._name = f"__Host-{name}" if self._is_secure else name
        self._kind = kind
        self._keys = keys

    def read(self, request: Request) -> T | None:
        with suppress(ValueError):
            sealed = bytes.fromhex(request.cookies.get(self._name, ""))
            expires, value = msgspec.json.decode(self._keys.open(self._name, sealed) or b"")
            if time.time() < expires:
                return msgspec.convert(value, self._kind)
        return None

    def write(self, response: Response, value: T) -> None:
        plain = msgspec.json.encode([time.time() + _LIFETIME_SECONDS, value])
        self._set(response, self._keys.seal(self._name, plain).hex(), _LIFETIME_SECONDS)

    def clear(self, response: Response) -> None:
        self._set(response, "", 0)

    def _set(self, response: Response, text: str, seconds: int) -> None:
        response.set_cookie(
            self._name, text, seconds, secure=self._is_secure, httponly=True, samesite="lax"
        )
