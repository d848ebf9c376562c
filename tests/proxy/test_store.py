import pytest

from mcp_gateway.proxy.store import MemoryStore


class Clock:
    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(clock):
    return MemoryStore(3, clock)


async def test_a_value_is_kept_until_it_expires(store, clock):
    assert await store.get(["a"]) == {}
    await store.put({"a": b"1", "é\ud800": b""}, 10)
    await store.put({"b": b"2"}, 20)
    assert await store.get(["a", "é\ud800", "c"]) == {"a": b"1", "é\ud800": b""}
    clock.now = 15
    assert await store.get(["a", "b"]) == {"b": b"2"}


async def test_a_full_store_drops_the_oldest(store, clock):
    for clock.now, key in enumerate("abccd"):
        await store.put({key: b""}, 10)
    assert list(await store.get("abcd")) == ["b", "c", "d"]


async def test_a_count_starts_again_when_its_time_is_up(store, clock):
    counts = []
    for clock.now in (0, 6, 9, 11):
        counts.append(await store.count("calls", 10))
    assert counts == [1, 2, 3, 1]
