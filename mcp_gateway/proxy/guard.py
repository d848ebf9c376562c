"""The layer that applies the file and secret rules. Nothing to or from a server goes round it."""

import time
from functools import partial

from anyio import to_thread

from mcp_gateway.core.call import Ask, Call, Channel, Notify, Report
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field
from mcp_gateway.core.pages import list_all
from mcp_gateway.core.sizes import measure
from mcp_gateway.engine.cleaning.cleaner import Cleaner
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.engine.write_back.screening import needs_check
from mcp_gateway.proxy.context import Connect, Context
from mcp_gateway.proxy.records import record

# In characters: above it, cleaning takes long enough to be worth a thread.
_LARGE = 1 << 20
# Text that is dense with credentials is slow, and under `serve` other people wait for the loop.
_LARGE_WHEN_SHARED = 1 << 15
_VALUE_WEIGHT = 256


class Guard:
    """Checks what goes to one server, cleans what comes from it, and records how each call went."""

    def __init__(self, context: Context, side: Channel, connect: Connect) -> None:
        self._context = context
        self._cleaner = Cleaner(context.rules)
        self._large = _LARGE if context.client.caller.is_local else _LARGE_WHEN_SHARED
        report = Report()
        guarded = Channel(
            partial(self._notify, side.notify, None, report), partial(self._ask, side.ask, report)
        )
        self._upstream = connect(context, guarded)

    async def exchange(self, request: Json, call: Call) -> Json:
        began = time.perf_counter()
        outcome: Json | Exception | None = None
        self._cleaner.rules, call.report.request = self._context.rules, request
        try:
            self._check_outbound(request)
            if call.headers:
                self._check_outbound(dict(call.headers))
            masks = self._cleaner.rules.masks
            if masks is not None and needs_check(request, masks):
                outcome = await self._send_restored(request, call)
            else:
                outcome = await self._send(request, call, request)
            return outcome
        except Exception as error:
            outcome = error
            raise
        finally:
            if call.cancellation:
                self._vet_cancellation(call.cancellation)
            if self._context.gateway.observers:
                record(self._context, request, call, began, _name_of(outcome))

    async def notify(self, notification: Json) -> None:
        self._check_outbound(notification)
        await self._upstream.notify(notification)

    async def _send(self, request: Json, call: Call, outgoing: Json) -> Json:
        """Send `outgoing`, which is the agent's request with any values restored."""
        outgoing = self._cleaner.to_server(outgoing, call.attached)
        guarded = call.through(
            partial(self._notify, call.notify, request, call.report),
            partial(self._ask, call.ask, call.report),
        )
        try:
            response = await self._upstream.exchange(outgoing, guarded)
        except GatewayError as error:
            await self._clean_error(error)
            raise
        return await self._clean(response, request, call.report)

    async def _send_restored(self, request: Json, call: Call) -> Json:
        from mcp_gateway.proxy.permissions import load_permissions
        from mcp_gateway.proxy.write_back import WriteBack

        context, limits = self._context, self._context.settings.limits
        has_table = context.gateway.config.path is not None and not context.server.is_inline
        write_back = WriteBack(
            context.client,
            ServerPlace(context.server.name, context.rules.is_local),
            call,
            context.redactor,
            context.gateway.counts,
            limits,
            partial(list_all, self._upstream.exchange, "tools/list", call, limits),
            partial(load_permissions, context),
            context.server.place if has_table else None,
        )
        return await write_back.exchange(request, partial(self._send, request, call))

    def _check_outbound(self, message: Json) -> None:
        self._context.gateway.outbound.check(self._context.server, message)

    def _vet_cancellation(self, cancellation: Json) -> None:
        """The link sends it once this call has unwound."""
        try:
            self._check_outbound(cancellation)
        except GatewayError:
            cancellation.clear()

    async def _notify(
        self, notify: Notify, request: Json | None, report: Report, notification: Json
    ) -> None:
        try:
            clean = await self._clean(notification, request, report)
        except GatewayError as error:
            log.warning("[%s] a notification was dropped: %s", self._context.server.name, error)
        else:
            await notify(clean)

    async def _ask(self, ask: Ask, report: Report, question: Json) -> Json:
        answer = await ask(await self._clean(question, None, report))
        self._check_outbound(answer)
        return answer

    async def _clean_error(self, error: GatewayError) -> None:
        """An error of a layer below may quote the server."""
        clean = await self._clean({"error": {"message": str(error)}}, None, Report())
        error.args = (clean["error"]["message"],)

    async def _clean(self, message: Json, request: Json | None, report: Report) -> Json:
        if self._context.client.is_behind:
            await self._context.client.catch_up()
        seconds = self._context.settings.limits.check_seconds
        work = partial(effort.within, seconds, self._cleaner.to_agent, message, request, report)
        characters, values = measure(message)
        try:
            if characters + values * _VALUE_WEIGHT < self._large:
                clean = work()
            else:
                clean = await to_thread.run_sync(work)  # Other clients' calls go on meanwhile.
        except GatewayError:
            raise
        except Exception as error:
            # Only the type: the exception's text may quote what could not be checked.
            server, cause = self._context.server.name, type(error).__name__
            raise GatewayError(
                f"A message from server {server} could not be checked ({cause})."
            ) from None
        return clean


def _name_of(outcome: Json | Exception | None) -> str:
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
