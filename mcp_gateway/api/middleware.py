"""The rules as middleware for a server built on the `mcp` SDK."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cachetools import LRUCache
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.request_state import authenticated_principal
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ValidationError

from mcp_gateway.api.library import redactor_for
from mcp_gateway.core import messages
from mcp_gateway.core.call import Call, Caller
from mcp_gateway.core.eras import Era
from mcp_gateway.core.errors import GatewayError, RefusedError
from mcp_gateway.core.limits import Limits
from mcp_gateway.core.messages import INTERNAL_ERROR, INVALID_PARAMS, Json, text_block
from mcp_gateway.engine.cleaning.cleaner import Cleaner
from mcp_gateway.engine.cleaning.rules import Rules
from mcp_gateway.engine.files.handles import Handles
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.engine.write_back.decision import Permissions
from mcp_gateway.engine.write_back.places import ServerPlace
from mcp_gateway.engine.write_back.screening import needs_check
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.store import MemoryStore
from mcp_gateway.proxy.write_back import WriteBack

Context = ServerRequestContext[Any, Any]

_MAX_CALLERS = 1024


@dataclass(frozen=True)
class _Memory:
    """What is remembered of one caller."""

    client: Client
    cleaner: Cleaner
    # Kept so that no other session can come to have its id.
    handshake: object


class GatewayMiddleware:
    """Cleans every result and error: `MCPServer("name", middleware=[GatewayMiddleware()])`.

    It masks `secrets` and the credentials in the server's environment.
    """

    def __init__(
        self,
        *,
        secrets: Iterable[str] = (),
        patterns: bool = True,
        rewrite_uris: bool = True,
        write_back_check: bool = True,
        found: bool = False,
    ) -> None:
        findings = discovery.in_variables("env", os.environ)
        known = [each.value for each in findings if each.left is None]
        redactor = redactor_for(secrets, patterns).fork(*known)
        self._rules = Rules(redactor, handles=Handles(), rewrite_uris=rewrite_uris)
        self._finds = found
        self._restores = write_back_check
        self._memories: LRUCache[object, _Memory] = LRUCache(_MAX_CALLERS)
        self._counts = MemoryStore()

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.request_id is None:
            return await call_next(ctx)
        params = ctx.params and dict(ctx.params)
        request: Json = {"id": ctx.request_id, "method": ctx.method, "params": params}
        memory = self._memory_of(ctx)
        cleaner = memory.cleaner

        async def send(outgoing: Json) -> Json:
            result = await call_next(replace(ctx, params=cleaner.to_server(outgoing)["params"]))
            return cleaner.to_agent({"result": _as_json(result)}, request)

        try:
            if self._restores and needs_check(request, memory.client.masks):
                write_back = self._write_back(ctx, call_next, memory, request)
                return dict((await write_back.exchange(request, send))["result"])
            return dict((await send(request))["result"])
        except RefusedError as refusal:
            return {
                "content": [text_block(cleaner.rules.for_results.text(str(refusal)))],
                "isError": True,
                "resultType": "complete",
            }
        except MCPError as failure:
            error = failure.error.model_dump(mode="json", exclude_none=True)
        except GatewayError as failure:
            error = {"code": failure.code, "message": str(failure)}
        except ValidationError:
            error = {"code": INVALID_PARAMS, "message": "Invalid request parameters"}
        except Exception as failure:  # The SDK would send its text as it is.
            error = {"code": INTERNAL_ERROR, "message": f"{type(failure).__name__}: {failure}"}
        raise MCPError(**cleaner.to_agent({"error": error})["error"])

    def _memory_of(self, ctx: Context) -> _Memory:
        caller = _caller_of(ctx)
        if caller not in self._memories:
            client, redactor = Client(Caller(is_local=False)), self._rules.redactor.fork()
            rules = replace(
                self._rules,
                redactor=redactor.finding(client.found) if self._finds else redactor,
                masks=client.masks if self._restores else None,
                tags=client.tags if self._restores else None,
            )
            self._memories[caller] = _Memory(client, Cleaner(rules), ctx.session.client_params)
        return self._memories[caller]

    def _write_back(
        self, ctx: Context, call_next: CallNext, memory: _Memory, request: Json
    ) -> WriteBack:
        era = Era.STATELESS if messages.is_stateless(request) else Era.HANDSHAKE
        call = Call(memory.client.caller, era=era, ask=partial(_ask, ctx))
        if era is Era.STATELESS or ctx.session.can_send_request:
            call.capabilities = _as_json(ctx.session.client_capabilities)
        # The server's own secrets are not a remote caller's to give away.
        is_reserved = self._rules.redactor.holds_known_value
        permissions = Permissions() if ctx.request is None else Permissions(is_reserved=is_reserved)
        rules = memory.cleaner.rules
        return WriteBack(
            memory.client,
            ServerPlace(rules.server),
            call,
            rules.redactor,
            self._counts,
            Limits(),
            partial(_list_tools, ctx, call_next),
            lambda: permissions,
        )


def _caller_of(ctx: Context) -> object:
    """Tell callers apart by their sign-in, or else by their token, or else by their session."""
    if (principal := authenticated_principal(ctx)) is not None:
        return principal
    headers = getattr(ctx.request, "headers", {})
    if token := headers.get("authorization"):
        return hashlib.sha256(token.encode()).digest()
    has_session = ctx.protocol_version in messages.HANDSHAKE_VERSIONS
    return id(ctx.session.client_params) if has_session and ctx.session.client_params else None


async def _ask(ctx: Context, question: Json) -> Json:
    message, form = question["params"]["message"], question["params"]["requestedSchema"]
    try:
        return {"result": _as_json(await ctx.session.elicit_form(message, form, ctx.request_id))}
    except (MCPError, ValidationError):
        return {}


async def _list_tools(ctx: Context, call_next: CallNext) -> Json:
    params = {key: value for key, value in (ctx.params or {}).items() if key == "_meta"}
    return _as_json(await call_next(replace(ctx, method="tools/list", params=params)))


def _as_json(result: HandlerResult) -> Json:
    if isinstance(result, BaseModel):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return result or {}
