"""Starting a server in its sandbox, with the proxy that serves it for as long as it runs."""

import hashlib
import os
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.config.servers import resolve_path
from mcp_gateway.core.background import open_background
from mcp_gateway.core.logs import log
from mcp_gateway.links.sandbox import stand_ins, trust
from mcp_gateway.links.sandbox.egress import Egress
from mcp_gateway.links.sandbox.proxy import Proxy
from mcp_gateway.state.pins import lock_path
from mcp_gateway.system import children
from mcp_gateway.system.folders import config_folder
from mcp_gateway.system.private import make_private_folder, private_path
from mcp_gateway.system.processes import Program
from mcp_gateway.system.sandbox import new_sandbox
from mcp_gateway.system.sandbox.base import Sandbox
from mcp_gateway.system.sandbox.view import Access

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
    home = home_of(server)
    make_private_folder(home)
    access = Access(
        read=tuple(map(Path, server.sandbox.read)),
        write=(home, *map(Path, server.sandbox.write)),
        hidden=gateways_files(server, settings),
    )
    with new_sandbox(access) as sandbox:
        proxy, program = _equip(sandbox, server, program)
        # A server that is being ended may still have something to send.
        lifetime = anyio.CancelScope(shield=True)

        async def serve(door: socket.socket) -> None:
            with lifetime:
                await proxy.serve(door)

        async with open_background() as background:
            try:
                async with children.spawn(sandbox.wrap(program)) as child:
                    if door := await sandbox.door():
                        background.spawn(serve, door)
                    yield child
            finally:
                lifetime.cancel()


def home_of(server: Server) -> Path:
    """Two files may each have a server of one name."""
    origin = hashlib.sha256(os.fsencode(server.config_file or "")).hexdigest()[:12]
    return private_path("sandboxes", _FORMAT_VERSION, f"{server.name}-{origin}")


def gateways_files(server: Server, settings: Settings) -> tuple[Path, ...]:
    """Its settings, logins and records, and the files that other servers sent."""
    import platformdirs

    cache = platformdirs.user_cache_path("mcp-gateway", appauthor=False)
    paths = [config_folder(), private_path(), cache]
    for folder in paths:  # One that appeared later would not be hidden.
        make_private_folder(folder)
    if server.config_file is not None:
        named = filter(None, (settings.env_file, settings.audit.file))
        paths += [server.config_file, lock_path(server.config_file)]
        paths += (resolve_path(each, server.config_file.parent) for each in named)
    return tuple(paths)


def refusals(server: Server) -> list[str]:
    """What its proxy has had to say so far."""
    return sorted(_reported.get(server.name, ()))


def _equip(sandbox: Sandbox, server: Server, program: Program) -> tuple[Proxy, Program]:
    """The proxy, and the program as it must be to use it: with no real value anywhere."""
    assert server.sandbox is not None
    credentials = stand_ins.credentials_of(server.sandbox, server.env)
    authority = None
    if credentials:
        from mcp_gateway.links.sandbox.authority import Authority

        authority = Authority()
    login = f"sandbox:{os.urandom(16).hex()}" if sandbox.shares_its_door else None
    url = f"http://{login + '@' if login else ''}127.0.0.1:{sandbox.open_door()}"
    replace_in = partial(stand_ins.without_real_values, credentials=credentials)
    env = {name: replace_in(value) for name, value in _kept(program.env).items()}
    env |= {spell(name): url for name in _TO_THE_PROXY for spell in (str.lower, str.upper)}
    env |= {"HOME": str(home_of(server)), "NODE_USE_ENV_PROXY": "1"}
    bundles = trust.bundles(server.env, authority.certificate if authority else b"")
    env |= {name: sandbox.add_file(f"{name}.pem", data) for name, data in bundles.items()}
    egress = Egress(server.sandbox.hosts, server.env, f"servers.{server.name}.sandbox")
    proxy = Proxy(egress, credentials, authority, login, partial(_report, server.name))
    return proxy, Program([*map(replace_in, program.command)], env, program.cwd)


def _kept(env: Mapping[str, str]) -> dict[str, str]:
    replaced = (*_TO_THE_PROXY, *_DROPPED)
    return {name: value for name, value in env.items() if not name.lower().startswith(replaced)}


def _report(server: str, text: str) -> None:
    said = _reported.setdefault(server, set())
    if text not in said and len(said) < _MAX_REPORTS:
        said.add(text)
        log.warning("[%s] sandbox: %s", server, text)
