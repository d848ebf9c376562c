import json
import re

import pytest

from mcp_gateway.engine.secrets import discovery
from tests.support.found import untagged
from tests.support.setups import SCRIPTED, cases, text

CASES = cases("settings")["cases"]
KEY = "fake-value-01"
RANDOM = "Fk3Qx7Lm2Rt5Yc0HZx81kQp7"


def assert_case_holds(agent, case):
    sent = case["masked"] + case["kept"]
    got = [block["text"] for block in agent.echo(*map(text, sent))["content"]]
    for value, shown in zip(case["masked"], got, strict=False):
        assert value not in shown and "[REDACTED]" in untagged(shown)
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
        ("DB", "postgres://u:p%40ss/w#rd-01@db.test/x", {"p@ss/w#rd-01", "p%40ss/w#rd-01"}),
        ("DB", f"redis://:{KEY}@db.test:6379", {KEY}),
        ("DB", f"app:{KEY}@tcp(db.test:3306)/shop", {KEY}),
        ("DB", "Server=x;Pwd={fake;pw 01};Uid=me", {"fake;pw 01"}),
        ("DB", f"host=db.test password='{KEY} b' user=me", {f"{KEY} b"}),
        ("HOOK", f"https://hooks.test/services/T01/B02/{RANDOM}", {RANDOM}),
        ("HEADERS", f"X-Team: core, X-Api-Key: {KEY}, Accept: text/plain", {KEY}),
        ("OTEL_HEADERS", f"api-key={KEY},team=payments", {KEY}),
        ("CONFIG", json.dumps({"a": [{"args": ["--token", KEY]}]}), {KEY}),
        ("GPG_PASSPHRASE", "hunter2hunter", {"hunter2hunter"}),
        ("GITLAB_PROJECT_TOKEN", KEY, {KEY}),
        ("COSMOS_PRIMARY_KEY", RANDOM, {RANDOM}),
        ("API_TOKEN", f"/k9-{RANDOM}", {f"/k9-{RANDOM}"}),
        ("BASIC_AUTH", "admin:correcthorse", {"admin:correcthorse", "correcthorse"}),
        ("MAIL", f"smtp://me@mail.test:{KEY}@smtp.test:587", {KEY}),
        ("DB", "postgres://app:it's<a>fake9@db.test/x", {"it's<a>fake9"}),
        ("HTTPS_PROXY", f"user:{KEY}@proxy.test:8080", {KEY}),
        ("DB", "Password=my fake phrase;Server=x", {"my fake phrase"}),
        ("DB", "Server=x;Password=Tr0ub&dor:3xyz;", {"Tr0ub&dor:3xyz"}),
        ("DB", "DSN=x;PWD={ab}}cdEFgh123}", {"ab}cdEFgh123"}),
        ("Cookie", f"theme=dark; app={RANDOM}%3D%3D", {f"{RANDOM}=="}),
        ("OTEL_HEADERS", f"Authorization=Bearer%20{KEY}", {KEY}),
        ("HEADERS", f"Authorization=Splunk {KEY}", {KEY}),
        ("SMTP_PASSWORD_EU", "correcthorse", {"correcthorse"}),
        ("SLACK_TOKEN_2", KEY, {KEY}),
        ("API_KEY_OPENAI", RANDOM, {RANDOM}),
        ("NEXT_AUTH_TOKEN", KEY, {KEY}),
        ("MIN_IO_ACCESS_TOKEN", KEY, {KEY}),
        ("NO_REPLY_PASSWORD", "correcthorse", {"correcthorse"}),
        ("PASSPHRASE", "your mother rides a bicycle", {"your mother rides a bicycle"}),
        ("PASSPHRASE", "enter-the-dragon-tonight", {"enter-the-dragon-tonight"}),
        ("PASSPHRASE", "wish you were here", {"wish you were here"}),
        ("PASSPHRASE", "enter-your-passphrase", set()),
        ("PASSWORD_ENCRYPTION", "scram-sha-256", set()),
        ("TOKEN_BUCKET", "leaky-bucket", set()),
        ("API_TOKEN_EXPIRES_AT", "2031-01-15", set()),
        ("PWD", "/srv/R&D/c++/[slug]", set()),
        ("PWD", "/tmp/tmpa8x9k2qzA1b2C3/repo", set()),
        ("SSH_KEY", ".ssh/id_ed25519", set()),
        ("SSH_PRIVATE_KEY", "$HOME/.ssh/id_rsa", set()),
        ("S3_KEY", "reports/2024/summary.csv", set()),
        ("JIRA_KEY", "PLATFORM-1234", set()),
        ("MAX_OUTPUT_TOKENS", "unlimited", set()),
        ("USE_TOKEN", "automatic", set()),
        ("LONG", "a=" * 100_000, set()),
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
    ids=lambda value: str(value)[:30] if isinstance(value, str) else "",
)
def test_a_variable_holds_these_secrets(name, value, secrets):
    assert masked(discovery.in_variables("env", {name: value})) == secrets


@pytest.mark.parametrize(
    ("url", "secrets"),
    [
        ("https://h.test/123e4567-e89b-12d3-a456-426614174000/mcp", 1),
        ("https://h.test/servers/context7/react-i18next/mcp", 0),
        ("https://h.test/s/k9x2m4q7z1/mcp", 1),
        ("https://h.test/api/v1beta2/2026-01-15/workspaces/mcp", 0),
    ],
)
def test_a_servers_own_url_is_judged_more_strictly(url, secrets):
    assert len(masked(discovery.in_server_url("url", url))) == secrets


@pytest.mark.parametrize(
    ("arguments", "secret"),
    [
        (["--password=Xk9,mQ:2pL7vR4"], "Xk9,mQ:2pL7vR4"),
        (["-e", "PASSWORD=Xk9&mQ=2pL7 vR4"], "Xk9&mQ=2pL7 vR4"),
        (["-c", f"srv --token {RANDOM}; echo"], RANDOM),
        (["-c", f"srv --token {RANDOM}|tee log"], RANDOM),
        (["-c", f"export TOKEN={RANDOM}&&srv"], RANDOM),
        ([f"https://h.test/?token={RANDOM}&debug"], RANDOM),
        ([f"https://h.test/?auth[token]={RANDOM}#top"], RANDOM),
        ([f"https://h.test/api?code={RANDOM}"], RANDOM),
        (["-u", f"me:{KEY}"], KEY),
        ([f"-p{RANDOM}"], RANDOM),
        (["-uroot", "-pcorrecthorse"], "correcthorse"),
        (["-c", "mysql -h db -p'correct horse' shop"], "correct horse"),
        (["--no-reply-password", KEY], KEY),
    ],
)
def test_a_secret_is_found_whole_and_without_the_syntax_around_it(arguments, secret):
    assert secret in masked(discovery.in_arguments("args", arguments))


def test_what_follows_a_user_flag_or_a_p_is_not_always_a_password():
    arguments = ["-u", "https://api.test/v1", "-u", "pkg.main:application", "-u", "1000:10000000"]
    arguments += ["-p127.0.0.1:8080:80", "-parallelism", "-profile=staging-01"]
    assert not masked(discovery.in_arguments("args", arguments))


@pytest.mark.parametrize(
    "content",
    [
        f"machine a.test login me password {KEY}",
        f"db.test:5432:app:me:{KEY}",
        f"<server><password>{KEY}</password></server>",
        f"api_key: >-\n  {KEY}\n",
        f"password: {KEY} # production",
        f"{KEY}\n{RANDOM}\n",
    ],
)
def test_a_credentials_file_gives_its_secret(content):
    assert KEY in masked(discovery.in_document("file", content))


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
