"""Which files a sandbox shows, macOS's profile, and a system that has no sandbox."""

import re
import sys
from pathlib import Path

import pytest

from mcp_gateway.system.isolation.program_files import python_files
from mcp_gateway.system.isolation.seatbelt import Seatbelt
from mcp_gateway.system.isolation.view import Access, FileView, IsolationError, Mode
from mcp_gateway.system.processes import Program
from tests.support.setups import SAMPLES, blob, cli, scripted

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")
only_linux = pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Makes a file or a link in the home folder."""
    monkeypatch.setenv("HOME", str(tmp_path))

    def make(name, text="", to=None):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if to:
            path.symlink_to(to)
        else:
            path.write_text(text)
            path.chmod(0o755)
        return path

    return make


def view(*command, path="", **access):
    return FileView(Access(**access), Program([*map(str, command)], {"PATH": str(path)}), ())


def test_a_command_brings_its_installation_and_interpreter_but_no_data(make):
    node = make(".nvm/v22/bin/node")
    script = make("tools/lib/node_modules/x/cli.js", "#!/usr/bin/env node\n")
    command = make(".local/bin/x", to="../../tools/lib/node_modules/x/cli.js")
    own = [node, script, command, make("tools/lib/node_modules/dependency/index.js")]
    others = [make(".local/share/keyring"), make(".nvm/v22/etc/npmrc"), make(".ssh/key")]
    shown = view(command, path=node.parent).shows
    assert all(map(shown, own)) and not any(map(shown, others))


def test_a_script_is_shown_but_not_what_lies_beside_it_or_is_named_after_it(make):
    script, beside, later = make("app/server.py"), make("app/.env"), make("app/settings.py")
    shown = view(make("bin/python"), "-u", script, later).shows
    assert shown(script) and not any(map(shown, (beside, later, make("bin/private-script"))))


def test_a_server_cannot_widen_its_next_sandbox_from_a_writable_folder(make):
    key, tool = make(".ssh/key"), make("private/bin/tool")
    command = make("app/bin/server", f"#!{tool}\n")
    make("app/pyvenv.cfg", f"home = {tool.parent}\n")
    make("app/lib", to=key.parent)
    script, write = make("app/server.py", to=key), (command.parents[1],)
    assert not any(map(view(command, script, write=write).shows, (key, tool)))
    with pytest.raises(IsolationError, match="leads out of its sandbox"):
        view(make("app/bin/other", to=key), write=write)
    with pytest.raises(IsolationError, match="could point it elsewhere"):
        view(command, write=write, read=(write[0] / "lib",))


def test_of_two_listed_paths_the_inner_one_holds(make):
    inner = make("work/repository/.git/objects/file").parent
    closed, work, command = inner.parent, inner.parents[2], make("work/server")
    access = Access(read=(closed, work), write=(work, inner))
    seen = FileView(access, Program([str(command)], {}), ())
    assert dict(seen.layers()) == {work: Mode.WRITE, closed: Mode.READ, inner: Mode.WRITE}
    assert seen.fixed_folders() == {closed.parent}
    profile = Seatbelt(access).wrap(Program([str(command)], {})).command
    name = re.search(r'\(deny file-write\* \(subpath \(param "(\w+)"', profile[2])[1]
    assert f"{name}={closed}" in profile


@pytest.mark.parametrize("key", ["read", "write"])
def test_listing_what_is_always_hidden_is_an_error(make, key):
    own = (make(".config/mcp-gateway/gateway.toml").parent,)
    with pytest.raises(IsolationError, match="is the gateway's own"):
        view(make("server"), hidden=own, **{key: own})


def test_a_worker_gets_the_packages_of_the_working_folder_and_nothing_else_there(make):
    package, library = make("work/ours/__init__.py"), make("site/x-1.dist-info/METADATA")
    folders = f"{make('work/.env').parent}:{library.parents[1]}:{Path.home()}"
    assert set(python_files({"PYTHONPATH": folders})) == {package.parent, library.parents[1]}


def test_the_profile_for_macos_denies_all_but_what_is_listed(make):
    odd = make('docs") (allow default) ("/file').parent
    settings = make("work/deep/gateway.toml")
    access = Access((make("link", to=odd),), (settings.parents[1],), (settings,))
    with Seatbelt(access) as sandbox:
        port = sandbox.reserve_port()
        added = Path(sandbox.add_file("ca.pem", b"certificate"))
        program = sandbox.wrap(Program([str(make("server")), "-x"], {}))
        assert added.read_bytes() == b"certificate" and program.env == {"TMPDIR": str(added.parent)}
    launcher, _, profile, *rest = program.command
    assert launcher == "/usr/bin/sandbox-exec" and rest[-3:] == [
        "--",
        f"{Path.home()}/server",
        "-x",
    ]
    assert profile.startswith("(version 1)\n(deny default)\n") and "allow default" not in profile
    assert profile.count("(") == profile.count(")") and not added.exists()
    assert re.findall(r".*network.*", profile) == [
        f'(allow network-outbound (remote tcp "localhost:{port}"))'
    ]
    assert not re.search(r'"kern\.(proc|")|trustd|\(allow (sysctl-read|process-info\*)\)', profile)
    paths = dict(each.split("=", 1) for each in rest[1:-3:2])
    found = re.findall(r'^\((.+) \((\w+) \(param "(\w+)"\)\)\)$', profile, re.MULTILINE)
    rules = [(action, extent, Path(paths[name])) for action, extent, name in found]
    assert [
        each for each in rules if each[2].is_relative_to(Path.home()) and "meta" not in each[0]
    ] == [
        ("allow file-read*", "subpath", odd),
        ("allow file-read*", "subpath", Path.home() / "server"),
        ("allow file-read* file-write*", "subpath", settings.parents[1]),
        ("deny file-read* file-write*", "subpath", settings),
        ("deny file-write-unlink", "literal", settings.parent),
    ]


@only_linux
@pytest.mark.parametrize(
    ("bwrap", "mend"),
    [(None, "apt install bubblewrap"), ("echo bwrap: setting up uid map >&2; exit 1", "AppArmor")],
)
def test_where_it_cannot_be_enforced_the_server_does_not_start(lab, make, bwrap, mend):
    if bwrap:
        make("bwrap", f"#!/bin/sh\n{bwrap}\n")
    server = {"command": "/bin/sh", "args": ["-c", f": > {lab.folder}/ran"], "sandbox": {}}
    done = cli("check", "-c", lab.config(servers={"s": server}), env={"PATH": str(lab.folder)})
    assert done.returncode == 2 and mend in done.stderr and not (lab.folder / "ran").exists()
    assert "NOT enforced" in done.stdout and "converted without a sandbox" in done.stdout


@only_linux
def test_a_system_with_no_sandbox_still_converts(lab):
    agent = lab.attach("-c", lab.config(), "--deliver", "text", env={"PATH": str(lab.folder)})
    agent.open()
    result = agent.echo(blob("file:///a.pdf", (SAMPLES / "Q3 report.pdf").read_bytes()))
    assert "revenue" in str(result).lower()


def test_a_gateway_with_no_sandbox_loads_only_its_table(lab):
    request = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n'
    config = lab.config(servers={"s": scripted()})
    done = cli("run", "-c", config, input=request, env={"PYTHONVERBOSE": "1"})
    loaded = re.findall(r"^import '(\S*(?:sandbox|destinations|h11|crypto)\S*)'", done.stderr, re.M)
    assert '"act"' in done.stdout and loaded == ["mcp_gateway.config.sandbox"]
