from msgspec.structs import replace

from mcp_gateway.core.limits import Limits
from mcp_gateway.core.tool_index import ToolIndex

LATER_PAGE = {"params": {"cursor": "2"}}


def page(cursor=None, **tools):
    listed = [{"name": name, "description": text} for name, text in tools.items()]
    return {"tools": listed, "nextCursor": cursor}


def describe(tool):
    return (tool["name"], tool["description"]) if tool["description"] else None


def test_a_whole_list_becomes_current_and_a_tool_that_has_left_it_is_still_known():
    index = ToolIndex(Limits())
    assert index.record(page(a="one", b="two", hidden=""), describe) == ["one", "two"]
    index.record(page(b="new"), describe)
    assert index.current == {"b": "new"}
    assert [index.get(name) for name in ("a", "b", "hidden")] == ["one", "new", None]


def test_a_list_is_stale_once_it_is_read_anew_contradicted_or_invalidated():
    index = ToolIndex(Limits())
    for spoil in (
        lambda: index.record(page("2", a="one"), describe),
        lambda: index.record(page(b="changed"), describe, LATER_PAGE),
        lambda: index.record(page(c="added"), describe, LATER_PAGE),
        index.invalidate,
    ):
        index.record(page(a="one", b="two"), describe)
        index.record(page(b="two"), describe, LATER_PAGE)
        assert index.current == {"a": "one", "b": "two"}
        spoil()
        assert index.current is None and index.get("a") == "one"


def test_earlier_lists_are_bounded_by_count_and_by_size():
    for text, kept in (("small", 4), ("large" * 80, 2)):
        index = ToolIndex(replace(Limits(), list_items=4, message_bytes=1000))
        for number in range(10):
            index.record(page(**{f"t{number}": text}), describe)
        assert sum(index.get(f"t{number}") is not None for number in range(10)) == kept
