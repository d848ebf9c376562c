"""The keys that come from one secret, and sealing a value so that only its holders can open it."""

import hmac
import json
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class DerivedKeys:
    """Each purpose has a key of its own, which says nothing of the secret or of any other."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def derive(self, *purpose: str) -> bytes:
        return hmac.digest(self._secret, json.dumps(purpose).encode(), "sha256")

    def of(self, *owner: str) -> "DerivedKeys":
        return DerivedKeys(self.derive("owner", *owner))

    def tag(self, *words: str) -> str:
        """Stands for the words without showing them, and cannot be made up."""
        return self.derive("tag", *words)[:16].hex()

    def seal(self, name: str, value: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher(name).encrypt(nonce, value, _FORMAT)

    def open(self, name: str, sealed: bytes) -> bytes | None:
        """None unless these keys sealed it, under this name, and it is unchanged."""
        start = len(_FORMAT) + _NONCE_BYTES
        version, nonce = sealed[: len(_FORMAT)], sealed[len(_FORMAT) : start]
        try:
            return self._cipher(name).decrypt(nonce, sealed[start:], version)
        except (InvalidTag, ValueError):
            return None

    def _cipher(self, name: str) -> AESGCM:
        return AESGCM(self.derive("seal", name))
