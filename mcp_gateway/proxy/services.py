"""Serves the engine's requests during one call, from the connection that the call is on."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

import anyio
from msgspec.structs import replace

from mcp_gateway.config.resolved import Config
from mcp_gateway.core.call import Call
from mcp_gateway.core.exchange import Exchange
from mcp_gateway.core.messages import Json
from mcp_gateway.core.pagination import list_all
from mcp_gateway.core.processed import Processed
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.services import Services
from mcp_gateway.engine.write_back.decision import Permissions
from mcp_gateway.engine.write_back.places import Record
from mcp_gateway.engine.write_back.readings import Sighting
from mcp_gateway.engine.write_back.sites import Site
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.threads import run_in_loop

T = TypeVar("T")

_IN_SECRET_FILE = re.compile(r"redact\.secret_files\[(\d+)\]\.?(.*)")


class CallServices(Services):
    """Its methods are for the engine's thread. `exchange` leads to the layers below the caller."""

    def __init__(
        self,
        context: Context,
        call: Call,
        exchange: Exchange,
        send_progress: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        self._context = context
        self._call = call
        self._exchange = exchange
        self._send_progress = send_progress

    def check_cancelled(self) -> None:
        anyio.from_thread.check_cancelled()

    def report_progress(self, message: str) -> None:
        if self._send_progress is not None:
            run_in_loop(self._send_progress, message)

    def run_jobs(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return run_in_loop(self._run_jobs, jobs)

    def check_file_access(self, server: str) -> None:
        self._context.gateway.check_file_access(self._call.caller, server)

    def list_tools(self) -> Json:
        limits = self._context.settings.limits
        return run_in_loop(list_all, self._exchange, "tools/list", self._call, limits)

    def read_resource(self, uri: str) -> Processed:
        call = replace(self._call, processed=[])
        request = call.new_request("resources/read", {"uri": uri})
        return call.describe(run_in_loop(self._exchange, request, call), request)

    def load_permissions(self) -> Permissions:
        """Read the settings anew, so that a change needs no restart. Invalid ones allow nothing."""
        context, gateway = self._context, self._context.gateway
        config = gateway.latest_config()
        server = config.servers.get(context.server.name) if config else None
        may_receive = () if server is None or context.server.is_inline else server.may_receive
        configured: dict[str, list[Sighting]] = {}
        for each in _in_secret_files(config, context.client.tags) if config else ():
            configured.setdefault(each.site.text, []).append(each)
        has_accounts = context.settings.clients or context.settings.auth
        if context.client.caller.is_local or not has_accounts:
            return Permissions(may_receive, configured)
        return Permissions(may_receive, configured, gateway.redactor.holds_known_value)

    async def _run_jobs(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run the jobs side by side, each when it is its turn for one of the gateway's workers."""
        workers, client = self._context.gateway.workers, self._context.client
        results: dict[int, T] = {}

        async def run(index: int) -> None:
            results[index] = await workers.run(jobs[index], client=client, result=self)

        if len(jobs) == 1:  # Its error is for the model, and must not be wrapped in a group.
            await run(0)
        else:
            async with anyio.create_task_group() as tasks:
                for index in range(len(jobs)):
                    tasks.start_soon(run, index)
        return [results[index] for index in range(len(jobs))]


def _in_secret_files(config: Config, tags: Tags) -> Iterator[Sighting]:
    """List the values that every gateway with these settings holds, whichever showed them."""
    for finding in config.findings:
        place = _IN_SECRET_FILE.fullmatch(finding.place)
        if place and finding.left is None:
            mask = tags.mask(finding.value.encode(errors="surrogatepass"))
            site = Site(mask, "tagged", name=place[2], is_whole=True)
            source = config.settings.redact.secret_files[int(place[1])]
            yield Sighting(site, finding.value, "", source, None, Record({}))
