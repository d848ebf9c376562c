"""What the gateway answers for a server that it cannot ask."""

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.eras import GREETINGS, PROBE, Era
from mcp_gateway.core.messages import LIST_CHANGED, LISTS, Json, field, replaced

# A conversation's capabilities are fixed, so these are all that the server may turn out to have.
_ANYTHING: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
_ACKNOWLEDGED = ("ping", "logging/setLevel", "resources/unsubscribe")


def tool_name(server: str) -> str:
    return f"log_in_to_{server}"


def tool(server: str) -> Json:
    return {
        "name": tool_name(server),
        "description": (
            f"Get the link with which the user logs in to {server}. The tools of {server} appear "
            f"once they have. Call this when a task needs {server}."
        ),
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    }


def is_called(request: Json, server: str) -> bool:
    name = field(request, "params").get("name")
    return bool(request["method"] == "tools/call" and name == tool_name(server))


def logged_in(request: Json, server: str) -> Json:
    """What the tool says once there is no need for it."""
    done = f"The user is logged in to {server}, and its tools are now listed."
    return messages.result_response(request, {"content": [messages.text_block(done)]})


def answer(request: Json, call: Call, tools: list[Json]) -> Json | None:
    """The response, if the request can do without the server."""
    method = request["method"]
    uncached = messages.UNCACHED if call.era is Era.STATELESS else {}
    result: Json
    if method == "initialize":
        version, info = messages.agreed_version(request), messages.GATEWAY_INFO
        result = {"protocolVersion": version, "capabilities": _ANYTHING, "serverInfo": info}
    elif method == PROBE and call.era is Era.STATELESS:
        result = {
            "supportedVersions": [messages.STATELESS_VERSION],
            "capabilities": _ANYTHING,
            "_meta": {messages.SERVER_INFO: messages.GATEWAY_INFO},
            **uncached,
        }
    elif method in LISTS:
        result = {LISTS[method]: tools if method == "tools/list" else [], **uncached}
    elif method == "completion/complete":
        result = {"completion": {"values": []}}
    elif method in _ACKNOWLEDGED:
        result = {}
    else:
        return None
    return messages.result_response(request, result)


def as_promised(request: Json, call: Call, response: Json) -> Json:
    """The server's own response, in keeping with what the stand-in has said or may yet say."""
    method, result = request["method"], field(response, "result")
    if messages.error_code(response) == messages.METHOD_NOT_FOUND and method not in GREETINGS:
        return answer(request, call, []) or response
    if "cacheScope" in result:  # Whatever the server thinks, it is this person's alone.
        response = replaced(response, ("result", "cacheScope"), "private")
    if method in GREETINGS and "result" in response:
        for kind in LIST_CHANGED.keys() & {"tools", *field(result, "capabilities")}:
            response = replaced(response, ("result", "capabilities", kind, "listChanged"), True)
    return response
