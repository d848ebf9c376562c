"""Names the protocol's HTTP headers, and builds those that a stateless request needs."""

import base64

from mcp_gateway.core.messages import VERSION, Json, field, request_meta

SESSION_ID = "mcp-session-id"
PROTOCOL_VERSION = "mcp-protocol-version"
PARAM_PREFIX = "mcp-param-"
JSON = "application/json"
EVENT_STREAM = "text/event-stream"

# The parameter that each method repeats in Mcp-Name.
NAME_PARAMS = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}


def routing_headers(request: Json) -> dict[str, str]:
    """Build the headers that repeat parts of a stateless request, from its body as it is now."""
    headers = {PROTOCOL_VERSION: request_meta(request)[VERSION], "mcp-method": request["method"]}
    name = field(request, "params").get(NAME_PARAMS.get(request["method"], ""))
    if isinstance(name, str):
        headers["mcp-name"] = name
    return {key: _header_value(str(value)) for key, value in headers.items()}


def _header_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and text[:2] != "=?":
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
