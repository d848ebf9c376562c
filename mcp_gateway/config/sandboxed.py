"""Checking a server that has a sandbox. No other loads this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mcp_gateway.config.sandbox import CredentialSettings, SandboxSettings
from mcp_gateway.core.destinations import Destination
from mcp_gateway.engine.secrets.discovery import MIN_SECRET_LENGTH, Finding

_SCHEME = re.compile(r"\A(?:bearer|basic|token|bot) +", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")


def secret_in(value: str) -> str:
    """The part of a variable for which a stand-in is made."""
    return _SCHEME.sub("", value.strip())


def findings(place: str, sandbox: SandboxSettings, env: Mapping[str, str]) -> Iterator[Finding]:
    """A listed variable is a credential, whatever its name."""
    for name in sandbox.credentials:
        secret = secret_in(env.get(name, ""))
        if len(secret) >= MIN_SECRET_LENGTH:
            yield Finding(f"{place}.env.{name}", secret)


def problems(place: str, sandbox: SandboxSettings, env: Mapping[str, str]) -> Iterator[str]:
    place = f"{place}.sandbox"
    for key, paths in (("read", sandbox.read), ("write", sandbox.write)):
        for index, path in enumerate(paths):
            yield from _of_path(f"{place}.{key}[{index}]", path)
    malformed = list(_malformed(f"{place}.hosts", sandbox.hosts))
    yield from malformed
    if not malformed:
        allowed = [*map(Destination.parse, sandbox.hosts)]
        for name, credential in sandbox.each_credential().items():
            yield from _of_value(f"{place}.credentials.{name}", env.get(name))
            yield from _of_credential(f"{place}.credentials.{name}", credential, allowed)


def _of_path(place: str, path: str) -> Iterator[str]:
    if not path:
        yield f"{place}: is empty. Give a path, or take it out."
        return
    try:
        Path(path).stat()
    except FileNotFoundError:
        yield f"{place}: there is no {path}. Create it, or take it out."
    except OSError as error:
        yield f"{place}: {path} cannot be opened: {error.strerror}."


def _of_value(place: str, value: str | None) -> Iterator[str]:
    if value is None:
        yield f"{place}: the server has no such variable. Set it in its env."
    elif len(secret_in(value)) < MIN_SECRET_LENGTH:
        yield f"{place}: its value must have {MIN_SECRET_LENGTH} or more characters."
    elif not (value.isascii() and value.strip().isprintable()):
        yield f"{place}: its value holds a line break or a character outside ASCII."


def _of_credential(
    place: str, credential: CredentialSettings, allowed: Sequence[Destination]
) -> Iterator[str]:
    if credential.header is not None and credential.query is not None:
        yield f"{place}: give either a header or a query."
    elif credential.header is not None and not _HEADER_NAME.fullmatch(credential.header):
        yield f"{place}.header: must be a header's name alone, such as X-Api-Key."
    elif credential.query == "":
        yield f"{place}.query: must be a parameter's name, such as key."
    if not credential.hosts:
        yield f"{place}: list the hosts to which it may be sent."
    malformed = list(_malformed(place, credential.hosts))
    yield from malformed
    if not malformed:
        for host in map(Destination.parse, credential.hosts):
            if not host.is_among(allowed):
                yield f'{place}: add "{host}" to the sandbox\'s hosts too.'


def _malformed(place: str, hosts: Sequence[str]) -> Iterator[str]:
    for index, host in enumerate(hosts):
        try:
            Destination.parse(host)
        except ValueError:
            yield (
                f"{place}[{index}]: must be a host such as api.example.com, *.example.com or "
                "10.0.0.5:8080, in ASCII and with no https:// or path."
            )
