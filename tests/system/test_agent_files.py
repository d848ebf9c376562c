import sys
from pathlib import Path

from mcp_gateway.system.agent_files import user_files


def test_on_macos_applications_do_not_follow_xdg(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("XDG_CONFIG_HOME", "/elsewhere")
    support = Path.home() / "Library/Application Support"
    assert user_files("vscode")[0] == support / "Code/User/mcp.json"
    assert user_files("claude-desktop") == [support / "Claude/claude_desktop_config.json"]


def test_claude_desktops_package_comes_before_appdata(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("APPDATA", str(tmp_path / "Roaming"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    (package := tmp_path / "Packages/Claude_fake").mkdir(parents=True)
    folders = [path.parent for path in user_files("claude-desktop")]
    assert folders == [package / "LocalCache/Roaming/Claude", tmp_path / "Roaming/Claude"]
