import json
import stat

from prometheus_client.parser import text_string_to_metric_families

from tests.support.http_agents import fetch
from tests.support.setups import SECRET, blob, text

TOKEN = "fake-client-token"


def test_each_call_is_recorded_and_counted_without_its_contents(lab):
    server = lab.server("stdio") | {"deny": ["forbidden*"]}
    gateway = lab.serve(
        servers={"s": server}, clients={"ci": {"token": TOKEN}}, audit={"file": "audit.jsonl"}
    )
    agent = lab.connect(gateway, token=TOKEN)
    agent.echo(blob("https://h.test/private-name"), text(f"{SECRET} private words {SECRET}"))
    agent.echo(isError=True)
    agent.act(tool=f"forbidden\n{SECRET}")
    agent.act({"exit": 1})

    log = lab.folder / "audit.jsonl"
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [each["outcome"] for each in records] == ["ok", "tool_error", "refused", "unavailable"]
    first = {
        "client": "ci",
        "server": "s",
        "tool": "act",
        "files_renamed": 1,
        "redactions": {"known": 2},
    }
    assert first.items() <= records[0].items() and records[0]["duration_ms"] > 0
    assert "private" not in log.read_text() and SECRET not in log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600

    assert fetch("GET", f"{gateway.url}/metrics").status == 401
    page = fetch("GET", f"{gateway.url}/metrics", headers=agent.headers).data.decode()
    values = {
        (sample.name.removeprefix("mcp_gateway_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }
    assert values["calls_total", "refused", "s", "tools/call"] == 1
    assert values["redactions_total", "known", "s"] == 2
    assert (values["call_seconds_count", "s"], values[("sessions",)]) == (4, 1)
