from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_gateway.proxy import activity

CALL = Counter(calls=1)


@pytest.fixture(autouse=True)
def record(tmp_path, monkeypatch):
    monkeypatch.setenv("MCP_GATEWAY_STATE_DIR", str(tmp_path))
    return tmp_path / "activity-v1.json"


def test_gateways_that_save_together_lose_no_count():
    def save(_):
        try:
            activity.add("cursor", "docs", CALL, None)
        except BlockingIOError:  # A gateway keeps its counts for the next time.
            return 0
        return 1

    with ThreadPoolExecutor(4) as pool:
        saved = sum(pool.map(save, range(20)))
    assert activity.read()[0].totals() == {"calls": saved}


def test_only_the_latest_servers_are_kept(monkeypatch):
    monkeypatch.setattr(activity, "MAX_SERVERS", 2)
    for name in "abac":
        activity.add("cursor", name, CALL, None)
    assert [(each.name, each.totals()["calls"]) for each in activity.read()] == [("c", 1), ("a", 2)]


def test_old_days_and_their_errors_are_dropped(record):
    activity.add("cursor", "docs", CALL, ("tools/call", "timed_out"))
    record.write_text(record.read_text().replace('"20', '"19'))
    activity.add("cursor", "docs", CALL, None)
    (docs,) = activity.read()
    assert (docs.totals(), docs.last_error) == (CALL, None) and '"19' not in record.read_text()


def test_a_damaged_record_starts_anew(record):
    record.write_bytes(b'[{"agent": \xff')
    activity.add("cursor", "docs", CALL, None)
    assert activity.read()[0].totals() == CALL
