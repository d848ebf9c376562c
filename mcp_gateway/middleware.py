"""The rules as middleware for a server built on the `mcp` SDK."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ValidationError

from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import GatewayError, Refused
from mcp_gateway.core.messages import INTERNAL_ERROR, INVALID_PARAMS, Json, text_block
from mcp_gateway.layers import write_back
from mcp_gateway.library import redactor_for
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.rules.cleaning.rules import Rules
from mcp_gateway.rules.secrets import discovery
from mcp_gateway.rules.secrets.found.memory import FoundValues
from mcp_gateway.state.client import Client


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
        if found:
            redactor = redactor.finding(FoundValues(tags=False))
        self._client = Client(Caller(is_local=False))
        masks = self._client.masks if write_back_check else None
        self._cleaner = Cleaner(Rules(redactor, masks=masks, rewrite_uris=rewrite_uris))

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.request_id is None:
            return await call_next(ctx)
        request: Json = {"method": ctx.method, "params": ctx.params and dict(ctx.params)}
        try:
            outgoing, rules = request, self._cleaner.rules
            if rules.masks is not None and write_back.may_hold_mask(request):
                tools = partial(_list_tools, ctx, call_next)
                outgoing = await write_back.put_back(request, self._client, rules.server, tools)
            params = self._cleaner.to_server(outgoing)["params"]
            result = _as_json(await call_next(replace(ctx, params=params)))
            clean = self._cleaner.to_agent({"result": result}, request)
            await write_back.save_marks(self._client)
            return dict(clean["result"])
        except Refused as refusal:
            return {
                "content": [text_block(str(refusal))],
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
        raise MCPError(**self._cleaner.to_agent({"error": error})["error"])


async def _list_tools(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> Json:
    params = {key: value for key, value in (ctx.params or {}).items() if key == "_meta"}
    return _as_json(await call_next(replace(ctx, method="tools/list", params=params)))


def _as_json(result: HandlerResult) -> Json:
    if isinstance(result, BaseModel):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return result or {}
