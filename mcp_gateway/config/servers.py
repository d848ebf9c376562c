"""Checking one server's settings and making them ready to use."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.sandbox import SandboxSettings
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.config.variables import Expander
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.rules.secrets import discovery
from mcp_gateway.system import environment
from mcp_gateway.system.processes import minimal_environment

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_ONLY_WITH = {
    "command": ("args", "env", "cwd", "sandbox"),
    "url": ("transport", "headers", "ca_file"),
}


def expand_home(text: str) -> str:
    return str(Path.home()) + text[1:] if text == "~" or text.startswith(("~/", "~\\")) else text


def resolve_path(text: str, folder: Path) -> Path:
    return folder / expand_home(text)


def from_file(
    name: str, settings: ServerSettings, variables: Mapping[str, str], folder: Path
) -> Server:
    place = f"servers.{name}"
    _check_keys(name, settings)
    expander = Expander(variables)
    settings = expander.expand(place, _with_credentials(settings))
    if settings.command is not None:
        command = expand_home(settings.command)
        env = {key: expand_home(value) for key, value in settings.env.items()}
        settings = replace(
            settings,
            command=str(folder / command) if os.sep in command or "/" in command else command,
            args=tuple(map(expand_home, settings.args)),
            env=environment.merged(minimal_environment(), env),
            cwd=str(resolve_path(settings.cwd or "", folder)),
            sandbox=settings.sandbox and with_full_paths(settings.sandbox, folder),
        )
    elif settings.ca_file is not None:
        settings = replace(settings, ca_file=str(resolve_path(settings.ca_file, folder)))
    return resolve(name, settings, expander)


def with_full_paths(sandbox: SandboxSettings, folder: Path) -> SandboxSettings:
    return replace(
        sandbox,
        read=tuple(str(resolve_path(each, folder)) for each in sandbox.read),
        write=tuple(str(resolve_path(each, folder)) for each in sandbox.write),
    )


def resolve(name: str, settings: ServerSettings, expander: Expander | None = None) -> Server:
    """A server whose settings are final. `expander` has what expanding them used and missed."""
    place = f"servers.{name}"
    settings = replace(
        settings,
        url=settings.url and settings.url.strip(),
        headers={key: value.strip() for key, value in settings.headers.items()},
    )
    findings = (
        *discovery.in_variables(f"{place}.env", settings.env),
        *discovery.in_arguments(f"{place}.args", settings.args),
        *discovery.in_variables(f"{place}.headers", settings.headers),
        *discovery.in_server_url(f"{place}.url", settings.url or ""),
        *discovery.in_variables(f"{place}.(variables)", expander.used if expander else {}),
    )
    problems = (expander.problems if expander else []) or list(_remote_problems(place, settings))
    if settings.sandbox is not None:
        from mcp_gateway.config import sandboxed

        findings += (*sandboxed.findings(place, settings.sandbox, settings.env),)
        problems = problems or list(sandboxed.problems(place, settings.sandbox, settings.env))
    return Server(
        **vars(settings), name=name, findings=findings, problem="\n".join(problems) or None
    )


def _with_credentials(settings: ServerSettings) -> ServerSettings:
    """A sandbox's credential that `env` does not set is the gateway's variable of that name."""
    names = settings.sandbox.credentials if settings.sandbox else ()
    return replace(settings, env={name: f"${{{name}}}" for name in names} | settings.env)


def _check_keys(name: str, settings: ServerSettings) -> None:
    place = f"servers.{name}"
    if not _NAME.fullmatch(name):
        raise ConfigError(f"{place}: a server's name may hold only letters, digits, _ and -.")
    if bool(settings.command) == bool(settings.url):
        raise ConfigError(f"{place}: give either a command or a url.")
    for kind, keys in _ONLY_WITH.items():
        for key in keys:
            if getattr(settings, key) and not getattr(settings, kind):
                raise ConfigError(f"{place}.{key}: applies only to a server with a {kind}.")


def _remote_problems(place: str, settings: ServerSettings) -> Iterator[str]:
    if settings.url is not None and not _is_web_url(settings.url):
        yield f"{place}.url: must be a URL such as https://host/mcp."
    for name, value in settings.headers.items():
        if not _HEADER_NAME.fullmatch(name):
            yield f"{place}.headers: a header's name holds a space or another forbidden character."
        elif not _HEADER_VALUE.fullmatch(value):
            yield f"{place}.headers.{name}: holds a line break or a character outside ASCII."
    if settings.ca_file is not None and not Path(settings.ca_file).is_file():
        yield f"{place}.ca_file: there is no file {settings.ca_file}."


def _is_web_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and parts.scheme in ("http", "https") and url.isprintable()
