import pytest

from mcp_gateway.config import load
from mcp_gateway.core.errors import ConfigError
from tests.support.agent_files import examples_in
from tests.support.setups import write_config

KEY = "fake-store-key-" + "0" * 20
AUTH = {"issuer": "https://login.corp.test", "audience": "api://tools"}
SERVE = {"public_url": "https://tools.corp.test"}


def loaded(folder, auth=None, serve=None, **settings):
    tables = {"auth": AUTH | (auth or {}), "serve": SERVE | (serve or {}), **settings}
    tables["servers"] = {"crm": {"command": "x"}}
    return load.from_file(write_config(folder / "gateway.toml", tables))


def role(**keys):
    return {"roles": {"r": {"claims": {"groups": "a"}, **keys}}}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"auth": {"issuer": "http://login.corp.test"}}, "auth.issuer: must be the URL"),
        ({"auth": {"issuer": "login.corp.test"}}, "auth.issuer: must be the URL"),
        ({"auth": {"issuer": "https://a:fake-password@login.corp.test"}}, "auth.issuer: must"),
        ({"auth": {"audience": []}}, "auth.audience: must not be empty"),
        ({"auth": {"scopes": ["a b"]}}, "auth.scopes: a scope is one word"),
        ({"auth": {"client_secret": "fake-password"}}, "auth.client_id: is missing"),
        ({"serve": {"public_url": "https://tools.corp.test/mcp"}}, "Leave out /mcp"),
        ({"serve": {"public_url": 'https://tools.corp.test"'}}, "serve.public_url: must be"),
        ({"serve": {"store": "cache:6379", "store_key": KEY}}, "serve.store: must be a URL"),
        ({"serve": {"store": "redis://:fake-password@cache"}}, "serve.store_key: is missing"),
        ({"serve": {"store_key": "fake-password"}}, "serve.store_key: must be 32 or more"),
        (role(claims={}), "roles.r: give claims or clients"),
        (role(allow=["crm"]), "roles.r.allow[0]: must be SERVER/TOOL"),
        (role(deny=["CRM/delete"]), "roles.r.deny[0]: no server has this name. There are: crm."),
        (role(deny=["crm/*"], clients=["cl"]), "roles.r.clients[0]: there is no [clients.NAME]"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_quoted(tmp_path, settings, expected):
    with pytest.raises(ConfigError) as refusal:
        loaded(tmp_path, **settings)
    assert expected in str(refusal.value) and "fake-password" not in str(refusal.value)


def test_the_hosts_own_credentials_are_known_secrets(tmp_path):
    auth = {"client_id": "gateway", "client_secret": "fake-client-secret"}
    serve = {"store": "rediss://user:fake-store-password@cache:6379/0", "store_key": KEY}
    config = loaded(tmp_path, auth, serve)
    assert {"fake-client-secret", "fake-store-password", KEY} <= set(config.secrets)
    assert "fake" not in repr((config.settings.auth, config.settings.serve))


@pytest.mark.parametrize("url", ["https://t.test", "https://t.test/", "https://t.test/tools/"])
def test_the_public_url_may_hold_the_prefix_or_not(tmp_path, url):
    config = loaded(tmp_path, serve={"public_url": url, "path_prefix": "tools/"})
    assert config.settings.serve.public_base == "https://t.test/tools"


def test_the_manuals_examples_are_accepted(tmp_path):
    examples = [text for _, text in examples_in("authentication.md", "Company sign-in", "Roles")]
    named = [f'[servers.{name}]\ncommand = "x"\n' for name in ("crm", "docs")]
    (path := tmp_path / "gateway.toml").write_text("".join([*examples, *named]))
    assert load.from_file(path).settings.roles.keys() == {"support", "contractors"}
