"""Windows's own rules. Those that need Windows run under `python dev.py windows`."""

import json
import socket
import struct
import sys

import pytest

from mcp_gateway.system import batch_files, processes
from tests.support.agents import PATIENCE, StdioAgent
from tests.support.setups import SCRIPTED, SECRET, cli, scripted

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

AWKWARD = [
    *("a^b", "%USERNAME%", "100%", "!USERNAME!", '{"a": "b & c"}', "x|y", "<in>", "(a;b,c=d)"),
    *("", "two words", "C:\\my folder\\", 'back\\"slash', '"&echo injected&"', "Données"),
]


def surroundings(agent):
    assert "result" in (greeting := agent.open()), greeting
    return agent.report({"surroundings": None})["answers"][0]


@pytest.fixture
def launcher(lab):
    """A batch file that passes its arguments on, as npx.cmd does."""
    (folder := lab.folder / "Program Files (x86)").mkdir()
    (path := folder / "launch.cmd").write_text('@"{}" "{}" %*\n'.format(*SCRIPTED))
    return path


@pytest.mark.parametrize(
    ("argument", "written"),
    [
        ("@scope/server-1.2", "@scope/server-1.2"),
        ("head&tail", '"head&tail"'),
        ('say "a & b"', '"say ""a & b"""'),
        ("C:\\my folder\\", '"C:\\my folder\\\\"'),
        ("C:\\folder\\", '"C:\\folder\\\\"'),
        ("", '""'),
    ],
)
def test_no_special_character_stands_outside_quotes(argument, written):
    assert batch_files.command_line(["npx.cmd", argument]) == f'"npx.cmd" {written}'


@pytest.mark.parametrize("argument", [f"{SECRET}\nexit", SECRET * 400], ids=["break", "long"])
def test_what_a_batch_file_cannot_take_is_refused_unquoted(argument):
    with pytest.raises(OSError, match="a batch file cannot be given") as refusal:
        batch_files.command_line(["npx.cmd", argument])
    assert SECRET not in str(refusal.value)


@on_windows
def test_a_batch_files_arguments_arrive_intact(lab, launcher):
    seen = surroundings(lab.attach("--", launcher, *AWKWARD))
    assert seen["argv"][-len(AWKWARD) :] == AWKWARD


@on_windows
def test_no_part_of_a_password_is_run_or_shown(lab, launcher):
    launcher.write_text("@exit 3\n")
    done = cli("check", "--", launcher, "--password", "fake-head&fake-tail")
    assert "exited with status 3" in done.stderr and "fake-" not in done.stdout + done.stderr


@on_windows
def test_a_command_is_not_taken_from_the_working_folder(lab, launcher, monkeypatch):
    monkeypatch.chdir(lab.folder)
    (lab.folder / "launch.cmd").touch()
    launcher.with_suffix("").touch()  # Node has such a shell script beside npx.cmd.
    env = {"PATH": f';"{launcher.parent}"'}
    for command in ("launch", "launch.cmd", str(launcher.with_suffix(""))):
        assert processes.find_command(command, env) == str(launcher)
    assert processes.find_command("launch", {"PATH": ""}) is None
    assert processes.find_command(".\\launch", env) == str(lab.folder / "launch.cmd")


@on_windows
def test_names_of_variables_ignore_case(lab, launcher):
    server = {"command": "launch", "env": {"Path": str(launcher.parent), "A": "${MyVar}"}}
    agent = lab.attach("-c", lab.config(servers={"s": server}), env={"MyVar": "set"})
    assert surroundings(agent)["env"]["A"] == "set"


@on_windows
def test_failures_are_put_in_words(lab):
    (damaged := lab.folder / "damaged.exe").write_text("not a program")
    servers = {"a": {"command": str(damaged)}, "b": {"url": "http://127.0.0.1:1"}, "c": scripted()}
    shown = cli("check", "-c", lab.config(servers=servers)).stderr
    assert "a cannot start" in shown and "%1" not in shown
    assert "refused" in shown and "Invalid argument" not in shown


@on_windows
def test_starting_a_child_does_not_load_the_sdk(lab):
    agent = lab.attach("--", *SCRIPTED, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "result" in agent.open()
    agent.process.close()
    assert "mcp_gateway.links.stdio" in agent.process.log and "| mcp\n" not in agent.process.log


@on_windows
def test_clients_that_reset_at_once_do_not_end_the_listening(lab):
    gateway = lab.serve()
    for _ in range(200):
        with socket.create_connection(("127.0.0.1", gateway.port), PATIENCE) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("HH", 1, 0))
    assert "act" in lab.connect(gateway).tool_names() and "Traceback" not in gateway.log


@on_windows
def test_an_agent_is_wrapped_counted_and_restored(lab, launcher):
    folder = lab.folder / "Packages/Claude_fake/LocalCache/Roaming/Claude"
    folder.mkdir(parents=True)
    original = json.dumps({"mcpServers": {"docs": {"command": str(launcher)}}})
    (path := folder / "claude_desktop_config.json").write_text(original)
    homes = ("APPDATA", "LOCALAPPDATA", "USERPROFILE", "MCP_GATEWAY_STATE_DIR")
    env = dict.fromkeys(homes, str(lab.folder))
    assert cli("install", "claude-desktop", "--wrap", env=env).returncode == 0
    entry = json.loads(path.read_text())["mcpServers"]["docs"]
    agent = StdioAgent(lab.start([entry["command"], *entry["args"]], entry["env"]))
    surroundings(agent)
    agent.process.popen.stdin.close()
    assert agent.process.wait() == 0
    files = json.loads(cli("status", "--json", env=env).stdout)["files"]
    assert files[0]["servers"][0]["starts"] and files[0]["servers"][0]["recent"]["calls"] == 1
    assert cli("install", "claude-desktop", "--undo", env=env).returncode == 0
    assert path.read_text() == original
