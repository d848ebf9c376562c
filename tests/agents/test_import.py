import json
import stat
from pathlib import Path

import pytest

from mcp_gateway.config import load
from tests.support.agent_files import AGENTS, VARIABLES, data_of, local, remote
from tests.support.found import untagged
from tests.support.setups import SCRIPTED, SECRET

URL = "https://crm.example/sse/fakeKey0123456789"


def imported(home):
    return load.from_file(home.folder / "gateway.toml").servers


@pytest.mark.parametrize("agent", AGENTS)
def test_an_imported_server_starts_with_the_same_arguments_and_variables(home, lab, agent):
    variable = VARIABLES.get(agent, "eu").replace("NAME", "REGION")
    entry = local(agent, [*SCRIPTED, f"at-{variable}"], API_TOKEN=SECRET, WHERE=variable)
    assert SECRET not in home.cli("import", home.configure(agent, docs=entry))
    config, env_file = home.folder / "gateway.toml", home.folder / "gateway.env"
    assert SECRET not in config.read_text() and SECRET in env_file.read_text()
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    session = lab.attach("-c", config, env={"REGION": "eu"})
    session.open()
    seen = session.report({"surroundings": None})["answers"][0]
    assert (seen["argv"][-1], seen["env"]["WHERE"]) == ("at-eu", "eu")
    assert untagged(seen["env"]["API_TOKEN"]) == "[REDACTED]"


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "opencode"])
def test_a_remote_server_keeps_its_url_and_headers(home, agent, is_wrapped):
    headers = {"Authorization": f"Bearer {SECRET}", "X-Team": "sales"}
    path = home.configure(agent, crm=remote(agent, URL, headers))
    if is_wrapped:
        home.cli("install", agent, "--wrap")
    assert "fake" not in home.cli("import", path) + (home.folder / "gateway.toml").read_text()
    crm = imported(home)["crm"]
    assert (crm.url, crm.headers) == (URL, headers)
    assert crm.transport == (None if agent == "opencode" else "http")


def test_credentials_of_every_shape_move_out_and_come_back_unchanged(home):
    key = "-----BEGIN PRIVATE KEY-----\n" + "ZmFrZUtleUxpbmVGb3JUZXN0cw" * 2 + "\n-----END"
    env = {
        "A_TOKEN": "fake 'quoted' \"#$ ${X} é\\n\r\nline",
        "B_TOKEN": "fake-ends-in-backslash #\\",
        "C_PASSWORD": "fake",
        "DATABASE_URL": "postgres://me:fake%2Fpassword@db/app",
        "HEADERS": json.dumps({"Authorization": f"Bearer {SECRET}", "X-Api-Key": "fake-key-2345"}),
        "INNOCENT": f"${SECRET} again",
        "VENDOR": "ghp_" + "fake0Token" * 4,
        "PEM": key,
        "LITERAL": "${NOT_A_VARIABLE} $HOME C:\\new",
    }
    arguments = ["--api-key", "fake-argument-key", "--token=fake-other-token"]
    path = home.configure("claude-desktop", a=local("claude-desktop", ["x", *arguments], **env))
    home.cli("import", path)
    written = (home.folder / "gateway.toml").read_text()
    assert "fake" not in written and "ZmFr" not in written and "NOT_A_VARIABLE" in written
    server = imported(home)["a"]
    assert {name: server.env[name] for name in env} == env and list(server.args) == arguments


def test_two_servers_keep_their_own_values_for_one_name(home, monkeypatch):
    servers = {
        name: local("cursor", ["x"], TOKEN=f"fake-token-of-{name}") for name in ("a-b", "a b")
    }
    monkeypatch.setenv("MCP_A_B_TOKEN", "exported")
    home.cli("import", home.configure("cursor", **servers))
    tokens = {name: each.env["TOKEN"] for name, each in imported(home).items()}
    assert tokens == {"a-b": "fake-token-of-a-b", "a-b-2": "fake-token-of-a b"}


def test_a_projects_servers_still_start_in_the_project(home):
    entry = {"command": "./bin/serve", "args": ["${workspaceFolder}/docs", "${userHome}"]}
    path = home.save("app/.vscode/mcp.json", json.dumps({"servers": {"Données": entry}}))
    home.cli("import", path)
    server, project = imported(home)["Donnees"], home.folder / "app"
    assert (server.command, server.cwd) == (f"{project}/bin/serve", str(project))
    assert server.args == (f"{project}/docs", str(home.folder))


