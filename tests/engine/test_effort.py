"""The bound on the time that checking a message takes."""

import itertools

import pytest

from mcp_gateway.core.errors import LimitExceededError
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.redactor import Redactor
from tests.support.setups import SECRET, text

FINDING = Redactor([SECRET]).finding()
NO_TIME = -1


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("", f"{SECRET} "),
        (SECRET, "... "),
        ("", "ghp_aaaaaaaaaaaaaaaaaaaa "),
        ("", "-----BEGIN PRIVATE KEY-----\n"),
        ("", "password = settings.password\n"),
        ("", "mysql "),
        ("", "a\x1b[0mb"),
        ("user,password\n", "a,b\n"),
        ("Cookie: ", "a=b; "),
        ("https://a:b@c", ",a://b"),
        ("kind: Secret\ndata:\n", "  a: b\n"),
        ("token=a ", '"\\n" '),
    ],
)
def test_every_rule_stops_when_the_time_is_spent(start, repeated):
    with pytest.raises(LimitExceededError):
        effort.within(NO_TIME, FINDING.redact, start + repeated * 200)
    FINDING.redact(start + repeated * 200)  # The bound ended with the work.


def test_a_longer_text_is_given_more_time(monkeypatch):
    monkeypatch.setattr(effort.time, "thread_time", itertools.count().__next__)
    monkeypatch.setattr(effort, "_PORTION_BYTES", 25_000)
    dense = f"{SECRET} " * 1000
    with pytest.raises(LimitExceededError):
        effort.within(5, FINDING.redact, dense)
    assert SECRET not in effort.within(5, FINDING.redact, dense + " " * 1_000_000)


def test_text_with_few_matches_is_never_stopped():
    prose = "Nothing to see here. " * 50_000
    assert effort.within(NO_TIME, FINDING.redact, prose + SECRET) == f"{prose}[REDACTED]"


def test_a_result_that_takes_too_long_is_refused_and_the_next_works(lab):
    agent = lab.run(limits={"check_seconds": 1})
    response = agent.act({"result": {"content": [text("mysql " * 1_500_000)]}})
    assert "limits.check_seconds = 1" in str(response) and "mysql" not in str(response)
    assert agent.echo(text("fine"))["content"] == [text("fine")]
