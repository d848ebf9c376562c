"""HTTP+SSE: a session is a GET of /sse, and its messages are posted to /messages."""

from starlette.datastructures import QueryParams

from mcp_gateway.hosting.http.handshake import hold_open
from mcp_gateway.hosting.http.visit import Visit
from mcp_gateway.proxy.front.dispatcher import run_counted


async def stream(visit: Visit) -> None:
    session, reply = await visit.open_session("sse"), visit.reply()
    # A relative URL is right under any prefix, but not every client resolves one.
    folder = f"{visit.folder}/" if visit.settings.serve.path_prefix.strip("/") else ""
    endpoint = f"event: endpoint\ndata: {folder}messages?session_id={session.id}\n\n"
    session.outlet.standing = reply
    try:
        await hold_open(visit, session, reply, endpoint.encode())
    finally:
        session.close()


async def post(visit: Visit) -> None:
    session_id = QueryParams(visit.scope["query_string"]).get("session_id")
    session = visit.sessions.find(session_id, visit.tenant, "sse")
    outlet = session.outlet
    if outlet.standing is not None:
        # A client that does not read its answers cannot pile up more of them.
        await outlet.standing.wait_writable()
    frame = await visit.read()
    job = session.dispatcher.accept(frame, caller=visit.caller)

    async def run() -> None:
        with session.jobs:
            await run_counted(job, frame, visit.sessions.calls, outlet.send)

    session.background.spawn(run)
    await visit.reply().finish(status=202)
