"""Tokens that are learned while running, from many servers at once."""

import secrets

from tests.support.found import untagged
from tests.support.oauth_server import Protected, login


def test_with_many_oauth_servers_every_ones_tokens_stay_masked(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    servers = {f"s{number}": Protected(lab.cleanup) for number in range(7)}
    for server in servers.values():
        # Tokens that differed only in a counter would each be masked as most of another.
        server._numbers = iter(lambda: secrets.token_hex(20), None)
    tables = {name: {"url": server.url} for name, server in servers.items()}
    config = lab.config(
        servers=tables,
        redact={"found": False},
        hub={"wait_seconds": 30},
    )
    for name in servers:
        assert login(name, "-c", config).returncode == 0
    agent = lab.attach("-c", config)
    agent.open()
    for name in [*servers, *servers]:
        said = [block["text"] for block in agent.call(f"{name}__whoami")["content"]]
        assert untagged(said[:2]) == ["Bearer [REDACTED]", "[REDACTED]"], name
