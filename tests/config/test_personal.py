import pytest

from mcp_gateway.config import load
from mcp_gateway.core.errors import ConfigError
from tests.support.agent_files import examples_in

AUTH = {"issuer": "https://login.corp.test", "audience": "gateway"}
SERVE = {"public_url": "https://tools.corp.test"}
URL = "https://crm.corp.test/mcp"


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"command": "crm", "shared": True}, "only a server with a url"),
        ({"url": "http://crm.corp.test/mcp"}, "https://"),
        ({"url": URL, "headers": {"authorization": "Bearer fake"}}, "Authorization header"),
        ({"url": "${CRM_URL}"}, "password in its url"),
    ],
)
def test_a_server_that_could_not_keep_people_apart_is_refused(lab, monkeypatch, server, cause):
    monkeypatch.setenv("CRM_URL", "https://operator:fake-password@crm.corp.test/mcp")
    servers = {"crm": {"login": "per-person", **server}}
    with pytest.raises(ConfigError, match=f"servers.crm.login: .*{cause}"):
        load.from_file(lab.config(auth=AUTH | {"client_id": "g"}, serve=SERVE, servers=servers))


@pytest.mark.parametrize("tables", [{}, {"auth": AUTH, "serve": SERVE}])
def test_per_person_logins_need_the_browser_sign_in(lab, tables):
    with pytest.raises(ConfigError, match="client_id"):
        load.from_file(lab.config(servers={"crm": {"url": URL, "login": "per-person"}}, **tables))


def test_the_manuals_example_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("GATEWAY_CLIENT_SECRET", "fake-client-secret")
    ((_, example),) = examples_in("authentication.md", "Per-person logins")
    (path := tmp_path / "gateway.toml").write_text(example)
    assert load.from_file(path).servers["crm"].login == "per-person"
