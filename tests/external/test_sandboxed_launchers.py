"""The manual's settings for npx and uvx, with registries of the test's own, and a real server."""

import io
import json
import tarfile
import tomllib
import zipfile

import pytest
import trustme
from mcp import Client, StdioServerParameters

from tests.support.agent_files import examples_in
from tests.support.hosts import Host
from tests.support.node import program
from tests.support.setups import GATEWAY, TESTS

pytestmark = pytest.mark.external

GREETING = json.dumps(
    {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "installed"}}
)
IN_NODE = f"""#!/usr/bin/env node
process.stdin.once("data", (line) =>
  console.log(JSON.stringify({{jsonrpc: "2.0", id: JSON.parse(line).id, result: {GREETING}}})));
"""
IN_PYTHON = f"""
import json, sys
def main():
    id = json.loads(input())["id"]
    print(json.dumps({{"jsonrpc": "2.0", "id": id, "result": {GREETING}}}), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def registry(lab):
    authority = trustme.CA()
    host = Host(lab.cleanup, authority)
    authority.cert_pem.write_to_path(roots := lab.folder / "roots.pem")
    host.trusted = {"NODE_EXTRA_CA_CERTS": str(roots), "SSL_CERT_FILE": str(roots)}
    return host


def from_the_manual(command):
    examples = (
        text for kind, text in examples_in(TESTS.parent / "docs/sandbox.md") if kind == "toml"
    )
    tables = (tomllib.loads(text).get("servers", {}) for text in examples)
    servers = (each for table in tables for each in table.values())
    return next(each for each in servers if each.get("command") == command)


def assert_downloads_once(lab, registry, server, env, archive):
    server["env"] = registry.trusted | env
    server["sandbox"]["hosts"] = [registry.name]
    config = lab.config(servers={"s": server})
    (lab.folder / "home/Documents").mkdir(parents=True)
    for _ in range(2):
        greeting = lab.attach("-c", config, env={"HOME": str(lab.folder / "home")}).open()
        assert "installed" in str(greeting.get("result")), greeting
        downloads = [path for path, _ in registry.seen if path.endswith(archive)]
        assert downloads
        registry.files.pop(archive, None)


def test_npx_installs_a_server_once(lab, registry):
    server = from_the_manual("npx")
    name = server["args"][1]
    about = {"name": name, "version": "1.0.0", "bin": {"server": "index.js"}}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for file, text in {"package.json": json.dumps(about), "index.js": IN_NODE}.items():
            member = tarfile.TarInfo(f"package/{file}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    about["dist"] = {"tarball": f"{registry.url}/files/server.tgz"}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}}
    registry.files[name.replace("/", "%2f")] = ("application/json", json.dumps(listing).encode())
    registry.files["server.tgz"] = ("application/gzip", packed.getvalue())
    env = {"npm_config_registry": f"{registry.url}/files/", "npm_config_audit": "false"}
    assert_downloads_once(lab, registry, server, env, "server.tgz")


def test_uvx_installs_a_server_once(lab, registry):
    server = from_the_manual("uvx")
    name = server["args"][0]
    module = name.replace("-", "_")
    wheel, info = f"{module}-1.0-py3-none-any.whl", f"{module}-1.0.dist-info"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(f"{module}.py", IN_PYTHON)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {module}:main\n")
        archive.writestr(f"{info}/RECORD", "")
    registry.files[f"{name}/"] = ("text/html", f'<a href="/files/{wheel}">{wheel}</a>'.encode())
    registry.files[wheel] = ("application/zip", packed.getvalue())
    env = {"UV_DEFAULT_INDEX": f"{registry.url}/files/", "UV_PYTHON_DOWNLOADS": "never"}
    assert_downloads_once(lab, registry, server, env, wheel)


async def test_the_official_filesystem_server_works_inside(lab):
    for name in ("open", "closed"):
        (lab.folder / name).mkdir()
        (lab.folder / name / "note.txt").write_text(name)
    command, script = program("server-filesystem")
    # The server itself would allow both folders.
    server = {"command": command, "args": [script, str(lab.folder)], "sandbox": {"write": ["open"]}}
    arguments = [*GATEWAY[1:], "run", "-c", str(lab.config(servers={"s": server}))]
    state = {"XDG_STATE_HOME": str(lab.folder / "state"), "HOME": str(lab.folder / "home")}
    async with Client(
        StdioServerParameters(command=GATEWAY[0], args=arguments, env=state)
    ) as client:

        async def call(tool, path, **more):
            return await client.call_tool(tool, {"path": str(lab.folder / path), **more})

        assert (await call("read_text_file", "open/note.txt")).content[0].text == "open"
        assert not (await call("write_file", "open/new.txt", content="new")).is_error
        assert (await call("read_text_file", "closed/note.txt")).is_error
    assert (lab.folder / "open/new.txt").read_text() == "new"
