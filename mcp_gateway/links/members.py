"""Some servers write every member of a message, with null or "" for those that do not apply."""

from mcp_gateway.core.messages import Json, without


def has_method(message: Json) -> bool:
    method = message.get("method")
    return isinstance(method, str) and method != ""


def is_response(message: object) -> bool:
    return (
        isinstance(message, dict)
        and "jsonrpc" in message
        and ("result" in message or "error" in message)
        and not has_method(message)
    )


def without_unused_members(response: Json) -> Json:
    """It is left with a result or an error, never both: the guard chooses its rules by that."""
    unused = ["method", "params"]
    if response.get("error"):
        unused.append("result")
    elif "result" in response:
        unused.append("error")
    return without(response, *unused)


def without_nulls(message: Json) -> Json:
    """For a request or a notification. With an id that is null, it is a notification."""
    return {key: value for key, value in message.items() if value is not None}
