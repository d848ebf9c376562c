from mcp_gateway.system import cache

ENTRY_BYTES = 8192 + 1024


def test_a_full_cache_is_walked_only_now_and_then_and_stays_within_its_size(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("os.fsync", lambda _: None)
    walks, trim = [], cache._trim
    monkeypatch.setattr(cache, "_trim", lambda *given: walks.append(1) or trim(*given))
    for number in range(400):
        newest = cache.save(str(number), "a.txt", bytes(1024), b"label", 200 * ENTRY_BYTES)
    assert len(walks) < 25 and 190 <= len(list(newest.parents[1].iterdir())) <= 200
    assert cache.read_label("399") == b"label" and not cache.path_of("0", "a.txt").exists()


def test_what_an_earlier_version_left_is_counted(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    old = cache.path_of("old", "a.txt")
    old.parent.mkdir(parents=True)
    old.write_bytes(bytes(50_000))
    assert cache.save("new", "a.txt", bytes(50_000), b"", 100_000).exists() and not old.exists()
