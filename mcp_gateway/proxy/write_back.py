"""Sends a tool call with its masks restored, asking the user first where the engine says to."""

from collections.abc import Awaitable, Callable
from functools import partial

from mcp_gateway.core import shapes
from mcp_gateway.core.call import Call
from mcp_gateway.core.messages import Json, field, replaced
from mcp_gateway.core.processed import Origin
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.restoring import Question, Restored
from mcp_gateway.engine.services import Services
from mcp_gateway.proxy.consent import Consent
from mcp_gateway.proxy.store import Store
from mcp_gateway.proxy.threads import run_in_thread

Send = Callable[[Json], Awaitable[Json]]


async def send_restored(
    engine: Engine, origin: Origin, call: Call, services: Services, store: Store, send: Send
) -> Json:
    """Send the origin's request with real values in place of its masks. Raises RefusedError.

    `store` keeps a stateless agent's yes from being used twice.
    """
    assert origin.request is not None
    if not field(origin.request, "params", "arguments"):
        return await send(origin.request)
    consent = Consent(origin.request, call, engine.memory.tags, store)
    restore = partial(engine.restore, can_ask=consent.can_ask, attached=call.attached)
    outcome = await run_in_thread(engine.memory, restore, origin, services)
    if not isinstance(outcome, Question):
        return await _send(consent.request, outcome, send)
    is_agreed = await consent.answer_to(outcome.text)
    if is_agreed is None:
        return consent.ask_in_response(outcome.text)
    response = await _send(
        consent.request, await run_in_thread(engine.memory, outcome.answer, is_agreed), send
    )
    return consent.carry_over(response, outcome.text)


async def _send(request: Json, restored: Restored, send: Send) -> Json:
    response = await send(replaced(request, ("params", "arguments"), restored.arguments))
    if not (restored.note and field(response, "result")):
        return response
    return {**response, "result": shapes.with_note(response["result"], restored.note)}
