"""What is done for a call that is not plain. The first such call loads it, and the converters."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import anyio

from mcp_gateway.core import messages
from mcp_gateway.core.call import Call
from mcp_gateway.core.errors import GatewayError, InvalidParamsError, RefusedError
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.core.messages import Json, field, replaced
from mcp_gateway.engine.file_store import OWN_SERVER, id_in
from mcp_gateway.engine.profiles import ANY_AGENT, AgentProfile
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.delivery import payloads, reading, sending
from mcp_gateway.proxy.delivery.presenter import contents_of
from mcp_gateway.proxy.delivery.progress import Progress
from mcp_gateway.proxy.delivery.recipient import Recipient
from mcp_gateway.proxy.delivery.shelf import Shelf
from mcp_gateway.proxy.delivery.tools import Tools
from mcp_gateway.proxy.records import record


class FileWork:
    """Reshapes results, answers for the gateway's own files, and puts files into arguments."""

    def __init__(self, upstream: Upstream, context: Context, tools: Tools) -> None:
        self._upstream = upstream
        self._context = context
        self._tools = tools

    def recipient(
        self, agent: AgentProfile, call: Call, progress: Progress | None = None
    ) -> Recipient:
        return Recipient(self._context, agent, call, self._tools.added_name, progress)

    async def reshaped(
        self,
        message: Json,
        path: tuple[str, ...],
        recipient: Recipient,
        *,
        is_for_an_app: bool = False,
    ) -> Json:
        """The message, with the payload at `path` as the agent can take it."""
        new = await payloads.reshaped(field(message, *path), recipient, is_for_an_app=is_for_an_app)
        return replaced(message, path, new)

    async def original(
        self, request: Json, uri: str, call: Call, agent: AgentProfile | None
    ) -> Json:
        with self._recorded(request, call):
            stored = await Shelf(self.recipient(agent or ANY_AGENT, call)).find(id_in(uri))
            if stored.document.withheld:
                raise InvalidParamsError(stored.document.withheld)
            contents = await anyio.to_thread.run_sync(contents_of, stored)
        return messages.own_answer(request, {"contents": [{**contents, "uri": uri}]})

    async def read(self, request: Json, recipient: Recipient) -> Json:
        arguments = field(request, "params", "arguments")
        try:
            with self._recorded(request, recipient.call.aside(), if_invalid="tool_error"):
                result = await reading.answer(arguments, self._upstream.exchange, recipient)
        except InvalidParamsError as error:
            # As a result it reaches the model, which can then mend its call.
            text = self._context.redactor.text(str(error))
            result = {"content": [messages.text_block(text)], "isError": True}
        return messages.result_response(request, result)

    async def with_files(self, request: Json, recipient: Recipient) -> Json:
        began = time.perf_counter()
        definition = partial(self._tools.definition, request["params"].get("name"), recipient.call)
        try:
            return await sending.with_files(request, recipient, definition)
        except RefusedError as error:
            record(self._context, request, recipient.call, began, error.outcome, OWN_SERVER)
            raise

    @contextmanager
    def _recorded(self, request: Json, call: Call, if_invalid: str = "refused") -> Iterator[None]:
        began, outcome = time.perf_counter(), "cancelled"
        try:
            yield
            outcome = "ok"
        except InvalidParamsError:
            outcome = if_invalid
            raise
        except Exception as error:
            outcome = error.outcome if isinstance(error, GatewayError) else GatewayError.outcome
            raise
        finally:
            record(self._context, request, call, began, outcome, OWN_SERVER)
