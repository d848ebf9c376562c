"""The sandbox's settings and rules, as functions. Nothing here opens a connection."""

import re

import pytest
import trustme

from mcp_gateway.config import load
from mcp_gateway.core.destinations import Destination
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.sandbox import trust
from mcp_gateway.sandbox.credentials import stand_in_for
from mcp_gateway.sandbox.echoes import BodyFilter, EchoFilter
from tests.support.hosts import REAL
from tests.support.setups import scripted

LISTED = [*map(Destination.parse, ["api.example.com", "*.example.org", "[::1]:8080"])]


@pytest.mark.parametrize(
    ("asked", "is_allowed"),
    [
        ("API.Example.com.:443", True),
        ("a.b.example.org", True),
        ("[0:0::1]:8080", True),
        ("api.example.com:80", False),
        ("x.api.example.com", False),
        ("example.org", False),
        ("badexample.org", False),
        ("a.example.org.test", False),
    ],
)
def test_a_host_is_allowed_by_its_name_and_port(asked, is_allowed):
    assert Destination.parse(asked).is_among(LISTED) == is_allowed


@pytest.mark.parametrize(
    "text", ["", "*", "a..b", "a:0", "a:70000", "127.1", "0x7f000001", "*.0.0.1", "a/b", "a\n", "é"]
)
def test_what_is_no_host_is_refused(text):
    with pytest.raises(ValueError):
        Destination.parse(text)


@pytest.mark.parametrize(
    ("real", "shape"),
    [
        ("ghp_" + "Fake1" * 8, r"ghp_([A-Z][a-z]{3}\d){8}"),
        ("sk-ant-api03-" + "Zq7Lm2Xv9" * 4, r"sk-ant-api03-([A-Z][a-z]\d){12}"),
        ("abcdef01" * 4, r"([a-f]{6}\d\d){4}"),
        ("horse-apple-battery-staple-fake", r"(?!horse-apple)[a-z]{5}-[a-z-]{25}"),
        ("!@#$%^&*()", r"[a-z]{10}"),
    ],
)
def test_a_stand_in_has_its_credentials_shape_and_none_of_its_secret(real, shape):
    stand_in = stand_in_for(real)
    assert re.fullmatch(shape, stand_in) and stand_in[-10:] != real[-10:]


def test_how_an_answer_is_passed_on_does_not_tell_a_good_guess_from_a_bad_one():
    echoes = EchoFilter({REAL: stand_in_for(REAL)})
    for length in range(1, len(REAL)):
        for guess in (REAL[:length].encode(), b"q" * length):
            body = BodyFilter(echoes, {})
            assert body.feed(b"said " + guess) == b"said "
            assert body.feed(b"\n") == guess + b"\n"


def test_the_server_gets_the_users_authorities_but_no_key_beside_them(tmp_path):
    users = trustme.CA()
    (path := tmp_path / "ca.pem").write_bytes(
        users.private_key_pem.bytes() + users.cert_pem.bytes()
    )
    bundles = trust.bundles({"SSL_CERT_FILE": str(path)}, b"ours\n")
    assert bundles["SSL_CERT_FILE"] == b"ours\n" + users.cert_pem.bytes()
    assert bundles["REQUESTS_CA_BUNDLE"] == bundles["SSL_CERT_FILE"]
    assert bundles["NODE_EXTRA_CA_CERTS"] == b"ours\n"


@pytest.mark.parametrize(
    ("sandbox", "cause"),
    [
        ({"host": []}, "Did you mean hosts?"),
        ({"read": ["absent"]}, "read[0]: there is no"),
        ({"write": ["${NOT_SET_ANYWHERE:-}"]}, "write[0]: is empty"),
        ({"write": ["x" * 300]}, "write[0]: "),
        ({"hosts": ["https://a.test/"]}, "hosts[0]: must be a host"),
        ({"credentials": {"T": "a.test"}}, "credentials.T: must be a list"),
        ({"credentials": {"T": ["a.test"]}}, 'add "a.test" to the sandbox\'s hosts'),
        ({"credentials": {"T": []}}, "list the hosts"),
        ({"credentials": {"T": {"hosts": [], "header": "a", "query": "b"}}}, "either a header"),
        ({"credentials": {"SHORT": []}}, "8 or more characters"),
        ({"credentials": {"LINES": []}}, "line break"),
        ({"credentials": {"NOT_SET_ANYWHERE": []}}, "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_a_mistake_in_the_table_is_named(lab, sandbox, cause):
    env = {"T": REAL, "SHORT": "fake", "LINES": f"{REAL}\n{REAL}"}
    with pytest.raises(ConfigError) as error:
        load.from_file(lab.config(servers={"s": scripted(env=env, sandbox=sandbox)}))
    assert cause in str(error.value) and REAL not in str(error.value)


def test_a_remote_server_cannot_have_a_sandbox(lab):
    with pytest.raises(ConfigError, match="sandbox: applies only to a server with a command"):
        load.from_file(lab.config(servers={"s": {"url": "https://a.test", "sandbox": {}}}))


def test_a_listed_variable_is_taken_from_the_gateway_and_masked_whatever_its_name(lab, monkeypatch):
    monkeypatch.setenv("COLOUR", "Bearer plain words here")
    sandbox = {"hosts": ["a.test"], "credentials": {"COLOUR": ["a.test"]}}
    config = load.from_file(lab.config(servers={"s": scripted(sandbox=sandbox)}))
    assert "plain words here" in config.secrets
