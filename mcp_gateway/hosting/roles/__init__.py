"""Applies a caller's roles to what they see and call. Without roles, no more is imported."""

from mcp_gateway.core.call import Caller
from mcp_gateway.proxy.context import Context


def has_roles(context: Context) -> bool:
    """Tell whether roles apply. A local agent runs as the user who wrote them, so it has none."""
    return bool(context.settings.roles) and not context.client.caller.is_local


def may_use(context: Context, caller: Caller) -> bool:
    """Tell whether anything of the context's one server is open to the caller."""
    if not has_roles(context):
        return True
    from mcp_gateway.hosting.roles.grant import Grant

    return Grant(context.gateway.config, caller).access_to(context.server).is_open
