"""Acts as an agent for the commands, and connects through the same layers as any other."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass
from typing import TypeVar, TypeVarTuple

import anyio

from mcp_gateway.config.resolved import Server
from mcp_gateway.core import messages
from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call, Caller, Notify, decline, ignore
from mcp_gateway.core.errors import GatewayError, LimitExceededError
from mcp_gateway.core.framing import Parsed
from mcp_gateway.core.messages import Json, field, map_strings, objects
from mcp_gateway.core.pagination import list_all
from mcp_gateway.engine.secrets.masks import untagged
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.front.dispatcher import Dispatcher
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.system import loop

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# Long enough for npx to download a server.
_MAX_SURVEY_SECONDS = 30
# Some servers list a tool only to an agent that can answer its questions.
_EVERY_CAPABILITY: Json = {"sampling": {}, "elicitation": {"form": {}, "url": {}}, "roots": {}}


class CallFailedError(GatewayError):
    """A request was answered with an error. Its text is redacted already."""


@dataclass(frozen=True)
class Survey:
    """What one server offers."""

    instructions: object
    tools: list[Json]


def initialize_request(capabilities: Json | None = None) -> Json:
    """Build the request with which the handshake opens."""
    params = {
        "protocolVersion": messages.HANDSHAKE_VERSIONS[-1],
        "capabilities": capabilities or {},
        "clientInfo": messages.GATEWAY_INFO,
    }
    return messages.new_request("initialize", params)


class CommandLineAgent:
    """An agent of the handshake era that declines every question."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._dispatcher = Dispatcher(context, self._receive)
        self.initialize_result: Json = {}

    async def initialize(self, capabilities: Json | None) -> None:
        """Do the handshake. Raises CallFailedError."""
        params = initialize_request(capabilities)["params"]
        self.initialize_result = await self.request("initialize", params)
        await self._send(messages.notification(messages.INITIALIZED))

    async def request(
        self, method: str, params: Json | None = None, on_notification: Notify = ignore
    ) -> Json:
        """Send a request, and return its result. Raises CallFailedError."""
        request = messages.new_request(method, params)
        call = self._dispatcher.new_call(request, on_notification)
        return field(await self._exchange_or_raise(request, call), "result")

    async def list_tools(self) -> list[Json]:
        """Fetch every page of the tool list. Raises CallFailedError."""
        if "tools" not in field(self.initialize_result, "capabilities"):
            return []
        call = self._dispatcher.new_call(messages.new_request("tools/list"), ignore)
        try:
            listing = await list_all(
                self._exchange_or_raise, "tools/list", call, self._context.settings.limits
            )
        except LimitExceededError as error:
            raise CallFailedError(str(error)) from None
        return objects(listing["tools"])

    async def _exchange_or_raise(self, request: Json, call: Call) -> Json:
        response = await self._dispatcher.answer(request, call)
        if "result" not in response:
            raise CallFailedError(field(response, "error").get("message", "The server failed."))
        return response

    async def _receive(self, message: Json) -> None:
        if "id" not in message:
            return
        if message["method"] == "ping":
            await self._send(messages.result_response(message, {}))
        else:
            await self._send(await decline(message))

    async def _send(self, message: Json) -> None:
        await self._dispatcher.accept(Parsed(message, 0))()


@asynccontextmanager
async def connect(
    gateway: Gateway,
    only: Server | None = None,
    capabilities: Json | None = None,
    client: Client | None = None,
) -> AsyncIterator[CommandLineAgent]:
    """Connect an agent to the gateway's servers, or to `only` one, and do the handshake."""
    async with open_background() as background:
        client = client or gateway.new_client(Caller())
        agent = CommandLineAgent(Context.create(gateway, client, background, only))
        await agent.initialize(capabilities)
        yield agent


async def survey(gateway: Gateway) -> dict[str, Survey | CallFailedError]:
    """Ask each server on its own, all at once, what it offers."""
    found: dict[str, Survey | CallFailedError] = {}
    # Converting would add a tool and take schemas away.
    gateway = copy(gateway)
    gateway.use(gateway.config.with_files(deliver="native"))

    async def ask(server: Server) -> None:
        timeout = min(server.timeout_seconds, _MAX_SURVEY_SECONDS)
        found[server.name] = CallFailedError(
            f"Server {server.name} gave no answer in {timeout:g} s."
        )
        with anyio.move_on_after(timeout):
            try:
                async with connect(gateway, server, _EVERY_CAPABILITY) as agent:
                    # A lock file is shared, and each user's tags differ.
                    offer = [agent.initialize_result.get("instructions"), await agent.list_tools()]
                    found[server.name] = Survey(*map_strings(offer, untagged))
            except CallFailedError as failure:
                found[server.name] = failure

    async with anyio.create_task_group() as tasks:
        for server in gateway.config.servers.values():
            tasks.start_soon(ask, server)
    return found


def run_until_stopped(main: Callable[[*Ts], Awaitable[T]], *arguments: *Ts) -> T:
    """Run `main`. A signal lets it clean up, and then raises KeyboardInterrupt."""

    async def run() -> T:
        async with open_background() as signals, open_background() as work:
            signals.spawn(loop.on_stop_signal, work.close)
            return await main(*arguments)
        raise KeyboardInterrupt

    return loop.run(run)
