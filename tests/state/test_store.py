import subprocess
import sys

import pytest

from mcp_gateway.core.errors import GatewayError
from mcp_gateway.state.store import FolderStore, MemoryStore
from tests.support.agents import PATIENCE

COUNTER = """
import anyio, pathlib, sys
from mcp_gateway.state.store import FolderStore
store = FolderStore(pathlib.Path(sys.argv[1]))
async def main():
    for _ in range(20):
        await store.count("calls", 600)
anyio.run(main)
"""


class Clock:
    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(params=["memory", "folder"])
def store(request, tmp_path, clock):
    if request.param == "memory":
        return MemoryStore(3, clock)
    return FolderStore(tmp_path / "state", 3, clock)


async def test_a_value_is_kept_until_it_expires(store, clock):
    assert await store.get(["a"]) == {}
    await store.put({"a": b"1", "é\ud800": b""}, 10)
    await store.put({"b": b"2"}, 20)
    assert await store.get(["a", "é\ud800", "c"]) == {"a": b"1", "é\ud800": b""}
    clock.now = 15
    assert await store.get(["a", "b"]) == {"b": b"2"}


async def test_a_full_store_drops_the_oldest_and_says_so(store, clock):
    for clock.now, key in enumerate("abc"):
        assert await store.put({key: b""}, 10)
    assert await store.put({"c": b""}, 10)
    assert not await store.put({"d": b""}, 10)
    assert list(await store.get("abcd")) == ["b", "c", "d"]


async def test_a_count_starts_again_when_its_time_is_up(store, clock):
    counts = []
    for clock.now in (0, 6, 9, 11):
        counts.append(await store.count("calls", 10))
    assert counts == [1, 2, 3, 1]


async def test_several_processes_can_create_and_use_one_folder_at_once(tmp_path):
    command = [sys.executable, "-c", COUNTER, tmp_path / "state"]
    processes = [subprocess.Popen(command) for _ in range(3)]
    assert [each.wait(PATIENCE * 2) for each in processes] == [0, 0, 0]
    assert await FolderStore(tmp_path / "state").count("calls", 600) == 61


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
async def test_the_file_is_private(tmp_path):
    await FolderStore(tmp_path).put({"a": b""}, 10)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]


async def test_a_damaged_file_is_named_with_what_to_do(tmp_path):
    (tmp_path / "store-1.sqlite3").write_text("not a database" * 100)
    with pytest.raises(GatewayError, match=r"store-1\.sqlite3 .* delete it"):
        await FolderStore(tmp_path).get(["a"])
