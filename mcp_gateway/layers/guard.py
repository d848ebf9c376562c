"""The layer that applies the file and secret rules. Nothing to or from a server goes round it."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from anyio import to_thread

from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.exchange import Channel, Connect
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json, field
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.rules.cleaning.rules import Report, Rules
from mcp_gateway.state.audit import CallRecord, Observer

_RECORDED = ("tools/call", "resources/read", "prompts/get", "tasks/result")
_MAX_TOOL_NAME = 200
# In characters: above it, cleaning takes long enough to be worth a thread.
_LARGE = 1 << 20
_VALUE_WEIGHT = 256


class Guard:
    def __init__(
        self,
        side: Channel,
        connect: Connect,
        rules: Rules,
        check_outbound: Callable[[Json], None],
        client: str,
        observers: Sequence[Observer],
    ) -> None:
        self._rules = rules
        self._cleaner = Cleaner(rules)
        self._check_outbound = check_outbound
        self._client = client
        self._observers = observers
        self._upstream = connect(self._guarded(side, None, Report()))

    async def exchange(self, request: Json, channel: Channel) -> Json:
        report, began, outcome = Report(), time.perf_counter(), "cancelled"
        try:
            self._check_outbound(request)
            if channel.headers:
                self._check_outbound(dict(channel.headers))
            outgoing = self._cleaner.to_server(request)
            response = await self._upstream.exchange(
                outgoing, self._guarded(channel, request, report)
            )
            clean = await self._clean(response, request, report)
            outcome = _outcome(clean)
            return clean
        except Exception as error:
            outcome = error.outcome if isinstance(error, GatewayError) else GatewayError.outcome
            raise
        finally:
            self._vet_cancellation(channel.cancellation)
            if self._observers and request["method"] in _RECORDED:
                self._record(request, time.perf_counter() - began, outcome, report)

    async def notify(self, notification: Json) -> None:
        self._check_outbound(notification)
        await self._upstream.notify(notification)

    def _vet_cancellation(self, cancellation: Json) -> None:
        """The link sends it once this call has unwound."""
        try:
            if cancellation:
                self._check_outbound(cancellation)
        except GatewayError:
            cancellation.clear()

    def _guarded(self, channel: Channel, request: Json | None, report: Report) -> Channel:
        notify = partial(self._notify, channel, request, report)
        return channel.through(notify, partial(self._ask, channel, report))

    async def _notify(
        self, channel: Channel, request: Json | None, report: Report, notification: Json
    ) -> None:
        try:
            clean = await self._clean(notification, request, report)
        except GatewayError as error:
            log.warning("[%s] a notification was dropped: %s", self._rules.server, error)
        else:
            await channel.notify(clean)

    async def _ask(self, channel: Channel, report: Report, question: Json) -> Json:
        answer = await channel.ask(await self._clean(question, None, report))
        self._check_outbound(answer)
        return answer

    async def _clean(self, message: Json, request: Json | None, report: Report) -> Json:
        try:
            if _is_large(message):  # Other clients' calls go on meanwhile.
                return await to_thread.run_sync(self._cleaner.to_agent, message, request, report)
            return self._cleaner.to_agent(message, request, report)
        except GatewayError:
            raise
        except Exception as error:
            # Only the type: the exception's text may quote what could not be checked.
            cause = type(error).__name__
            raise GatewayError(
                f"A message from server {self._rules.server} could not be checked ({cause})."
            ) from None

    def _record(self, request: Json, seconds: float, outcome: str, report: Report) -> None:
        name = field(request, "params").get("name")
        tool = self._rules.redactor.text(name)[:_MAX_TOOL_NAME] if isinstance(name, str) else None
        server, method = self._rules.server, request["method"]
        record = CallRecord(self._client, server, method, tool, seconds, outcome, report)
        for observe in self._observers:
            observe(record)


def _is_large(message: Json) -> bool:
    room, pending = _LARGE, [*message.values()]
    while pending and room > 0:
        value = pending.pop()
        if isinstance(value, str):
            room -= len(value)
        elif isinstance(value, dict | list):
            room -= len(value) * _VALUE_WEIGHT
            pending += () if room <= 0 else value.values() if isinstance(value, dict) else value
    return room <= 0


def _outcome(response: Json) -> str:
    result = field(response, "result")
    if "error" in response or result.get("isError"):
        return "server_error" if "error" in response else "tool_error"
    return "input_required" if result.get("resultType") == "input_required" else "ok"
