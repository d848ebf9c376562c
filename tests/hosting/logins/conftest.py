import itertools
import re

import pytest

from tests.support.issuer import fake_issuer, free_port
from tests.support.oauth_server import Protected
from tests.support.personal import CLIENT, Personal, add_login_pages

CI_TOKEN = "fake-ci-token"
BOTH = ["crm/*", "wiki/*"]
_numbers = itertools.count()


class Team:
    """One gateway with no store, before a server of each era. Every test has people of its own."""

    def __init__(self, lab):
        self.lab = lab
        self.issuer = lab.cleanup.enter_context(fake_issuer())
        add_login_pages(self.issuer)
        self.crm, self.wiki = Personal(lab.cleanup), Personal(lab.cleanup, "stateless")
        self.old = Protected(lab.cleanup)
        old = {"url": f"{self.old.origin}/sse", "transport": "sse", "login": "per-person"}
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.gateway = lab.serve(
            "--port",
            port,
            **self.issuer.settings({"public_url": self.url}, **CLIENT),
            audit={"file": "audit.log"},
            clients={"ci": {"token": CI_TOKEN}},
            roles={
                "staff": {"claims": {"groups": "staff"}, "clients": ["ci"], "allow": BOTH},
                "veteran": {"claims": {"groups": "veteran"}, "allow": ["old/*"]},
                "guest": {"claims": {"groups": "guest"}, "allow": ["wiki/who*"]},
            },
            servers={"crm": self.crm.table, "wiki": self.wiki.table, "old": old},
        )

    def new_person(self):
        return f"person{next(_numbers)}"

    def agent(self, person, server=None, group="staff", **options):
        token = CI_TOKEN if person is None else self.issuer.token(person, groups=[group])
        folder = f"/servers/{server}" if server else ""
        return self.lab.connect(self.gateway, folder=folder, token=token, **options)

    def link(self, agent, tool="whoami"):
        """The link that an agent with no URL elicitation is given."""
        result = agent.call(tool)
        assert result["isError"]
        return re.search(r"https?://\S+$", result["content"][0]["text"])[0]


@pytest.fixture(scope="module")
def team(shared_lab):
    return Team(shared_lab)


@pytest.fixture
def person(team):
    return team.new_person()