def test_what_cannot_be_carried_over_is_named(home):
    env = {"KEY": "${input:api-key}", "REGION": "${env:REGION}"}
    path = home.configure(
        "vscode",
        docs={"command": "x", "env": env, "envFile": ".env", "sandboxEnabled": True},
        off={"command": "x", "disabled": True},
        socket={"type": "http", "url": "unix:///run/x.sock"},
        again={"command": "mcp-gateway", "args": ["run"]},
    )
    shown = home.cli("import", path)
    assert "docs: not carried over: envFile, sandboxEnabled." in shown
    assert all(f"{name} is not imported: " in shown for name in ("off", "socket", "again"))
    assert "${input:api-key}: set MCP_INPUT_API_KEY in gateway.env" in shown
    assert "in gateway.env: REGION." in shown
    assert list(data_of(home.folder / "gateway.toml")["servers"]) == ["docs"]
    assert "MCP_INPUT_API_KEY is not set" in home.cli("check", status=2)


def test_codex_variables_become_references(home):
    crm = {"url": URL, "bearer_token_env_var": "CRM", "env_http_headers": {"X-Team": "TEAM"}}
    docs = {"command": "x", "env_vars": ["A", {"name": "B"}]}
    home.cli("import", home.configure("codex", crm=crm, docs=docs))
    servers = data_of(home.folder / "gateway.toml")["servers"]
    assert servers["crm"]["headers"] == {"X-Team": "${TEAM:-}", "Authorization": "Bearer ${CRM}"}
    assert servers["docs"]["env"] == {"A": "${A:-}", "B": "${B:-}"}


def test_a_credential_given_as_a_default_moves_out_too(home):
    entry = local("claude-code", ["x"], API_TOKEN=f"${{DOCS:-{SECRET}}}", LEVEL="${LEVEL:-info}")
    home.cli("import", home.configure("claude-code", a=entry))
    assert SECRET not in (home.folder / "gateway.toml").read_text()
    env = imported(home)["a"].env
    assert (env["API_TOKEN"], env["LEVEL"]) == (SECRET, "info")


@pytest.mark.parametrize("taken", ["gateway.toml", "gateway.env"])
def test_no_file_is_overwritten(home, taken):
    path = home.configure("cursor", docs=local("cursor", ["x"], API_TOKEN=SECRET))
    home.save(taken, "mine")
    assert "exists already" in home.cli("import", path, status=2)
    assert [each.read_text() for each in home.folder.glob("gateway.*")] == ["mine"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("{}", "lists no servers"),
        ('{"mcpServers": {"a": {"comand": "x"}}}', "neither a command nor a url"),
        ('{"mcpServers": {"a": {"command": "x", "env": ["A=1"]}}}', "env must map each name"),
    ],
)
def test_a_file_with_nothing_to_import_says_why(home, content, expected):
    assert expected in home.cli("import", home.save("a.json", content), status=2)
    assert not list(home.folder.glob("gateway.*"))


@pytest.mark.parametrize("argument", ["./server.py", "server.py", "--script=./server.py"])
def test_a_relative_argument_still_leads_to_its_file(home, argument):
    home.save("server.py", "")
    path = home.configure("cursor", a=local("cursor", ["python", argument]), b={"command": "npx"})
    shown = home.cli("import", path, "-o", "elsewhere/gateway.toml")
    servers = load.from_file(home.folder / "elsewhere/gateway.toml").servers
    assert Path(servers["a"].cwd, "server.py").is_file() and servers["a"].args == (argument,)
    assert "a has a relative path" in shown and "b has" not in shown


def test_a_relative_path_is_also_looked_for_beside_the_agents_file(home):
    home.save("app/src/server.py", "")
    entry = {"command": "python", "args": ["server.py"], "cwd": "src"}
    home.cli("import", home.save("app/servers.json", json.dumps({"mcpServers": {"a": entry}})))
    assert imported(home)["a"].cwd == str(home.folder / "app/src")


def test_an_import_that_fails_leaves_nothing_behind(home):
    path = home.configure("cursor", docs=local("cursor", ["x"], API_TOKEN=SECRET))
    # The env file's name just fits in a folder, and the config's does not.
    shown = home.cli("import", path, "-o", f"new/folder/{'x' * 251}.toml", status=2)
    assert "cannot be written" in shown and not (home.folder / "new").exists()
