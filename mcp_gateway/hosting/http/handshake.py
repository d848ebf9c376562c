"""Streamable HTTP in the handshake era: /mcp with a session."""

from functools import partial

import anyio

from mcp_gateway.core.events import KEEP_ALIVE
from mcp_gateway.core.framing import BadFrame, Frame, Parsed
from mcp_gateway.core.headers import SESSION_ID
from mcp_gateway.core.messages import Json, request_meta
from mcp_gateway.hosting.http.sessions import Session
from mcp_gateway.hosting.http.visit import Occupation, Visit
from mcp_gateway.hosting.http.wire import Kind, ResponseWriter, status_of_unreadable
from mcp_gateway.proxy.front.dispatcher import method_of


async def post(visit: Visit, frame: Frame) -> None:
    if isinstance(frame, Parsed) and method_of(frame) == "initialize":
        await _open(visit, frame)
        return
    session, reply = _find(visit), visit.reply()
    outlet = session.outlet
    job = session.dispatcher.accept(frame, partial(outlet.send, own=reply), visit.caller)
    if isinstance(frame, BadFrame):
        await reply.finish(await job(), status_of_unreadable(frame))
        return
    requests = _requests_in(frame.value)
    # In this era a lost connection does not cancel a call.
    on_gone = partial(session.release, reply)
    idle_kind = partial(_idle_kind, session, requests)
    with visit.sessions.calls, Occupation(visit, session, reply, idle_kind, on_gone):
        if not requests:
            response = await job()
            await reply.finish(response, 202 if response is None else 400)
            return
        outlet.calls.append(reply)
        try:
            if outlet.has_held and not outlet.has_standing:
                await outlet.release(reply)
            response = await job()
        finally:
            outlet.calls.remove(reply)
        await _finish(reply, response)


async def _open(visit: Visit, frame: Parsed) -> None:
    session, reply = await visit.open_session("streamable"), visit.reply()
    reply.headers[SESSION_ID] = session.id
    job = session.dispatcher.accept(frame, partial(session.outlet.send, own=reply), visit.caller)
    # A session that never got its id has no owner left.
    with visit.sessions.calls, Occupation(visit, session, reply, lambda: "events", session.close):
        response = await job()
        if "result" not in (response or {}):
            del reply.headers[SESSION_ID]
            session.close()
        if _requests_in(frame.value):
            await _finish(reply, response)
        else:
            await reply.finish(response, 202)


def _requests_in(body: object) -> list[Json]:
    batch = body if isinstance(body, list) else [body]
    return [each for each in batch if isinstance(each, dict) and "method" in each and "id" in each]


def _idle_kind(session: Session, requests: list[Json]) -> Kind:
    wants_progress = any("progressToken" in request_meta(each) for each in requests)
    return "json" if session.outlet.has_standing and not wants_progress else "events"


async def _finish(reply: ResponseWriter, response: object) -> None:
    if response is None:  # It was cancelled. Clients take an empty stream for no answer.
        await reply.write("events", KEEP_ALIVE)
    await reply.finish(response)


async def get(visit: Visit) -> None:
    session, reply = _find(visit), visit.reply()
    # The earlier one may have died unnoticed, so the newer wins.
    session.outlet.standing = reply
    await hold_open(visit, session, reply, KEEP_ALIVE)


async def delete(visit: Visit) -> None:
    _find(visit).close()
    await visit.reply().finish()


async def hold_open(visit: Visit, session: Session, reply: ResponseWriter, greeting: bytes) -> None:
    """Keep a stream open until its client leaves or its session ends."""
    connected = anyio.CancelScope()
    with connected, Occupation(visit, session, reply, lambda: "events", connected.cancel):
        await reply.write("events", greeting)
        await session.outlet.release(reply)
        await session.ended.wait()
        await reply.finish()


def _find(visit: Visit) -> Session:
    return visit.sessions.find(visit.headers.get(SESSION_ID), visit.tenant, "streamable")
