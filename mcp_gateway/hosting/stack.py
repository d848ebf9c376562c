"""Puts the layers of `serve` into the stack. An optional one is imported when it is used."""

from functools import partial

from mcp_gateway.core.call import Channel
from mcp_gateway.core.exchange import Upstream
from mcp_gateway.hosting.children.children import HostedChildren
from mcp_gateway.hosting.gateway import HostedGateway
from mcp_gateway.hosting.reloading.follower import SettingsFollower
from mcp_gateway.hosting.roles import has_roles
from mcp_gateway.proxy.context import Connect, Context, Layer
from mcp_gateway.proxy.stack import build_stack, only_if


def build_hosted_stack(gateway: HostedGateway, children: HostedChildren) -> list[Layer]:
    """List the layers of a connection to `serve`."""
    optional: dict[str, Layer] = {}
    if gateway.config.settings.serve.traces:
        from mcp_gateway.hosting.spans import AgentsSpans, ServersSpans

        optional.update(agent_spans=AgentsSpans, server_spans=ServersSpans)
    if gateway.shared is not None:
        from mcp_gateway.hosting.replicas.layer import Sharing

        optional.update(replicas=Sharing)
    return build_stack(
        hub=SettingsFollower,
        personal_login=only_if(_needs_own_login, partial(_personal_login, gateway)),
        roles=only_if(has_roles, _roles),
        supervisor=children.supervise,
        **optional,
    )


def _roles(context: Context, side: Channel, connect: Connect) -> Upstream:
    from mcp_gateway.hosting.roles.layer import RoleCheck

    return RoleCheck(context, side, connect)


def _needs_own_login(context: Context) -> bool:
    return context.server.login != "operator" and not context.client.caller.is_local


def _personal_login(
    gateway: HostedGateway, context: Context, side: Channel, connect: Connect
) -> Upstream:
    from mcp_gateway.hosting.logins.layer import PersonalLogin

    return PersonalLogin(gateway.logins, context, side, connect)
