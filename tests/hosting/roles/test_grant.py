import pytest

from mcp_gateway.config.resolved import Config
from mcp_gateway.config.schema import RoleSettings, Settings
from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import LimitExceededError
from mcp_gateway.hosting.roles import layer
from mcp_gateway.hosting.roles.grant import Grant
from mcp_gateway.proxy.store import MemoryStore

EVERYONE = {"sub": "ana"}


def grant(claims, *roles, caller=None):
    tables = {f"r{at}": RoleSettings(**role) for at, role in enumerate(roles)}
    config = Config(settings=Settings(roles=tables), servers={}, findings=(), secrets=())
    return Grant(config, caller or Caller.signed_in("https://i.test", "ana", EVERYONE | claims))


@pytest.mark.parametrize(
    ("wanted", "claims", "is_held"),
    [
        ({"groups": "a"}, {"groups": ["b", "a"]}, True),
        ({"groups": "a"}, {"groups": "a"}, True),
        ({"groups": "a"}, {"groups": ["A", "ab", ["a"], {"a": 1}, None]}, False),
        ({"groups": "a"}, {"groups": "a b"}, False),
        ({"groups": "None"}, {}, False),
        ({"groups": ("a", "b")}, {"groups": ["b"]}, True),
        ({"groups": "a", "site": "x"}, {"groups": ["a"], "site": "y"}, False),
        ({"scp": "write"}, {"scp": "read write"}, True),
        ({"realm_access.roles": "a"}, {"realm_access": {"roles": ["a"]}}, True),
        ({"a.b": "x"}, {"a.b": "y", "a": {"b": "x"}}, False),
        ({"https://corp.test/roles": "a"}, {"https://corp.test/roles": ["a"]}, True),
        ({"email_verified": True}, {"email_verified": "true"}, True),
        ({"email_verified": True}, {"email_verified": 1}, False),
        ({"level": "3"}, {"level": 3}, True),
    ],
)
def test_a_role_is_held_when_every_claim_matches(wanted, claims, is_held):
    held = grant(claims, {"claims": wanted, "allow": ("*/*",)})
    assert held.access_by_name("s").is_open == is_held == (held.refusal is None)


def test_a_person_is_not_the_client_of_the_same_name():
    role = {"clients": ("ana",), "allow": ("*/*",)}
    assert grant({}, role, caller=Caller("ana", is_local=False)).refusal is None
    assert "none of this gateway's roles" in grant({}, role).refusal


def test_roles_add_up_and_a_denial_wins():
    held = grant(
        {},
        {"claims": EVERYONE, "allow": ("crm/*", "docs/read_*")},
        {"claims": EVERYONE, "allow": ("d*/find", "hr/*"), "deny": ("*/delete*", "hr/*")},
    )
    crm, docs, hr = map(held.access_by_name, ("crm", "docs", "hr"))
    tools = ("read_all", "READ_all", "find", "delete", " Delete_all", "a/b", None)
    assert [*filter(crm.admits, tools)] == ["read_all", "READ_all", "find", "a/b"]
    assert [*filter(docs.admits, tools)] == ["read_all", "find"]
    shapes = [
        (each.is_open, each.is_whole) for each in (crm, docs, hr, held.access_by_name("crm2"))
    ]
    assert shapes == [(True, True), (True, False), (False, False), (False, False)]


@pytest.mark.parametrize(
    ("claims", "is_refused"),
    [
        ({}, True),
        ({"_claim_names": {"groups": "src1"}}, True),
        ({"groups": ["a"], "_claim_names": {"groups": "src1"}}, True),
        ({"groups": []}, False),
        ({"site": "y"}, False),
    ],
)
def test_a_token_that_leaves_out_what_a_denial_depends_on_is_refused(claims, is_refused):
    held = grant(
        {"site": "x"} | claims,
        {"claims": EVERYONE, "allow": ("*/*",)},
        {"claims": {"groups": "guests", "site": "x"}, "deny": ("hr/*",)},
    )
    assert ("leaves out the claim groups" in (held.refusal or "")) == is_refused
    assert held.access_by_name("hr").is_open != is_refused


@pytest.mark.parametrize(("limits", "limit"), [([None], None), ([None, 5], 5), ([50, 5], 50)])
def test_the_highest_limit_that_is_set_holds(limits, limit):
    roles = [{"claims": EVERYONE, "calls_per_minute": each} for each in limits]
    assert grant({}, *roles).calls_per_minute == limit


async def test_a_call_is_let_through_at_the_time_that_its_refusal_named(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(layer.time, "time", lambda: now[0])
    store = MemoryStore(clock=lambda: now[0])
    await layer.count_call(store, "ana", 1)
    now[0] += 17.5
    with pytest.raises(LimitExceededError, match="try again in 43 s") as refusal:
        await layer.count_call(store, "ana", 1)
    await layer.count_call(store, "ben", 1)
    now[0] += refusal.value.data["retryAfterSeconds"]
    await layer.count_call(store, "ana", 1)
