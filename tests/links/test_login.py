import stat
import sys
import threading
from pathlib import Path

import pytest

from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import InlineSettings, OAuthSettings, Settings
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.http_client import HttpClient
from tests.support.agent_files import examples_in
from tests.support.agents import StdioAgent
from tests.support.found import untagged
from tests.support.oauth_server import Protected, listening, login, sign_in
from tests.support.setups import SECRET, b64, cli, scripted


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def protected(lab, state):
    return Protected(lab.cleanup)


@pytest.fixture
def signed_in(protected):
    assert login("--url", protected.url).returncode == 0
    return protected


def connected(lab, url):
    agent = lab.attach("--url", url)
    assert "result" in (greeting := agent.open()), greeting
    return agent


def error_of(agent):
    return agent.request("tools/list")["error"]["message"]


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_after_a_login_the_server_answers_and_its_tokens_are_masked(lab, protected, state, path):
    process = sign_in(lab, "--url", protected.origin + path)
    assert process.wait() == 0
    agent = connected(lab, protected.origin + path)
    said = [block["text"] for block in agent.call("whoami")["content"]]
    assert untagged(said[:2]) == ["Bearer [REDACTED]", "[REDACTED]"]
    assert "fake" not in process.log + process.popen.stdout.read().decode() + agent.process.log
    (folder,) = state.glob("mcp-gateway/logins/v1/*")
    assert {stat.S_IMODE(each.stat().st_mode) for each in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_run_opens_no_browser_gives_the_command_and_notices_the_login(lab, protected):
    config = lab.config(servers={"crm": {"url": protected.url}})
    agent = lab.attach("-c", config, env={"BROWSER": f"touch {lab.folder}/opened %s"})
    assert agent.open()["error"]["message"].endswith(f"mcp-gateway login crm -c {config}")
    assert not (lab.folder / "opened").exists() and not protected.grants
    assert login("crm", "-c", config).returncode == 0
    assert "result" in agent.open()


def test_the_command_for_a_url_quotes_it_only_if_it_holds_no_secret(lab, protected):
    for url, shown in ((protected.url, protected.url), (f"{protected.url}?x={SECRET}", "ITS_URL")):
        assert lab.attach("--url", url).open()["error"]["message"].endswith(f"login --url {shown}")


def test_gateways_that_share_a_login_refresh_it_once(lab, signed_in):
    agents = [connected(lab, signed_in.url) for _ in range(3)]
    signed_in.rejections = threading.Barrier(len(agents))
    signed_in.access_tokens.clear()
    calls = [agent.start("tools/call", {"name": "whoami"}) for agent in agents]
    for agent, call in zip(agents, calls, strict=True):
        said = [block["text"] for block in agent.response(call)["result"]["content"]]
        assert untagged(said[:2]) == ["Bearer [REDACTED]", "[REDACTED]"]
    assert signed_in.grants == ["authorization_code", "refresh_token"]


def test_a_revoked_login_asks_for_a_new_one(lab, signed_in):
    agent = connected(lab, signed_in.url)
    signed_in.revoke()
    assert f"needs a new sign-in. Run: mcp-gateway login --url {signed_in.url}" in error_of(agent)
    assert login("--url", signed_in.url).returncode == 0
    assert agent.tool_names() == ["whoami"]


def test_an_outage_is_not_taken_for_a_lost_login(lab, signed_in):
    agent = connected(lab, signed_in.url)
    signed_in.is_up = False
    signed_in.access_tokens.clear()
    assert "cannot be renewed just now" in error_of(agent)


def test_a_damaged_store_is_named(lab, signed_in, state):
    (store,) = state.rglob("*.sqlite3")
    store.write_bytes(b"damaged" * 100)
    assert str(store.parent) in lab.attach("--url", signed_in.url).open()["error"]["message"]


def test_the_token_goes_to_no_other_origin_and_no_other_url(lab, signed_in):
    assert "error" in lab.attach("--url", f"{signed_in.origin}/other").open()
    assert "authorization" not in signed_in.last_headers
    requests = []
    signed_in.redirect = lab.cleanup.enter_context(listening(requests.append))
    assert "another origin" in lab.attach("--url", signed_in.url).open()["error"]["message"]
    assert not requests


def test_a_header_in_the_settings_comes_before_a_login(lab, signed_in):
    source = ["--url", signed_in.url, "--header", f"Authorization: Bearer {SECRET}"]
    assert "login" not in lab.attach(*source).open()["error"]["message"]
    assert signed_in.last_headers["authorization"] == f"Bearer {SECRET}"
    refused = cli("login", *source)
    assert refused.returncode == 2 and "Remove that first" in refused.stderr


async def test_a_server_that_a_client_names_gets_no_login(signed_in):
    for is_inline, status in ((False, 405), (True, 401)):
        server = Server(name="s", url=signed_in.url, is_inline=is_inline)
        settings = Settings(inline=InlineSettings(allow_networks=("127.0.0.0/8",)))
        client = HttpClient(server, Redactor(), settings)
        async with client.open("GET", {}) as response:
            assert response.status_code == status
        await client.close()


def test_a_ca_file_that_is_no_certificate_is_named(lab, protected):
    servers = {"crm": {"url": protected.url, "ca_file": __file__}}
    done = login("-c", lab.config(servers=servers))
    assert done.returncode == 1 and "ca_file" in done.stderr


def test_a_server_with_no_login_does_not_load_the_sdk(lab, protected):
    command = [sys.executable, "-X", "importtime", "-m", "mcp_gateway", "run", "--url"]
    process = lab.start([*command, protected.url])
    assert "error" in StdioAgent(process).open()
    process.close()
    assert "mcp_gateway.links.oauth.auth" in process.log and "mcp.client" not in process.log


def test_logging_out_revokes_and_forgets_the_tokens(lab, signed_in, state):
    agent = connected(lab, signed_in.url)
    assert "are revoked" in login("--logout", "--url", signed_in.url).stdout
    assert not signed_in.refresh_tokens and "mcp-gateway login" in error_of(agent)
    assert not any(b"fake-access" in each.read_bytes() for each in state.rglob("*.sqlite3"))
    assert "no login" in login("--logout", "--url", signed_in.url).stdout


def test_a_refusal_in_the_browser_stores_no_login(protected, state):
    protected.user_agrees = False
    done = login("--url", protected.url)
    assert done.returncode == 1 and "allow the access" in done.stderr
    assert not list(state.rglob("signed-in"))


def test_a_server_that_admits_no_new_application_is_explained(protected):
    protected.admits_new_clients = False
    done = login("--url", protected.url)
    assert done.returncode == 1 and "Authorization header instead" in done.stderr
    assert f"Register one at {protected.issuer}, with the redirect URI http://127" in done.stderr


def test_a_client_that_was_registered_beforehand_signs_in_and_renews(lab, protected, state):
    protected.admits_new_clients = False
    oauth = {"issuer": protected.issuer, "client_id": "ours", "client_secret": SECRET}
    oauth |= {"scopes": ["read"], "redirect_uri": "http://127.0.0.1:0/back"}
    source = ["--name", "crm", "--url", protected.url]
    source += ["-c", lab.config(wrapped={"crm": {"oauth": oauth}})]
    assert login(*source).returncode == 0
    assert protected.authorization["redirect_uri"].endswith("/back")
    assert (protected.authorization["client_id"], protected.scopes) == ("ours", ["read"])
    protected.access_tokens.clear()
    agent = lab.attach(*source)
    assert "result" in agent.open() and protected.grants[-1] == "refresh_token"
    proof = protected.token_request.headers["authorization"]
    assert proof == "Basic " + b64(f"ours:{SECRET}".encode())
    assert not any(SECRET.encode() in each.read_bytes() for each in state.rglob("*.sqlite3"))
    protected.refresh_tokens = {SECRET}  # The tool repeats these.
    assert untagged(agent.call("whoami")["content"][1]["text"]) == "[REDACTED]"


def test_a_gateway_without_the_clients_secret_spoils_the_login_for_no_other(lab, protected):
    oauth = {"issuer": protected.issuer, "client_id": "ours", "client_secret": SECRET}
    config = lab.config(servers={"crm": {"url": protected.url, "oauth": oauth}})
    assert login("-c", config).returncode == 0
    protected.access_tokens.clear()
    refused = lab.attach("--url", protected.url).open()
    assert "made with other [oauth] settings" in refused["error"]["message"]
    assert "result" in lab.attach("-c", config).open()


def test_a_metadata_document_comes_before_registering(lab, protected):
    oauth = {"client_metadata_url": "https://client.test/gateway.json"}
    config = lab.config(servers={"crm": {"url": protected.url, "oauth": oauth}})
    assert login("-c", config).returncode == 0
    assert protected.authorization["client_id"] == oauth["client_metadata_url"]


def test_a_call_that_needs_more_scopes_gives_the_command_that_adds_them(lab, protected):
    assert login("--url", protected.url, "--scope", "read").returncode == 0
    agent = connected(lab, protected.url)
    protected.needed_scope = "write $(hostile)"
    message = agent.request("tools/call", {"name": "whoami"})["error"]["message"]
    assert message.endswith(f"Run: mcp-gateway login --url {protected.url} --scope=write")
    protected.needed_scope = "write"
    assert login(*message.partition("mcp-gateway login")[2].split()).returncode == 0
    assert protected.scopes == ["read", "write"] and agent.call("whoami")["content"]


def test_a_gateway_killed_while_renewing_holds_up_the_next_for_75_seconds_at_most(lab, signed_in):
    first = connected(lab, signed_in.url)
    signed_in.on_token_request = first.process.popen.kill
    signed_in.access_tokens.clear()
    first.start("tools/list")
    first.process.wait()
    signed_in.on_token_request = None
    later = (
        "import runpy, time; now = time.time; time.time = lambda: now() + 75; "
        "runpy.run_module('mcp_gateway', run_name='__main__')"
    )
    agent = StdioAgent(lab.start([sys.executable, "-c", later, "run", "--url", signed_in.url]))
    assert "result" in agent.open() and agent.tool_names() == ["whoami"]
    assert signed_in.grants == ["authorization_code", "refresh_token"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"client_id": "ours"}, "issuer: is missing"),
        ({"client_secret": SECRET}, "client_secret: needs a client_id"),
        ({"issuer": "login.test"}, "issuer: must be a URL"),
        ({"client_metadata_url": "https://client.test/"}, "client_metadata_url: must be"),
        ({"redirect_uri": "https://web.test/back"}, "redirect_uri: must be on this machine"),
        ({"redirect_uri": "http://localhost:8/back"}, "redirect_uri: needs an issuer"),
        ({"scopes": ("read write",)}, "scopes: give each on its own"),
    ],
)
def test_a_mistake_in_the_oauth_table_is_named(table, expected):
    assert next(OAuthSettings(**table).find_problems()).startswith(expected)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "remote servers: a, b"),
        (["local"], "remote servers: a, b"),
        ([f"https://h.test/{SECRET}"], "with --url"),
        (["b"], "UNSET is not set"),
    ],
)
def test_a_server_that_cannot_be_chosen_is_bad_usage(lab, arguments, expected):
    servers = {"local": scripted(), "a": {"url": "http://127.0.0.1:1"}, "b": {"url": "${UNSET}"}}
    done = cli("login", *arguments, "-c", lab.config(servers=servers))
    assert done.returncode == 2 and expected in done.stderr and SECRET not in done.stderr


def test_the_manuals_examples_work(lab, protected):
    commands = []
    for language, text in examples_in("authentication.md", "Logging in to a server"):
        text = text.replace("https://crm.example/mcp", protected.url)
        if language == "toml":
            Path(lab.folder, "gateway.toml").write_text(text)
        elif language == "sh":
            commands += (line.split("#")[0].split()[1:] for line in text.splitlines())
    for command, *arguments in commands:
        if command == "login":
            assert login(*arguments, cwd=lab.folder).returncode == 0
        else:
            assert cli(command, *arguments, cwd=lab.folder).returncode == 0
    assert protected.grants and not protected.access_tokens
