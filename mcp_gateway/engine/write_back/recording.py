"""Enters a result into a client's memory, under the call that it came from."""

from collections.abc import Mapping

from msgspec.structs import replace

from mcp_gateway.core.messages import Json, field
from mcp_gateway.engine.secrets.masks import Masked
from mcp_gateway.engine.write_back.memory import MaskMemory, TaskBegun
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.engine.write_back.readings import reading_of
from mcp_gateway.engine.write_back.scopes import scope_of


def record_result(
    memory: MaskMemory,
    server: ServerPlace,
    subject: Json,
    payload: Json,
    masked: Mapping[str, Masked],
    *,
    is_all: bool,
) -> None:
    """Record what a payload shows. `subject` is its request, or the notification that has it."""
    asked_for = field(subject, "params").get("taskId")
    scope = memory.task(server.name, asked_for) if isinstance(asked_for, str) else None
    scope = scope or scope_of(server, subject)
    begun = field(payload, "task").get("taskId", payload.get("taskId"))
    if isinstance(begun, str) and asked_for is None:
        memory.record(TaskBegun(begun, scope))
    elif payload.get("resultType") != "input_required":
        reading = reading_of(payload, masked, scope, is_all=is_all)
        memory.record(replace(reading, task_id=str(asked_for or "")) if is_all else reading)
