"""Signing in at a real issuer, with the official client."""

import time

import anyio
import jwt
import pytest
from mcp import MCPError

from tests.support.agents import PATIENCE
from tests.support.http_agents import fetch
from tests.support.issuer import free_port
from tests.support.oidc import SCOPES, Person, start_issuer
from tests.support.setups import scripted

pytestmark = pytest.mark.external

PEOPLE = {"ana": {"groups": ["support"]}, "ben": {"groups": ["sales"]}, "cy": {"groups": []}}
ROLES = {
    "support": {"claims": {"groups": "support"}, "allow": ["crm/*", "docs/*"]},
    "sales": {"claims": {"groups": "sales"}, "allow": ["docs/act"]},
}


def start_gateway(lab, issuer):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    lab.serve(
        "--port",
        port,
        auth={"issuer": issuer.url, "audience": f"{url}/mcp", "scopes": SCOPES},
        serve={"public_url": url},
        roles=ROLES,
        servers={name: scripted("--name", name) for name in ("crm", "docs")},
    )
    return f"{url}/mcp"


@pytest.fixture(scope="module")
def issuer(shared_lab):
    return start_issuer(shared_lab, PEOPLE)


@pytest.fixture(scope="module")
def url(shared_lab, issuer):
    return start_gateway(shared_lab, issuer)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_two_people_sign_in_from_the_url_alone_and_get_what_their_roles_allow(url, mode):
    async with (
        Person("ana").client(url, mode=mode) as ana,
        Person("ben").client(url, mode=mode) as ben,
    ):
        assert {"crm__act", "docs__act"} <= {tool.name for tool in (await ana.list_tools()).tools}
        assert [tool.name for tool in (await ben.list_tools()).tools] == ["docs__act"]
        assert (await ana.call_tool("crm__act")).structured_content["name"] == "crm"
        assert (await ben.call_tool("docs__act")).structured_content["name"] == "docs"
        with pytest.raises(MCPError, match="roles do not allow"):
            await ben.call_tool("crm__act")


async def test_a_person_with_no_role_is_told_so_and_is_not_sent_to_sign_in_again(url):
    person = Person("cy")
    with pytest.RaisesGroup(
        pytest.RaisesExc(MCPError, match="none of this gateway's roles"), flatten_subgroups=True
    ):
        async with person.client(url):
            pass
    assert person.logins == 1


async def test_a_token_for_another_gateway_of_the_same_issuer_is_refused(lab, issuer, url):
    ana = Person("ana")
    async with ana.client(start_gateway(lab, issuer)):
        pass
    response = fetch("POST", url, {}, {"authorization": f"Bearer {ana.tokens.access_token}"})
    assert response.status == 401 and b"another audience" in response.data


async def test_a_session_outlasts_its_token(lab):
    url, ana = start_gateway(lab, start_issuer(lab, PEOPLE, seconds=2)), Person("ana")
    async with ana.client(url, mode="legacy") as client:
        child = (await client.call_tool("crm__act")).structured_content["pid"]
        first = jwt.decode(ana.tokens.access_token, options={"verify_signature": False})
        with anyio.fail_after(PATIENCE):
            while time.time() < first["exp"] + 11:  # Past the allowance for clocks that differ.
                assert (await client.call_tool("crm__act")).structured_content["pid"] == child
                await anyio.sleep(1)
        assert (await client.call_tool("crm__act")).structured_content["pid"] == child
    assert ana.logins == 1
