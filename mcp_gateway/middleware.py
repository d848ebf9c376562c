"""The rules as middleware for a server built on the `mcp` SDK."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ValidationError

from mcp_gateway.core.errors import GatewayError, Refused
from mcp_gateway.core.messages import INTERNAL_ERROR, INVALID_PARAMS, Json, text_block
from mcp_gateway.library import redactor_for
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.rules.cleaning.rules import Rules
from mcp_gateway.rules.secrets import discovery
from mcp_gateway.rules.secrets.write_back import MaskMemory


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
    ) -> None:
        found = discovery.in_variables("env", os.environ)
        known = [each.value for each in found if each.left is None]
        redactor = redactor_for(secrets, patterns).fork(*known)
        masks = MaskMemory() if write_back_check else None
        self._cleaner = Cleaner(Rules(redactor, masks=masks, rewrite_uris=rewrite_uris))

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.request_id is None:
            return await call_next(ctx)
        request: Json = {"method": ctx.method, "params": ctx.params and dict(ctx.params)}
        try:
            result = await call_next(
                replace(ctx, params=self._cleaner.to_server(request)["params"])
            )
            if isinstance(result, BaseModel):
                result = result.model_dump(mode="json", by_alias=True, exclude_none=True)
            return dict(self._cleaner.to_agent({"result": result or {}}, request)["result"])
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
