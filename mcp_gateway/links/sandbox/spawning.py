"""Starting a server in its sandbox, with the proxy that serves it for as long as it runs."""

import hashlib
import os
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.config.servers import resolve_path
from mcp_gateway.core.background import open_background
from mcp_gateway.core.logs import log
from mcp_gateway.links.sandbox import trust
from mcp_gateway.links.sandbox.keys import Keys
from mcp_gateway.state.pins import lock_path
from mcp_gateway.system import children
from mcp_gateway.system.folders import cache_folder, config_folder
from mcp_gateway.system.private import make_private_folder, private_path
from mcp_gateway.system.processes import Program
from mcp_gateway.system.sandbox import new_sandbox, problem
from mcp_gateway.system.sandbox.base import Sandbox
from mcp_gateway.system.sandbox.view import Access, CannotEnforce

_FORMAT_VERSION = "v1"
_TO_THE_PROXY = ("http_proxy", "https_proxy", "all_proxy", "npm_config_https_proxy")
# They would lead round the proxy, or to the user's folders.
_DROPPED = ("no_proxy", "npm_config_noproxy", "npm_config_proxy", "npm_config_cache", "xdg_")
_MAX_REPORTS = 200

# What the log has been told, so that neither a retry nor a restart says it again.
_reported: dict[str, set[str]] = {}


@asynccontextmanager
async def spawn(
    server: Server, settings: Settings, program: Program
) -> AsyncIterator[children.Child]:
    """As `children.spawn`, in the server's sandbox."""
    assert server.sandbox is not None
    with new_sandbox(_access(server, settings)) as sandbox:
        keys = Keys(server.sandbox, server.env, needs_login=sandbox.shares_its_door)
        confined = sandbox.wrap(_equipped(program, server, sandbox, keys))
        # A server that is being ended may still have something to send.
        lifetime = anyio.CancelScope(shield=True)
        async with open_background() as background:
            try:
                async with children.spawn(confined) as child:
                    if door := await sandbox.door():
                        background.spawn(_serve, door, server, keys, lifetime)
                    elif why := await anyio.to_thread.run_sync(problem):
                        raise CannotEnforce(why)
                    yield child
            finally:
                lifetime.cancel()


def home_of(server: Server) -> Path:
    """Two files may each have a server of one name."""
    origin = hashlib.sha256(os.fsencode(server.config_file or "")).hexdigest()[:12]
    return private_path("sandboxes", _FORMAT_VERSION, f"{server.name}-{origin}")


def refusals(server: Server) -> list[str]:
    """What its proxy has had to say so far."""
    return sorted(_reported.get(server.name, ()))


def _access(server: Server, settings: Settings) -> Access:
    assert server.sandbox is not None
    home = home_of(server)
    try:
        make_private_folder(home)
    except OSError as error:
        raise CannotEnforce(f"its home, {home}, cannot be made: {error.strerror}") from None
    return Access(
        read=tuple(map(Path, server.sandbox.read)),
        write=(home, *map(Path, server.sandbox.write)),
        hidden=_gateways_files(server, settings),
    )


def _gateways_files(server: Server, settings: Settings) -> tuple[Path, ...]:
    """Its settings, logins and records, and the files that other servers sent."""
    paths = [config_folder(), private_path(), cache_folder()]
    for folder in paths:  # One that appeared later would not be hidden.
        with suppress(OSError):
            make_private_folder(folder)
    if server.config_file is not None:
        named = filter(None, (settings.env_file, settings.audit.file))
        paths += [server.config_file, lock_path(server.config_file)]
        if server.is_wrapped:
            paths.append(lock_path(server.config_file, server.name))
        paths += (resolve_path(each, server.config_file.parent) for each in named)
    return tuple(paths)


def _equipped(program: Program, server: Server, sandbox: Sandbox, keys: Keys) -> Program:
    """The program as it must be to use the proxy, and with no real value anywhere."""

    def checked(text: str) -> str:
        return os.fsdecode(keys.echoes.remove(os.fsencode(text), {}))

    login = f"{keys.login}@" if keys.login else ""
    url = f"http://{login}127.0.0.1:{sandbox.open_door()}"
    env = {name: checked(value) for name, value in _kept(program.env).items()}
    env |= {spell(name): url for name in _TO_THE_PROXY for spell in (str.lower, str.upper)}
    env |= {"HOME": str(home_of(server)), "NODE_USE_ENV_PROXY": "1"}
    bundles = trust.bundles(server.env, keys.authority.certificate if keys.authority else b"")
    distinct = enumerate(set(bundles.values()))
    paths = {data: sandbox.add_file(f"authorities-{index}.pem", data) for index, data in distinct}
    env |= {name: paths[data] for name, data in bundles.items()}
    cwd = Path(program.cwd or "").absolute()
    command, *arguments = program.command
    return Program([str(cwd / command), *map(checked, arguments)], env, str(cwd))


async def _serve(
    door: socket.socket, server: Server, keys: Keys, lifetime: anyio.CancelScope
) -> None:
    # Loaded only now, while the server is busy starting.
    from mcp_gateway.links.sandbox.egress import Egress
    from mcp_gateway.links.sandbox.proxy import Proxy

    assert server.sandbox is not None
    egress = Egress(server.sandbox.hosts, server.env, f"{server.place}.sandbox")
    with lifetime:
        await Proxy(egress, keys, partial(_report, server.name)).serve(door)


def _kept(env: Mapping[str, str]) -> dict[str, str]:
    replaced = (*_TO_THE_PROXY, *_DROPPED)
    return {name: value for name, value in env.items() if not name.lower().startswith(replaced)}


def _report(server: str, text: str) -> None:
    said = _reported.setdefault(server, set())
    if text not in said and len(said) < _MAX_REPORTS:
        said.add(text)
        log.warning("[%s] sandbox: %s", server, text)
