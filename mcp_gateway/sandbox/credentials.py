"""Makes stand-ins for a sandbox's credentials, and puts the real values back into its requests."""

import base64
import binascii
import os
import random
import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote_to_bytes

from mcp_gateway.config.sandbox import SandboxSettings, secret_in
from mcp_gateway.core.destinations import Destination
from mcp_gateway.engine.secrets.randomness import is_plain_words
from mcp_gateway.sandbox.echoes import EchoFilter

Headers = list[tuple[bytes, bytes]]

# Clients tell one kind of token from another by these, as in ghp_, sk-ant-api03- and AIza.
_PREFIX = re.compile(r"(?:[a-z]{2,6}(?:\d\d)?[_-]){1,3}|AIza|AKIA|ATATT3|GOCSPX-|SG\.|dapi|eyJ")
_MIN_LENGTH_AFTER_PREFIX = 16
_HEX = re.compile(r"[^g-zG-Z]*")
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_HEX_ALPHABETS = (string.digits, "abcdef", "ABCDEF")


@dataclass(frozen=True)
class HeldCredential:
    """A real value, its stand-in of the same length, and where one may become the other."""

    real: str = field(repr=False)
    stand_in: str
    hosts: Sequence[Destination]
    header: str
    # If set, the place is this parameter and not the header.
    query: str | None


@dataclass
class OutgoingRequest:
    """A request's target and headers, on their way out."""

    target: bytes = field(repr=False)
    headers: Headers = field(repr=False)
    # For each Basic value that was rewritten: what the server had sent.
    encoded: dict[bytes, bytes] = field(default_factory=dict, repr=False)

    def insert(self, credential: HeldCredential) -> None:
        """Put the real value in place of its stand-in, only in its own header or parameter."""
        real, stand_in = credential.real.encode(), credential.stand_in.encode()

        def swap(text: bytes) -> bytes:
            return text.replace(stand_in, real)

        if credential.query is not None:
            self._in_query(credential.query.encode(), swap)
            return
        for index, (name, value) in enumerate(self.headers):
            if name.lower() == credential.header.lower().encode():
                self.headers[index] = (name, swap(self._in_basic(value, swap)))

    def _in_basic(self, value: bytes, swap: Callable[[bytes], bytes]) -> bytes:
        scheme, _, sent = value.partition(b" ")
        sent = sent.strip()
        try:
            pair = base64.b64decode(sent, validate=True)
        except binascii.Error:
            return value
        if scheme.lower() != b"basic" or swap(pair) == pair:
            return value
        swapped = base64.b64encode(swap(pair))
        self.encoded[swapped] = self.encoded.get(sent, base64.b64encode(pair))
        return scheme + b" " + swapped

    def _in_query(self, wanted: bytes, swap: Callable[[bytes], bytes]) -> None:
        path, separator, query = self.target.partition(b"?")
        parameters = query.split(b"&")
        for index, parameter in enumerate(parameters):
            name, _, value = parameter.partition(b"=")
            sent = unquote_to_bytes(value)
            if unquote_to_bytes(name) == wanted and swap(sent) != sent:
                parameters[index] = name + b"=" + quote(swap(sent), safe="").encode()
        self.target = path + separator + b"&".join(parameters)


class SandboxSecrets:
    """One start's stand-ins and authority. With `needs_login`, the proxy asks for `login`."""

    def __init__(
        self, sandbox: SandboxSettings, env: Mapping[str, str], *, needs_login: bool
    ) -> None:
        self.credentials: list[HeldCredential] = []
        stand_ins: dict[str, str] = {}  # Variables that hold one value share one.
        for variable, settings in sandbox.credential_settings().items():
            real = secret_in(env[variable])
            stand_in = stand_ins.setdefault(real, stand_in_for(real))
            hosts = [*map(Destination.parse, settings.hosts)]
            header = settings.header or "authorization"
            self.credentials.append(HeldCredential(real, stand_in, hosts, header, settings.query))
        self.echoes = EchoFilter(stand_ins)
        self.login = f"sandbox:{os.urandom(16).hex()}" if needs_login else None
        self.authority = None
        if self.credentials:  # Loading cryptography takes as long as the rest of the sandbox.
            from mcp_gateway.sandbox.authority import CertificateAuthority

            self.authority = CertificateAuthority()

    def for_host(self, destination: Destination) -> list[HeldCredential]:
        """List the credentials that may be sent to this host."""
        return [each for each in self.credentials if destination.is_among(each.hosts)]


def stand_in_for(real: str) -> str:
    """Make a random value with the real one's prefix, punctuation and kinds of character."""
    found = _PREFIX.match(real)
    prefix = found[0] if found else ""
    rest = real.removeprefix(prefix)
    is_a_passphrase = prefix.endswith("-") and is_plain_words(rest)
    if is_a_passphrase or len(rest) < _MIN_LENGTH_AFTER_PREFIX:
        prefix, rest = "", real
    if sum(map(str.isalnum, rest)) < len(rest) / 2:  # Its punctuation is the secret.
        rest = "x" * len(rest)
    alphabets = _HEX_ALPHABETS if _HEX.fullmatch(rest) else _ALPHABETS
    choose = random.SystemRandom().choice
    kinds = [next((each for each in alphabets if one in each), one) for one in rest]
    return prefix + "".join(map(choose, kinds))
