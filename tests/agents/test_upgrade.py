"""Upgrading and uninstalling. Release 6cb5f7b wrote the files in first_release/."""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from mcp_gateway.agents import launcher
from mcp_gateway.core.errors import ConfigError
from tests.support.agent_files import data_of, local, words_of
from tests.support.oauth_server import listening
from tests.support.setups import SCRIPTED

OLD = Path(__file__).parent / "first_release"
PLAIN = {"command": "npx", "args": ["-y", "docs"]}


def options_of(entry):
    words = words_of(entry)
    return " ".join(words[words.index("run") + 1 :])


def test_the_first_releases_lock_file_audit_log_and_login_still_open(lab, protected):
    folder = shutil.copytree(OLD, lab.folder / "old")
    protected.refresh_tokens.add("fake-refresh-token-1")

    def route(request):
        (protected._authorize if request.route == "/token" else protected._serve)(request)

    # The login is tied to the ports that it was made with, so a proxy stands in for both.
    proxy = lab.cleanup.enter_context(listening(route))
    env = {"MCP_GATEWAY_STATE_DIR": str(folder), "http_proxy": proxy, "no_proxy": ""}
    agent = lab.attach("-c", folder / "gateway.toml", env=env | {"NO_PROXY": ""})
    assert "result" in agent.open() and protected.grants == ["refresh_token"]
    assert agent.tool_names() == ["whoami"] and agent.call("whoami")["content"]
    old, new = map(json.loads, (folder / "audit.jsonl").read_text().splitlines())
    assert old.keys() <= new.keys() and (old["format"], old["tool"]) == (new["format"], new["tool"])
    lock = folder / "gateway.lock"
    lock.write_text(lock.read_text().replace('"object"', '"changed"'))
    assert agent.tool_names() == []


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize("is_edited", [False, True])
def test_what_the_first_release_wrapped_is_upgraded_and_undone(home, lab, is_upgraded, is_edited):
    path = home.save("codex", (OLD / "codex.toml").read_bytes() + b"# later\n" * is_edited)
    digest = hashlib.sha256(bytes(path)).hexdigest()[:16]
    shutil.copytree(OLD / "backups", lab.folder / "state/mcp-gateway/backups/v1" / digest)
    (original,) = (OLD / "backups").iterdir()
    if is_upgraded:
        home.cli("install", "codex", "--wrap")
        docs, crm = home.servers("codex").values()
        assert docs["command"] == crm["command"] == sys.executable
        assert options_of(docs) == "--name docs --agent codex -- npx -y docs"
        assert options_of(crm).startswith("--name crm --agent codex --url env:MCP_SERVER_URL")
    home.cli("install", "codex", "--undo")
    assert data_of(path) == data_of(original)
    assert is_edited or path.read_bytes() == original.read_bytes()


def test_one_command_repoints_every_file_and_another_restores_them(home):
    files = [home.configure(agent, docs=PLAIN) for agent in ("cursor", "gemini")]
    files.append(home.save("app/.mcp.json", json.dumps({"mcpServers": {"docs": PLAIN}})))
    home.cli("install", "all", "--wrap")
    home.cli("install", "vscode", "--wrap", "--file", files[-1])
    for path in files:
        servers = data_of(path)["mcpServers"] | {"later": PLAIN}
        servers["docs"]["command"] = "/old/python"
        path.write_text(json.dumps({"mcpServers": servers}))
    home.cli("install", "all", "--upgrade")
    for path in files:
        docs, later = data_of(path)["mcpServers"].values()
        assert (docs["command"], later) == (sys.executable, PLAIN)
    home.cli("install", "all", "--undo")
    assert all(data_of(path)["mcpServers"] == {"docs": PLAIN, "later": PLAIN} for path in files)


def test_names_are_distinct_and_what_the_user_chose_stays(home, lab):
    home.configure("cursor", **{"a b": PLAIN, "a-b": PLAIN, "文档": PLAIN})
    config = lab.config()
    home.cli("install", "cursor", "--wrap", "--deliver", "text", "-c", config)
    names = [options_of(each).split()[1] for each in home.servers("cursor").values()]
    assert names == ["a-b-2", "a-b", "server"]
    home.save("cursor", home.path("cursor").read_text().replace('"server"', '"mine"'))
    home.cli("install", "cursor", "--wrap", "--deliver", "native")
    wanted = f"--name mine --agent cursor --deliver native -c {config} -- npx -y docs"
    assert options_of(home.servers("cursor")["文档"]) == wanted


def test_vs_codes_other_files_are_wrapped_in_their_own_format(home):
    shared = home.save(".copilot/mcp-config.json", json.dumps({"mcpServers": {"a": PLAIN}}))
    profile = home.save(
        ".config/Code/User/profiles/1/mcp.json", json.dumps({"servers": {"b": PLAIN}})
    )
    home.save(".mcp.json", "{}")
    assert "--file .mcp.json" in home.cli("install", "vscode", "--wrap")
    assert options_of(data_of(shared)["mcpServers"]["a"]) == "--name a -- npx -y docs"
    assert "--agent vscode" in options_of(data_of(profile)["servers"]["b"])


def test_a_gateway_that_runs_from_a_cache_is_not_installed(tmp_path, monkeypatch):
    (tmp_path / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "archive" / "venv"))
    with pytest.raises(ConfigError, match="runs from a cache"):
        launcher.check_installed()


def test_homebrews_python_is_named_without_its_version(tmp_path, monkeypatch):
    (lasting := tmp_path / "opt/gateway/python").parent.mkdir(parents=True)
    lasting.touch()
    monkeypatch.setattr(sys, "executable", f"{tmp_path}/Cellar/gateway/1.2/python")
    assert launcher.stable_python() == str(lasting)


def test_a_file_that_cannot_be_used_holds_up_no_other(home):
    last = home.configure("gemini", docs=local("gemini", SCRIPTED))
    original = last.read_bytes()
    home.save("claude-code", "{")
    (loop := home.save("cursor", "")).unlink()
    loop.symlink_to(loop)
    shown = home.cli("install", "all", "--wrap", status=2)
    assert "is not valid JSON" in shown and f"{loop}: cannot be read" in shown
    assert "act" in home.cli("check", "--name", "docs")
    assert "is not valid JSON" in home.cli("check", "--name", "other", status=2)
    assert f"{loop}: cannot be read" in home.cli("status", status=1)
    assert "Is a directory" in home.cli(
        "install", "cursor", "--undo", "--file", ".cursor", status=2
    )
    home.cli("install", "all", "--undo", status=2)
    assert last.read_bytes() == original


def test_a_file_that_is_linked_between_agents_is_wrapped_for_each(home):
    lists = {"mcpServers": {"a": local("cursor", SCRIPTED)}, "servers": {"b": PLAIN}}
    path = home.save("claude-desktop", original := json.dumps(lists))
    for agent in ("cursor", "vscode"):
        home.path(agent).parent.mkdir(parents=True)
        home.path(agent).symlink_to(path)
    home.cli("install", "all", "--wrap")
    assert options_of(home.servers("vscode")["b"]).startswith("--name b")
    assert "act" in home.cli("check", "--name", "a")
    home.cli("install", "all", "--undo")
    assert path.read_text() == original


def test_no_entry_is_made_to_read_settings_that_would_stop_it(home):
    original = (path := home.configure("cursor", docs=PLAIN)).read_bytes()
    home.save(".config/mcp-gateway/gateway.toml", "[wraped.docs]")
    assert "wraped" in home.cli("install", "cursor", "--wrap", status=2)
    assert path.read_bytes() == original
