"""Handles the endpoints that have a session: /mcp in the handshake era, and HTTP+SSE."""

from functools import partial

import anyio
from starlette.datastructures import QueryParams

from mcp_gateway.core.events import KEEP_ALIVE
from mcp_gateway.core.framing import BadFrame, Frame, Parsed
from mcp_gateway.core.headers import SESSION_ID
from mcp_gateway.core.messages import Json, request_meta
from mcp_gateway.hosting.http.context import RequestContext
from mcp_gateway.hosting.http.sessions import Session
from mcp_gateway.hosting.wire import BodyKind, HTTPError, ResponseWriter, status_of_unreadable
from mcp_gateway.proxy.front.dispatcher import method_of, run_counted


async def post(context: RequestContext, frame: Frame) -> None:
    """Handle a POST to /mcp: open a session, or pass the message to the one that it names."""
    if isinstance(frame, Parsed) and method_of(frame) == "initialize":
        await _open_session(context, frame)
        return
    session, reply = _find_session(context), context.new_reply()
    streams = session.streams
    job = session.dispatcher.accept(frame, partial(streams.send, own=reply), context.caller)
    if isinstance(frame, BadFrame):
        await reply.finish(await job(), status_of_unreadable(frame))
        return
    requests = _requests_in(frame.value)
    # In this era a lost connection does not cancel a call.
    on_gone = partial(session.release, reply)
    idle_kind = partial(_idle_kind, session, requests)
    with context.sessions.calls, context.keeping_open(session, reply, idle_kind, on_gone):
        if not requests:
            response = await job()
            await reply.finish(response, 202 if response is None else 400)
            return
        streams.calls.append(reply)
        try:
            if streams.has_queued and not streams.has_get_stream:
                await streams.flush(reply)
            response = await job()
        finally:
            streams.calls.remove(reply)
        await _finish(reply, response)


async def _open_session(context: RequestContext, frame: Parsed) -> None:
    session, reply = await context.open_session("streamable"), context.new_reply()
    reply.headers[SESSION_ID] = session.id
    job = session.dispatcher.accept(frame, partial(session.streams.send, own=reply), context.caller)
    # A session that never got its id has no owner left.
    with (
        context.sessions.calls,
        context.keeping_open(session, reply, lambda: "events", session.close),
    ):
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


def _idle_kind(session: Session, requests: list[Json]) -> BodyKind:
    """Choose the kind of body for a slow call: JSON, unless events may have to go on it."""
    wants_progress = any("progressToken" in request_meta(each) for each in requests)
    return "json" if session.streams.has_get_stream and not wants_progress else "events"


async def _finish(reply: ResponseWriter, response: object) -> None:
    if response is None:  # It was cancelled. Clients take an empty stream for no answer.
        await reply.write("events", KEEP_ALIVE)
    await reply.finish(response)


async def get(context: RequestContext) -> None:
    """Handle a GET of /mcp: open the session's stream for messages of no request."""
    if SESSION_ID not in context.headers:
        raise HTTPError(405, "Only a session has a stream to GET.", headers={"allow": "POST"})
    session, reply = _find_session(context), context.new_reply()
    # The earlier one may have died unnoticed, so the newer wins.
    session.streams.get_stream = reply
    await _hold_open(context, session, reply, KEEP_ALIVE)


async def delete(context: RequestContext) -> None:
    """Handle a DELETE of /mcp: end the session."""
    _find_session(context).close()
    await context.new_reply().finish()


async def _hold_open(
    context: RequestContext, session: Session, reply: ResponseWriter, first_event: bytes
) -> None:
    """Keep a stream open until its client leaves or its session ends."""
    connected = anyio.CancelScope()
    with connected, context.keeping_open(session, reply, lambda: "events", connected.cancel):
        await reply.write("events", first_event)
        await session.streams.flush(reply)
        await session.ended.wait()
        await reply.finish()


def _find_session(context: RequestContext) -> Session:
    return context.sessions.find(context.headers.get(SESSION_ID), context.tenant, "streamable")


async def get_sse(context: RequestContext) -> None:
    """Handle a GET of /sse: open a session that lasts as long as this stream."""
    session, reply = await context.open_session("sse"), context.new_reply()
    # A relative URL is right under any prefix, but not every client resolves one.
    prefix = f"{context.base_path}/" if context.settings.serve.path_prefix.strip("/") else ""
    endpoint = f"event: endpoint\ndata: {prefix}messages?session_id={session.id}\n\n"
    session.streams.get_stream = reply
    try:
        await _hold_open(context, session, reply, endpoint.encode())
    finally:
        session.close()


async def post_message(context: RequestContext) -> None:
    """Handle a POST to /messages: accept it at once, and answer on the session's stream."""
    session_id = QueryParams(context.scope["query_string"]).get("session_id")
    session = context.sessions.find(session_id, context.tenant, "sse")
    streams = session.streams
    if streams.get_stream is not None:
        # A client that does not read its answers cannot pile up more of them.
        await streams.get_stream.wait_writable()
    frame = await context.read()
    job = session.dispatcher.accept(frame, caller=context.caller)

    async def run() -> None:
        with session.jobs:
            await run_counted(job, frame, context.sessions.calls, streams.send)

    session.background.spawn(run)
    await context.new_reply().finish(status=202)
