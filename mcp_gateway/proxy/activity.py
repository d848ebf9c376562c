"""Stores what this user's gateways have done lately, for `status`: counts, and no content.

They share one small file. Each adds its counts under a lock, and drops what is old.
"""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import Struct, field

from mcp_gateway.system.files import try_lock, write_atomically
from mcp_gateway.system.folders import make_private_folder, state_path

DAYS = 7
MAX_SERVERS = 200

# A later format gets another name, so gateways of two versions can run side by side.
_FILE = "activity-v1.json"
_LOCK_TRIES = 20
_LOCK_PAUSE_SECONDS = 0.01


class Failure(Struct):
    """The kind of an error. Its text may quote the server, and is not kept."""

    time: datetime
    method: str
    outcome: str


class Activity(Struct):
    """One server behind one agent."""

    agent: str
    # A wrapped server's name, or the path of a gateway.toml.
    name: str
    last_used: datetime
    # Counts by their name, for each day in UTC.
    days: dict[str, dict[str, int]] = field(default_factory=dict)
    last_error: Failure | None = None

    def totals(self) -> Counter[str]:
        return sum(map(Counter, self.days.values()), Counter())


def read() -> list[Activity]:
    """Read the last DAYS days. A damaged record counts as an empty one. Raises OSError."""
    try:
        record = msgspec.json.decode(state_path(_FILE).read_bytes(), type=list[Activity])
    except (FileNotFoundError, ValueError):
        return []
    first_day = _day(datetime.now(UTC) - timedelta(DAYS - 1))
    for each in record:
        each.days = {day: counts for day, counts in each.days.items() if day >= first_day}
        if each.last_error and _day(each.last_error.time) < first_day:
            each.last_error = None
    return [each for each in record if each.days]


def add(agent: str, name: str, counts: Counter[str], failure: tuple[str, str] | None) -> None:
    """Add to a server's counts. `failure` is a method and its outcome. Raises OSError."""
    make_private_folder(state_path())
    for _ in range(_LOCK_TRIES):
        if lock := try_lock(state_path(f"{_FILE}.lock")):
            break
        time.sleep(_LOCK_PAUSE_SECONDS)
    else:
        raise BlockingIOError(0, "another gateway is writing it")
    with lock:
        now = datetime.now(UTC).replace(microsecond=0)
        record = {(each.agent, each.name): each for each in read()}
        activity = record.pop((agent, name), None) or Activity(agent, name, now)
        activity.last_used = now
        activity.days[_day(now)] = counts + Counter(activity.days.get(_day(now)))
        if failure is not None:
            activity.last_error = Failure(now, *failure)
        latest = [activity, *record.values()][:MAX_SERVERS]
        write_atomically(state_path(_FILE), msgspec.json.encode(latest))


def _day(moment: datetime) -> str:
    return moment.date().isoformat()
