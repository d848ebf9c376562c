"""Any file from any MCP server reaches the model, readable and properly named. Credentials do not.

The public API is the names in `__all__` and `mcp_gateway.providers`. The rest is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from mcp_gateway.core.version import __version__

if TYPE_CHECKING:
    from mcp_gateway.api.library import clean_result
    from mcp_gateway.api.middleware import GatewayMiddleware
    from mcp_gateway.core.errors import GatewayError
else:
    # Imported on first use: the middleware needs the SDK, which is slow to load.
    _HOMES = {
        "GatewayError": "core.errors",
        "clean_result": "api.library",
        "GatewayMiddleware": "api.middleware",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = ["GatewayError", "GatewayMiddleware", "__version__", "clean_result"]
