"""Streamable HTTP in the handshake era: /mcp with a session."""

from functools import partial

import anyio

from mcp_gateway.core.events import KEEP_ALIVE
from mcp_gateway.core.framing import Frame, Unreadable
from mcp_gateway.core.headers import SESSION_ID
from mcp_gateway.core.messages import objects, request_meta
from mcp_gateway.fronts.dispatcher import method_of
from mcp_gateway.fronts.http.sessions import Session
from mcp_gateway.fronts.http.visit import Visit
from mcp_gateway.fronts.http.wire import Kind, Reply, status_of_unreadable


async def post(visit: Visit, frame: Frame) -> None:
    reply = visit.reply()
    is_opening = method_of(frame) == "initialize"
    if is_opening:
        session = await visit.sessions.open(visit.tenant, "streamable")
        reply.headers[SESSION_ID] = session.id
    else:
        session = _find(visit)
    outlet = session.outlet
    job = session.dispatcher.accept(frame, partial(outlet.send, own=reply))
    if isinstance(frame, Unreadable):
        await reply.finish(await job(), status_of_unreadable(frame))
        return
    batch = objects(frame.value if isinstance(frame.value, list) else [frame.value])
    requests = [each for each in batch if "method" in each and "id" in each]

    def idle_kind() -> Kind:
        wants_progress = any("progressToken" in request_meta(each) for each in requests)
        return "json" if outlet.has_standing and not wants_progress else "events"

    with session.in_use() as release, visit.sessions.calls:
        if not requests:
            response = await job()
            await reply.finish(response, 202 if response is None else 400)
            return
        # In this era a lost connection does not cancel a call. But a session that never got its
        # id has no owner left.
        on_gone = session.close if is_opening else release
        with reply.watched(visit.settings.serve.keep_alive_seconds, idle_kind, on_gone):
            outlet.calls += [] if is_opening else [reply]
            try:
                if not outlet.has_standing:
                    await outlet.release(reply)
                response = await job()
            finally:
                outlet.calls = [each for each in outlet.calls if each is not reply]
            if response is None:  # It was cancelled. Clients take an empty stream for no answer.
                await reply.write("events", KEEP_ALIVE)
            elif is_opening and "result" not in response:
                del reply.headers[SESSION_ID]
                session.close()
            await reply.finish(response)


async def get(visit: Visit) -> None:
    session, reply = _find(visit), visit.reply()
    # The earlier one may have died unnoticed, so the newer wins.
    session.outlet.standing = reply
    await hold_open(visit, session, reply, KEEP_ALIVE)


async def delete(visit: Visit) -> None:
    _find(visit).close()
    await visit.reply().finish()


async def hold_open(visit: Visit, session: Session, reply: Reply, greeting: bytes) -> None:
    """Keep a stream open until its client leaves or its session ends."""
    with session.in_use(), anyio.CancelScope() as connected:
        interval = visit.settings.serve.keep_alive_seconds
        with reply.watched(interval, lambda: "events", connected.cancel):
            await reply.write("events", greeting)
            await session.outlet.release(reply)
            await session.ended.wait()
            await reply.finish()


def _find(visit: Visit) -> Session:
    return visit.sessions.find(visit.headers.get(SESSION_ID), visit.tenant, "streamable")
