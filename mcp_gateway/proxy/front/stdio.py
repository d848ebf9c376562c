"""Serves one agent on standard input and output."""

from functools import partial

import anyio

from mcp_gateway.core.background import InFlight, TaskReuser, open_background
from mcp_gateway.core.call import Caller
from mcp_gateway.core.codec import encode_line
from mcp_gateway.core.framing import LineFramer
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.front.dispatcher import LAST_ERRORS_SECONDS, Dispatcher, run_counted
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.system import children
from mcp_gateway.system.loop import on_stop_signal
from mcp_gateway.system.pipes import standard_streams

# A script that pipes its requests in closes its end at once, and still expects the answers.
_LAST_CALLS_SECONDS = 3


async def serve_stdio(gateway: Gateway) -> None:
    """Serve until the agent has left or a signal has come, and every child is gone."""
    with standard_streams() as (source, sink):
        # The signals stay caught until the children are gone.
        async with open_background() as signals, open_background() as background:
            signals.spawn(on_stop_signal, background.close)

            async def send(message: object) -> None:
                try:
                    await sink.send(encode_line(message))
                except OSError:
                    background.close()

            calls, tasks = InFlight(), TaskReuser(background)
            client = gateway.new_client(Caller())
            dispatcher = Dispatcher(Context.create(gateway, client, background), send)
            framer = LineFramer(gateway.config.settings.limits.agent_bounds)

            def take(chunk: bytes) -> None:
                for frame in framer.feed(chunk):
                    if frame is not None:
                        job = dispatcher.accept(frame)
                        tasks.spawn(partial(run_counted, job, frame, calls, send))

            await source.read_until(take)
            with anyio.move_on_after(_LAST_CALLS_SECONDS):
                await anyio.lowlevel.checkpoint()  # The last frame's task has yet to start.
                await calls.wait_empty()
            dispatcher.close()
            with anyio.move_on_after(LAST_ERRORS_SECONDS):
                await calls.wait_empty()
        await children.end_unclaimed()
