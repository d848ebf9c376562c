"""Stand-ins, and putting the real values in their place in a request."""

import base64
import binascii
import random
import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote_to_bytes

from mcp_gateway.config.sandbox import SandboxSettings, secret_in
from mcp_gateway.core.destinations import Destination
from mcp_gateway.engine.secrets.tokens import is_plain_words

Headers = list[tuple[bytes, bytes]]

# Clients tell one kind of token from another by these, as in ghp_, sk-ant-api03- and AIza.
_PREFIX = re.compile(r"(?:[a-z]{2,6}(?:\d\d)?[_-]){1,3}|AIza|AKIA|ATATT3|GOCSPX-|SG\.|dapi|eyJ")
_SHORTEST_AFTER_PREFIX = 16
_HEX = re.compile(r"[^g-zG-Z]*")
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_HEX_ALPHABETS = (string.digits, "abcdef", "ABCDEF")


@dataclass(frozen=True)
class HeldCredential:
    """A real value, its stand-in of the same length, and where one may become the other."""

    variable: str
    real: str = field(repr=False)
    stand_in: str
    hosts: Sequence[Destination]
    header: str = "authorization"
    # If set, the place is this parameter and not the header.
    query: str | None = None


@dataclass
class Swap:
    """A request's target and headers, on their way out."""

    target: bytes = field(repr=False)
    headers: Headers = field(repr=False)
    # For each Basic value that was rewritten: what the server had sent.
    encoded: dict[bytes, bytes] = field(default_factory=dict, repr=False)

    def put_in(self, credential: HeldCredential) -> None:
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
        path, mark, query = self.target.partition(b"?")
        parameters = query.split(b"&")
        for index, parameter in enumerate(parameters):
            name, _, value = parameter.partition(b"=")
            sent = unquote_to_bytes(value)
            if unquote_to_bytes(name) == wanted and swap(sent) != sent:
                parameters[index] = name + b"=" + quote(swap(sent), safe="").encode()
        self.target = path + mark + b"&".join(parameters)


def credentials_of(sandbox: SandboxSettings, env: Mapping[str, str]) -> list[HeldCredential]:
    """With new stand-ins. Variables that hold one value share one."""
    credentials, stand_ins = [], dict[str, str]()
    for variable, settings in sandbox.each_credential().items():
        real = secret_in(env[variable])
        stand_in = stand_ins.setdefault(real, stand_in_for(real))
        hosts = [*map(Destination.parse, settings.hosts)]
        header = settings.header or "authorization"
        credentials.append(HeldCredential(variable, real, stand_in, hosts, header, settings.query))
    return credentials


def stand_in_for(real: str) -> str:
    """It keeps a vendor's prefix, the punctuation, and which kind of character stands where."""
    found = _PREFIX.match(real)
    prefix = found[0] if found else ""
    rest = real.removeprefix(prefix)
    is_a_passphrase = prefix.endswith("-") and is_plain_words(rest)
    if is_a_passphrase or len(rest) < _SHORTEST_AFTER_PREFIX:
        prefix, rest = "", real
    if sum(map(str.isalnum, rest)) < len(rest) / 2:  # Its punctuation is the secret.
        rest = "x" * len(rest)
    alphabets = _HEX_ALPHABETS if _HEX.fullmatch(rest) else _ALPHABETS
    choose = random.SystemRandom().choice
    kinds = [next((each for each in alphabets if one in each), one) for one in rest]
    return prefix + "".join(map(choose, kinds))
