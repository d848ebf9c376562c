"""Checking one server's settings and making them ready to use."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import asdict, replace

from mcp_gateway.config import sandbox
from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.config.variables import Expander
from mcp_gateway.core import lazy
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.system import environment
from mcp_gateway.system.processes import minimal_environment

_NAME = lazy.regex(r"[A-Za-z0-9][A-Za-z0-9_-]*")
_HEADER_NAME = lazy.regex(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = lazy.regex(r"[\t\x20-\x7e]*")
_ONLY_WITH = {
    "command": ("args", "env", "cwd", "sandbox", "shared"),
    "url": ("transport", "headers", "ca_file", "oauth"),
}
_UNSET = ServerSettings()


def expand_home(text: str) -> str:
    return str(Path.home()) + text[1:] if text == "~" or text.startswith(("~/", "~\\")) else text


def resolve_path(text: str, folder: Path) -> Path:
    return folder / expand_home(text)


def from_file(
    name: str, settings: ServerSettings, variables: Mapping[str, str], folder: Path
) -> Server:
    place = f"servers.{name}"
    check_name(place, name)
    check_keys(place, settings)
    expander = Expander(variables)
    settings = with_full_paths(expander.expand(place, with_credentials(settings)), folder)
    if settings.command is not None:
        command = expand_home(settings.command)
        env = {key: expand_home(value) for key, value in settings.env.items()}
        settings = replace(
            settings,
            command=str(folder / command) if os.sep in command or "/" in command else command,
            args=tuple(map(expand_home, settings.args)),
            env=environment.merged(minimal_environment(), env),
            cwd=str(resolve_path(settings.cwd or "", folder)),
        )
    return resolve(name, settings, expander)


def with_full_paths(settings: ServerSettings, folder: Path) -> ServerSettings:
    """For the keys that a wrapped server may have too."""

    def full(path: str) -> str:
        return str(resolve_path(path, folder))

    if settings.ca_file is not None:
        settings = replace(settings, ca_file=full(settings.ca_file))
    if settings.sandbox is None:
        return settings
    # An empty path, as from an empty variable, is refused later. It must not become the folder.
    read = tuple(each and full(each) for each in settings.sandbox.read)
    write = tuple(each and full(each) for each in settings.sandbox.write)
    return replace(settings, sandbox=replace(settings.sandbox, read=read, write=write))


def resolve(
    name: str, settings: ServerSettings, expander: Expander | None = None, table: str = "servers"
) -> Server:
    """A server whose settings are final. `expander` has what expanding them used and missed."""
    place = f"{table}.{name}"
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
    if settings.oauth.client_secret:
        findings += (
            discovery.Finding(f"{place}.oauth.client_secret", settings.oauth.client_secret),
        )
    problems = (expander.problems if expander else []) or list(_remote_problems(place, settings))
    if settings.sandbox is not None:
        findings += (*sandbox.findings(place, settings.sandbox, settings.env),)
        problems = problems or list(sandbox.problems(place, settings.sandbox, settings.env))
    return Server(
        **asdict(settings), name=name, findings=findings, problem="\n".join(problems) or None
    )


def with_credentials(settings: ServerSettings) -> ServerSettings:
    """A sandbox's credential that `env` does not set is the gateway's variable of that name."""
    names = settings.sandbox.credentials if settings.sandbox else ()
    return replace(settings, env={name: f"${{{name}}}" for name in names} | settings.env)


def check_name(place: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ConfigError(f"{place}: a server's name may hold only letters, digits, _ and -.")


def check_keys(place: str, settings: ServerSettings) -> None:
    if bool(settings.command) == bool(settings.url):
        raise ConfigError(f"{place}: give either a command or a url.")
    for kind, keys in _ONLY_WITH.items():
        for key in keys:
            if is_set(settings, key) and not getattr(settings, kind):
                raise ConfigError(f"{place}.{key}: applies only to a server with a {kind}.")


def is_set(settings: ServerSettings, key: str) -> bool:
    return bool(getattr(settings, key)) and getattr(settings, key) != getattr(_UNSET, key)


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
    yield from (f"{place}.oauth.{each}" for each in settings.oauth.problems())


def _is_web_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and parts.scheme in ("http", "https") and url.isprintable()
