"""A team's whole installation: a real issuer, a store, and nginx before two replicas."""

import re
from functools import partial

import anyio
import pytest
from mcp import MCPError, types

from tests.support.agents import PATIENCE
from tests.support.http_agents import fetch
from tests.support.issuer import free_port
from tests.support.nginx import start_nginx
from tests.support.oidc import SCOPES, Person, browse, confidential_client, start_issuer
from tests.support.personal import CLIENT, Personal, link_in, new_browser
from tests.support.setups import scripted
from tests.support.valkey import RealStore

pytestmark = pytest.mark.external


class Installation:
    def __init__(self, lab):
        self.lab, self.store, self.crm = lab, RealStore(lab), Personal(lab.cleanup)
        port, self.ports = free_port(), [free_port(), free_port()]
        self.nginx = start_nginx(lab, port, self.ports)
        self.url = f"{self.nginx.url}/mcp"
        client = confidential_client(*CLIENT.values(), f"{self.nginx.url}/logins/callback")
        issuer = start_issuer(lab, {"ana": {}, "ben": {}}, [client])
        self.settings = {
            "auth": {"issuer": issuer.url, "audience": self.url, "scopes": SCOPES, **CLIENT},
            "serve": {"public_url": self.nginx.url, "path_prefix": "/tools", **self.store.settings},
            "files": {"deliver": "text"},
        }
        self.replicas = [self.start_replica(0), self.start_replica(1)]

    def start_replica(self, number):
        servers = {"crm": self.crm.table, "local": scripted("--name", str(number))}
        replica = self.lab.serve("--port", self.ports[number], **self.settings, servers=servers)
        replica.logged("the store is up")
        return replica

    def open_link(self, link, person):
        """What the person's browser shows in the end."""
        browser = new_browser(self.lab, person, follow_redirects=False)
        page = browse(browser, link, person)
        return browse(browser, link_in(page), person) if page.is_success else page

    def readiness(self):
        return [fetch("GET", f"{each.url}/readyz").status for each in self.replicas]


async def text_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return "\n".join(block.text for block in result.content)


async def log_in_with_a_handshake(team, ana):
    changed = anyio.Event()

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    options = {"elicitation_callback": never, "message_handler": on_message}
    async with ana.client(team.url, mode="legacy", **options) as client:
        assert "crm__log_in_to_crm" in {tool.name for tool in (await client.list_tools()).tools}
        with pytest.raises(MCPError) as needed:
            await client.call_tool("crm__log_in_to_crm")
        link = needed.value.error.data["elicitations"][0]["url"]
        assert "made for someone else" in team.open_link(link, "ben").text
        assert "You are logged in" in team.open_link(link, "ana").text
        with anyio.fail_after(PATIENCE):
            await changed.wait()
        assert (await text_of(client, "crm__whoami")).startswith("ana@crm")


async def never(_context, _params):
    raise AssertionError("in this era the link comes as an error")


async def log_in_without_one(team, ben):
    async def on_link(_context, params):
        browsing.start_soon(anyio.to_thread.run_sync, team.open_link, params.url, "ben")
        return types.ElicitResult(action="accept")

    options = {"mode": "2026-07-28", "elicitation_callback": on_link}
    async with anyio.create_task_group() as browsing, ben.client(team.url, **options) as client:
        assert (await text_of(client, "crm__whoami")).startswith("ben@crm")


async def export(team, person):
    async with person.client(team.url, mode="legacy") as client:
        return re.search(r"\[FILE:(\w+)]", await text_of(client, "crm__export"))[1]


async def each_has_only_their_own(team, files, mode):
    for person, own in files.items():
        (others,) = set(files.values()) - {own}
        async with person.client(team.url, mode=mode) as client:
            assert (await text_of(client, "crm__whoami")).startswith(f"{person.name}@crm")
            read = partial(text_of, client, "gateway_read_file", part=2)
            assert f"a deal of {person.name}@crm" in await read(file=own)
            assert "does not hold that file" in await read(file=others)


def sessions_are_their_owners_on_either_replica(team, ana, ben):
    """Returns a session on each replica."""
    sessions = {}
    for transport in ["http", "sse"] * 20:
        agent = team.lab.connect(team.nginx, transport, token=ana.tokens.access_token)
        sessions[transport, agent.report(tool="local__act")["name"]] = agent
        if len(sessions) == 4:
            break
    for number in "01":
        agent = sessions["http", number]
        bens = agent.headers | {"authorization": f"Bearer {ben.tokens.access_token}"}
        assert fetch("POST", team.url, agent.message("ping"), bens).status == 404
    return sessions["http", "0"], sessions["http", "1"]


async def test_two_people_keep_their_own_logins_and_files_when_a_replica_and_the_store_die(lab):
    team, ana, ben = Installation(lab), Person("ana"), Person("ben")
    await log_in_with_a_handshake(team, ana)
    await log_in_without_one(team, ben)
    files = {person: await export(team, person) for person in (ana, ben)}
    await each_has_only_their_own(team, files, "2026-07-28")
    lost, kept = sessions_are_their_owners_on_either_replica(team, ana, ben)
    assert not any(token.encode() in team.store.dump() for token in team.crm.issued)
    assert b"a deal" not in team.store.dump()

    team.replicas[0].popen.kill()
    team.replicas[0].wait()
    assert fetch("POST", team.url, lost.message("ping"), lost.headers).status == 404
    await each_has_only_their_own(team, files, "legacy")
    team.replicas[0] = team.start_replica(0)

    team.store.kill()
    for replica in team.replicas:
        replica.logged("store is down")
    assert team.readiness() == [503, 503]
    assert (
        "store is down" in kept.request("tools/call", {"name": "crm__whoami"})["error"]["message"]
    )
    assert kept.report(tool="local__act")["name"] == "1"

    team.store.start()
    for replica in team.replicas:
        replica.logged("the store is up")
    assert team.readiness() == [200, 200]
    assert kept.call("crm__whoami")["content"][0]["text"] == "ana@crm"

    # The replica that is left has never seen these files or logins.
    team.replicas[1].close()
    team.crm.expire("ana@crm")
    for mode in ("legacy", "2026-07-28"):
        await each_has_only_their_own(team, files, mode)
    assert (ana.logins, ben.logins, team.crm.refreshes) == (1, 1, {"ana@crm": 1})
    assert not any("internal error" in replica.log for replica in team.replicas)
