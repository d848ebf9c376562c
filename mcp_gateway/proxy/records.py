"""Tells the audit log and the metrics how a call went. The layer at which it ends does so."""

import time
from urllib.parse import urlsplit

from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.messages import Json, field
from mcp_gateway.proxy.audit import CallRecord
from mcp_gateway.proxy.context import Context

_RECORDED = ("tools/call", "resources/read", "prompts/get", "tasks/result")
_MAX_TOOL_NAME = 200


def record(
    context: Context, request: Json, call: Call, began: float, outcome: str, own_name: str = ""
) -> None:
    """Report a call that began at that `perf_counter`. With `own_name`, no server had it."""
    method = request["method"]
    if method not in _RECORDED:
        return
    seconds = time.perf_counter() - began
    name, tool = field(request, "params").get("name"), None
    if isinstance(name, str):
        tool = context.redactor.redact(name)[:_MAX_TOOL_NAME]
    server_name, host = own_name, None
    if not own_name:
        server = context.server
        server_name = server.name
        if server.is_inline:
            host = urlsplit(server.url or "").hostname
    caller = call.caller
    entry = CallRecord(
        caller.name, server_name, method, tool, seconds, outcome, call.counts, host, caller.person
    )
    for observe in context.gateway.observers:
        observe(entry)


def outcome_name(outcome: Json | Exception | None) -> str:
    """Name a call's outcome as the audit log does."""
    if outcome is None:
        return "cancelled"
    if isinstance(outcome, GatewayError):
        return outcome.outcome
    if isinstance(outcome, Exception):
        return GatewayError.outcome
    if "error" in outcome:
        return "server_error"
    result = field(outcome, "result")
    if result.get("isError"):
        return "tool_error"
    return "input_required" if result.get("resultType") == "input_required" else "ok"
