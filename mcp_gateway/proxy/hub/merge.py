"""Several servers' answers as one."""

from collections.abc import Mapping

from mcp_gateway.core import messages
from mcp_gateway.core.messages import Json, field

# What a server that has yet to answer may turn out to offer. It cannot be added later.
_ANYTHING: Json = {
    "prompts": {},
    "resources": {"subscribe": True},
    "completions": {},
    "logging": {},
}
_ADDRESS = {"resources/list": ["uri"], "resources/templates/list": ["uriTemplate"]}
_TYPES: dict[str, type] = {
    **dict.fromkeys(("name", "title", "description", "uri", "uriTemplate", "mimeType"), str),
    **dict.fromkeys(("outputSchema", "annotations", "_meta"), dict),
    **dict.fromkeys(("arguments", "icons"), list),
}


def greeting(results: Mapping[str, Json], *, is_complete: bool) -> Json:
    """The capabilities and instructions in the results of `initialize` or `server/discover`."""
    capabilities: Json = {"tools": {}} if is_complete else {"tools": {}, **_ANYTHING}
    for result in results.values():
        capabilities = _union(capabilities, _well_formed(field(result, "capabilities")))
    for kind in capabilities.keys() & messages.LIST_CHANGED:  # Servers come and go.
        capabilities[kind] = {**field(capabilities, kind), "listChanged": True}
    instructions = "\n\n".join(
        f"## Server {name}\n\n{result['instructions']}"
        for name, result in results.items()
        if result.get("instructions")
    )
    merged: Json = {"capabilities": capabilities}
    if instructions:
        merged["instructions"] = instructions
    return merged


def cache_hints(results: list[Json], *, is_complete: bool) -> Json:
    """A merged result may be kept only as long, and shared only as widely, as each of its parts."""
    lifetimes = [result.get("ttlMs") for result in results]
    if not (is_complete and lifetimes and all(isinstance(each, int) for each in lifetimes)):
        return messages.UNCACHED
    is_public = all(result.get("cacheScope") == "public" for result in results)
    shortest = min(result["ttlMs"] for result in results)
    return {"ttlMs": max(shortest, 0), "cacheScope": "public" if is_public else "private"}


def is_well_formed(method: str, item: Json, is_schema_repaired: bool) -> bool:
    """Clients reject a whole list for one bad item, which would cost every server its part."""
    required = {"name", *_ADDRESS.get(method, ())}
    has_schema = is_schema_repaired or field(item, "inputSchema").get("type") == "object"
    if method == "tools/list" and not has_schema:
        return False
    return (method == "tasks/list" or required <= item.keys()) and all(
        isinstance(item[key], kind) for key, kind in _TYPES.items() if key in item
    )


def _well_formed(capabilities: Json) -> Json:
    kept = {key: value for key, value in capabilities.items() if isinstance(value, dict)}
    for key, value in kept.items():
        kind = bool if key in messages.LIST_CHANGED else dict
        kept[key] = {name: each for name, each in value.items() if isinstance(each, kind)}
    return kept


def _union(first: Json, second: Json) -> Json:
    merged = {**second, **first}
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict):
            merged[key] = _union(first[key], field(second, key))
        elif first[key] is False and second[key] is True:
            merged[key] = True
    return merged
