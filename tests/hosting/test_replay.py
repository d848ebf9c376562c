from types import SimpleNamespace

import anyio

from mcp_gateway.config import load
from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call, Caller, Channel, ignore
from mcp_gateway.core.messages import new_request, result_response
from mcp_gateway.hosting.reloading import SettingsFollower
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.gateway import Gateway
from tests.support.setups import scripted

FIRST, RENEWED = (Caller.signed_in("https://issuer.test", "ana", {"exp": n}) for n in (1, 2))


def test_the_set_up_that_is_replayed_after_a_reload_goes_with_the_latest_token(lab):
    def settings(name):
        return load.from_file(lab.config(servers={"s": scripted("--name", name)}))

    async def replayed_callers():
        callers, is_replayed = [], anyio.Event()

        async def old_server(request, call):
            return result_response(request, {})

        async def new_server(request, call):
            if request["method"] == "resources/subscribe":
                callers.append(call.caller)
                if len(callers) == 1:  # The agent renews its token in the middle of the replay.
                    await follower.exchange(new_request("ping"), Call(RENEWED))
                else:
                    is_replayed.set()
            return result_response(request, {})

        servers = [SimpleNamespace(exchange=x, notify=ignore) for x in (old_server, new_server)]
        gateway = Gateway(settings("old"))
        async with open_background() as background:
            context = Context.create(gateway, gateway.new_client(FIRST), background)
            follower = SettingsFollower(context, Channel(), lambda *_: servers.pop(0))
            await follower.exchange(new_request("initialize"), Call(FIRST))
            for uri in ("a://one", "a://two"):
                subscribe = new_request("resources/subscribe", {"uri": uri})
                await follower.exchange(subscribe, Call(FIRST))
            gateway.reload(settings("new"))
            context.servers = list(gateway.config.servers.values())
            for follow in context.on_reload:
                follow()
            with anyio.fail_after(30):
                await is_replayed.wait()
        return callers

    assert anyio.run(replayed_callers) == [FIRST, RENEWED]
