"""Lets any replica take a client's next request.

The rules never wait, so what a request names is fetched from the store before it goes down, and
what its response shows is saved before it goes out. A request with neither touches no store.
"""

from contextlib import suppress
from functools import partial

from mcp_gateway.core.call import Call, Channel, Notify
from mcp_gateway.core.errors import UnavailableError
from mcp_gateway.core.messages import Json, field, strings
from mcp_gateway.engine.kept_files import URI_PREFIX
from mcp_gateway.engine.presenting import read_tool
from mcp_gateway.engine.write_back.screening import needs_check
from mcp_gateway.hosting.replicas.client import SharedClient
from mcp_gateway.proxy.context import Connect, Context


class Sharing:
    """Keeps a client's handles, links and masks in step with the store."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        assert isinstance(context.client, SharedClient)
        self._handles = context.client.handles
        self._senders = context.client.files.senders
        self._journal = context.client.journal
        self._upstream = connect(
            context, Channel(partial(self._notify_agent, side.notify), side.ask)
        )

    async def exchange(self, request: Json, call: Call) -> Json:
        params = field(request, "params")
        await self._handles.recall(strings(params))
        link = _link_in(params)
        if isinstance(link, str) and ":" in link and not link.startswith(URI_PREFIX):
            with suppress(UnavailableError):  # Most URIs are listed, and need no store.
                await self._senders.recall([link])
        if needs_check(request, self._journal.masks) or request["method"].startswith("tasks/"):
            await self._journal.catch_up()
        try:
            response = await self._upstream.exchange(request, call)
        finally:  # A refusal is remembered too.
            await self._journal.save()
        await self._handles.originals.save()
        await self._senders.save()
        return response

    async def notify(self, notification: Json) -> None:
        await self._upstream.notify(notification)

    async def _notify_agent(self, notify: Notify, notification: Json) -> None:
        await self._journal.save()  # It may hold a task's result.
        await notify(notification)


def _link_in(params: Json) -> object:
    if str(params.get("name")).startswith(read_tool.NAME):
        return field(params, "arguments").get("file")
    return params.get("uri")
