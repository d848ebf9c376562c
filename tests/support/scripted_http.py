"""The scripted server over HTTP. It prints its port, and answers at any path under /mcp or /sse."""

import asyncio
import json
import socket
import sys
import uuid

import uvicorn
from scripted_server import VERSION, Session, as_bytes, parse_options
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route


class HttpSession(Session):
    def __init__(self):
        self.outbox = asyncio.Queue()
        super().__init__(options, self.outbox.put)

    async def do_forget(self, call, quietly):
        """End every session, as a restart would."""
        for session in () if quietly else sessions.values():
            session.outbox.put_nowait(None)
        sessions.clear()

    async def do_refuse_with(self, call, response):
        """The status and body for a session that is not known."""
        unknown_session[:] = response

    async def do_hang_up(self, call, _):
        await call.send(None)
        await asyncio.Future()

    async def do_count_sessions(self, call, _):
        call.answers.append(len(sessions))


def events(queue, first=None, on_close=lambda: None):
    async def body():
        try:
            yield first or b": hello\r\n\r\n"
            while (message := await queue.get()) is not None:
                yield b"event: message\r\ndata: %s\r\n\r\n" % as_bytes(message)
        finally:
            on_close()

    return StreamingResponse(body(), media_type="text/event-stream")


async def mcp(request):
    key = request.headers.get("mcp-session-id")
    if key and key not in sessions:
        return Response(unknown_session[1], unknown_session[0])
    if request.method == "DELETE":
        del sessions[key]
        return Response()
    if request.method == "GET":
        return events(sessions[key].outbox) if key else Response(status_code=405)
    message = json.loads(await request.body())
    is_stateless = VERSION in (message.get("params") or {}).get("_meta", {})
    if message.get("method") == "initialize":
        sessions[key := uuid.uuid4().hex] = HttpSession()
    elif not (key or is_stateless):
        return Response(status_code=400)
    session, queue = sessions[key] if key else shared, asyncio.Queue()
    task = await session.receive(message, queue.put, dict(request.headers))
    if task is None:
        return Response(status_code=202)
    task.add_done_callback(lambda _: queue.put_nowait(None))

    def on_close():
        if is_stateless and not task.done():
            cancelled = {
                "method": "notifications/cancelled",
                "params": {"requestId": message["id"]},
            }
            session.tasks[object()] = asyncio.create_task(session.receive(cancelled))

    response = events(queue, on_close=on_close)
    response.headers.update({"mcp-session-id": key} if key else {})
    return response


async def sse(request):
    sessions[key := uuid.uuid4().hex] = session = HttpSession()
    # A server that is mounted under a prefix, and does not know it, names a path that is not there.
    path = "/messages/unmounted" if request.url.path.startswith("/mounted") else "/messages"
    endpoint = f"event: endpoint\r\ndata: {path}?session_id={key}\r\n\r\n".encode()
    return events(session.outbox, endpoint, lambda: sessions.pop(key, None))


async def messages(request):
    if (session := sessions.get(request.query_params["session_id"])) is None:
        return Response(unknown_session[1], unknown_session[0])
    await session.receive(json.loads(await request.body()), headers=dict(request.headers))
    return Response("Accepted", 202)


options = parse_options()
sessions = {}
unknown_session = [404, ""]
shared = HttpSession()
app = Starlette(
    routes=[
        Route("/mcp{rest:path}", mcp, methods=["GET", "POST", "DELETE"]),
        Route("/sse{rest:path}", sse),
        Route("/mounted/sse{rest:path}", sse),
        Route("/messages", messages, methods=["POST"]),
    ]
)
listener = socket.create_server(("127.0.0.1", options.port), backlog=2048)
print(f"port {listener.getsockname()[1]}", file=sys.stderr, flush=True)
tls = {"ssl_certfile": options.certificate} if options.certificate else {}
config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0.1, **tls)
uvicorn.Server(config).run([listener])
