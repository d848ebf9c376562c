"""However the gateway ends, its children get time to finish, and nothing of theirs is left."""

import shlex
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.setups import SCRIPTED, TESTS, scripted, still_running

# It has no parent, a session of its own and no environment, and ignores SIGTERM.
DAEMON = """
import os, signal, sys
if os.fork() == 0:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print("daemon", os.getpid(), file=sys.stderr, flush=True)
    os.closerange(0, 3)
    os.execve("/bin/sleep", ["sleep", "120"], {} if sys.platform == "linux" else os.environ)
"""
ENDINGS = pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)


def behind_a_shell(lab, *commands):
    script = "; ".join(shlex.join(map(str, each)) for each in [*commands, ["true"]])
    agent = lab.attach("--log-level", "info", "--", "sh", "-c", script)
    agent.start("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
    return agent


def end(gateway, ending, *others):
    """End the gateway, and return what is left of its family and of these others."""
    family = [each.pid for each in psutil.Process(gateway.pid).children(recursive=True)]
    gateway.popen.send_signal(ending)
    gateway.wait()
    left = still_running([*family, *others])
    for each in left:
        with suppress(psutil.Error):
            each.kill()
    return left


@ENDINGS
def test_neither_a_stubborn_child_nor_its_daemon_outlives_the_gateway(lab, ending):
    agent = behind_a_shell(lab, [sys.executable, "-c", DAEMON], [*SCRIPTED, "--linger"])
    daemon = int(agent.process.logged("daemon ").split()[-1])
    agent.response(100)
    agent.act({"spawn": False}, {"spawn": True})
    assert end(agent.process, ending, daemon) == []


@ENDINGS
def test_a_server_behind_a_launcher_is_told_once_and_has_time_to_flush(lab, ending):
    flushed = lab.folder / "flushed"
    agent = behind_a_shell(lab, [sys.executable, TESTS / "support/slow_to_end.py", flushed])
    agent.process.logged("waiting to be told")
    assert end(agent.process, ending) == []
    assert flushed.read_text() == "SIGTERM"


def test_one_childs_end_leaves_anothers_helpers_and_keeps_them_watched(lab):
    agent = lab.run(servers={name: lab.server("stdio", "--linger") for name in "ab"})
    (kept,) = agent.report({"spawn": True}, tool="a__act")["answers"]
    (lost,) = agent.report({"spawn": True}, tool="b__act")["answers"]
    agent.act({"exit": 1}, tool="b__act")
    assert still_running([lost]) == []
    assert psutil.Process(kept).status() != psutil.STATUS_ZOMBIE
    assert end(agent.process, signal.SIGKILL, kept) == []


def test_the_server_that_was_started_early_is_the_one_that_is_used(lab):
    assert len(psutil.Process(lab.run().process.pid).children()) == 1


def test_a_server_that_the_agent_never_spoke_to_ends_with_the_gateway(lab):
    started = lab.folder / "started"
    script = f"trap '' TERM; echo $$ > {shlex.quote(str(started))}; exec sleep 120"
    gateway = lab.attach("--", "sh", "-c", script).process
    gateway.popen.stdin.close()
    assert gateway.wait() == 0
    assert not psutil.pid_exists(int(started.read_text()))


def test_a_server_that_cannot_be_started_early_costs_only_its_own_tools(lab):
    agent = lab.run(servers={"a": lab.server("stdio"), "b": scripted(env={"X=Y": "b"})})
    assert agent.tool_names() == ["a__act"]
