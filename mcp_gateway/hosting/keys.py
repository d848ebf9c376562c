"""Derives keys from one secret, and encrypts values so that only its holders can read them."""

import hmac
import json
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class DerivedKeys:
    """A key for each purpose, which says nothing of the secret or of any other key."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def derive(self, *purpose: str) -> bytes:
        """Return the key for a purpose."""
        return hmac.digest(self._secret, json.dumps(purpose).encode(), "sha256")

    def of(self, *owner: str) -> "DerivedKeys":
        """Return a separate set of keys for an owner."""
        return DerivedKeys(self.derive("owner", *owner))

    def tag(self, *words: str) -> str:
        """Return a keyed hash, which stands for the words unseen and cannot be forged."""
        return self.derive("tag", *words)[:16].hex()

    def seal(self, name: str, value: bytes) -> bytes:
        """Encrypt and authenticate a value under a name."""
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher(name).encrypt(nonce, value, _FORMAT)

    def open(self, name: str, sealed: bytes) -> bytes | None:
        """Decrypt a value, or return None unless these keys sealed just this under this name."""
        start = len(_FORMAT) + _NONCE_BYTES
        version, nonce = sealed[: len(_FORMAT)], sealed[len(_FORMAT) : start]
        try:
            return self._cipher(name).decrypt(nonce, sealed[start:], version)
        except (InvalidTag, ValueError):
            return None

    def _cipher(self, name: str) -> AESGCM:
        return AESGCM(self.derive("seal", name))
