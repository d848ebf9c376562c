import json
import re

import pytest

from mcp_gateway.secrets import discovery
from tests.support.setups import SCRIPTED, cases, text

CASES = cases("settings")["cases"]
KEY = "fake-value-01"
RANDOM = "Fk3Qx7Lm2Rt5Yc0HZx81kQp7"


def assert_case_holds(agent, case):
    sent = case["masked"] + case["kept"]
    got = [block["text"] for block in agent.echo(*map(text, sent))["content"]]
    for value, shown in zip(case["masked"], got, strict=False):
        assert value not in shown and "[REDACTED]" in shown
    assert got[len(case["masked"]) : len(sent)] == case["kept"]


@pytest.mark.parametrize("case", [c for c in CASES if "url" not in c], ids=lambda case: case["why"])
def test_each_example_holds_through_the_gateway(lab, case):
    agent = lab.attach("--", *SCRIPTED, *case.get("args", []), env=case.get("env"))
    agent.open()
    assert_case_holds(agent, case)


@pytest.mark.parametrize("case", [c for c in CASES if "url" in c], ids=lambda case: case["why"])
def test_each_remote_example_holds_through_the_gateway(lab, case):
    url = re.sub(r"https://[^/]+", lab.remote().url, case["url"])
    headers = [f"--header={name}: {value}" for name, value in case.get("headers", {}).items()]
    agent = lab.attach("--url", url, *headers)
    agent.open()
    assert_case_holds(agent, case)


def masked(findings):
    return {each.value for each in findings if each.left is None}


@pytest.mark.parametrize(
    ("name", "value", "secrets"),
    [
        ("PGPASSWORD", "two words; and more", {"two words; and more"}),
        ("githubPat", KEY, {KEY}),
        ("STRIPE_KEY", KEY, {KEY}),
        ("API_KEY_2", KEY, {KEY}),
        ("SECRET_KEY_BASE", KEY, {KEY}),
        ("API_KEYS", f"{KEY},{RANDOM}", {KEY, RANDOM}),
        ("DB_PASSWORD", "48291736", {"48291736"}),
        ("AWS_SECRET_ACCESS_KEY", f"/{RANDOM}/aB3", {f"/{RANDOM}/aB3"}),
        ("Authorization", f"Token {KEY}", {KEY}),
        ("NEO4J_AUTH", f"neo4j:{KEY}", {KEY, f"neo4j:{KEY}"}),
        ("DB", "postgres://u:p%40ss/w#rd-01@db.test/x", {"p@ss/w#rd-01"}),
        ("DB", f"redis://:{KEY}@db.test:6379", {KEY}),
        ("DB", f"app:{KEY}@tcp(db.test:3306)/shop", {KEY}),
        ("DB", "Server=x;Pwd={fake;pw 01};Uid=me", {"fake;pw 01"}),
        ("DB", f"host=db.test password='{KEY} b' user=me", {f"{KEY} b"}),
        ("HOOK", f"https://hooks.test/services/T01/B02/{RANDOM}", {RANDOM}),
        ("HEADERS", f"X-Team: core, X-Api-Key: {KEY}, Accept: text/plain", {KEY}),
        ("OTEL_HEADERS", f"api-key={KEY},team=payments", {KEY}),
        ("CONFIG", json.dumps({"a": [{"args": ["--token", KEY]}]}), {KEY}),
        ("PWD", "/home/user/My Projects", set()),
        ("MAX_TOKENS", "100000000", set()),
        ("AUTH", "client_credentials", set()),
        ("SORT_KEY", "created_at_2", set()),
        ("AWS_ACCESS_KEY_ID", "AKIAFAKEFAKEFAKE0001", set()),
        ("SERVICE_CREDENTIALS", "keys/robot.json", set()),
        ("API_TOKEN", "<paste it here>", set()),
        ("REPO", "https://forge.test:8443/me@work/shop/commit/" + "0a1b" * 10, set()),
        ("NOTE", "Uses Bearer authentication", set()),
    ],
)
def test_a_variable_holds_these_secrets(name, value, secrets):
    assert masked(discovery.in_variables("env", {name: value})) == secrets


@pytest.mark.parametrize(
    ("url", "secrets"),
    [
        ("https://h.test/123e4567-e89b-12d3-a456-426614174000/mcp", 1),
        ("https://h.test/s/k9x2m4q7z1/mcp", 1),
        ("https://h.test/api/v1beta2/2026-01-15/workspaces/mcp", 0),
    ],
)
def test_a_servers_own_url_is_judged_more_strictly(url, secrets):
    assert len(masked(discovery.in_server_url("url", url))) == secrets


def test_settings_add_and_remove_secrets(lab):
    (lab.folder / ".env").write_text("STORED_TOKEN=fake-stored-01\nREGION=eu-fake-north\n")
    (lab.folder / "app.json").write_text('{"db": {"password": "fake-in-json-01"}}')
    (lab.folder / "app.yml").write_text("db:\n  password: fake-in-yaml-01\n  name: warehouse\n")
    (lab.folder / "token").write_text("fake-bare-01\n")
    (lab.folder / "app.env").write_text("SHOP_PASSWORD=fake in env 01\nA_TOKEN=wrongly-taken\n")
    redact = {
        "secrets": ["pin42"],
        "secret_files": ["app.json", "app.yml", "token", "app.env"],
        "not_secrets": ["wrongly-taken"],
    }
    hidden = ["fake-stored-01", "fake-in-json-01", "fake-in-yaml-01", "fake-bare-01", "pin42"]
    case = {
        "masked": [*hidden, "fake in env 01"],
        "kept": ["eu-fake-north", "warehouse", "wrongly-taken"],
    }
    assert_case_holds(lab.run(env_file=".env", redact=redact), case)
