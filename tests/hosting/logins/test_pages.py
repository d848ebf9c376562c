"""Whatever is forwarded, an account ends up only behind the person who logged in to it."""

import base64
import re
import signal
from pathlib import Path

import pytest

from tests.support.issuer import free_port
from tests.support.personal import CLIENT, Personal, link_in, log_in, new_browser
from tests.support.setups import write_config


def test_a_forwarded_link_logs_nobody_in(team, lab, person):
    colleague = team.new_person()
    agent = team.agent(person, "crm")
    page = new_browser(lab, colleague).get(team.link(agent))
    assert page.status_code == 403 and "made for someone else" in page.text
    assert team.link(agent) != team.link(team.agent(colleague, "crm"))


@pytest.mark.parametrize("is_signed_in", [False, True])
def test_the_servers_own_login_page_cannot_be_forwarded_either(team, lab, person, is_signed_in):
    agent, colleagues = team.agent(person, "crm"), new_browser(lab, team.new_person())
    if is_signed_in:
        colleagues.get(f"{team.url}/logins")
    page = colleagues.get(link_in(new_browser(lab, person).get(team.link(agent))))
    assert page.status_code == (400 if is_signed_in else 403)
    assert team.link(agent)
    assert "You have none" in colleagues.get(f"{team.url}/logins").text


def test_a_sign_in_cannot_be_finished_in_another_browser(team, lab, person):
    own, other = (new_browser(lab, name, follow_redirects=False) for name in (person, "other"))
    callback = own.send(own.get(f"{team.url}/logins").next_request).next_request.url
    assert other.get(callback).status_code == 400
    other.get(f"{team.url}/logins")
    assert other.get(callback).status_code == 400
    assert own.get(callback).headers["location"] == f"{team.url}/logins"


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"nonce": "old"}, "another sign-in"),
        ({"aud": "other"}, "audience"),
        ({"exp": 1}, "token has expired"),
    ],
)
def test_an_id_token_for_anything_else_signs_nobody_in(team, lab, monkeypatch, claims, cause):
    monkeypatch.setattr(team.issuer, "id_claims", claims)
    browser = new_browser(lab, "anyone")
    page = browser.get(f"{team.url}/logins")
    assert page.status_code == 403 and cause in page.text
    assert "mcp-gateway-visitor" not in browser.cookies


def test_a_link_that_was_changed_is_refused(team, lab, person):
    link = team.link(team.agent(person, "crm"))
    for changed in (f"{link}&scope=admin", link.replace("crm", "wiki"), f"{link}é"):
        assert new_browser(lab, person).get(changed).status_code == 403


def test_only_a_persons_own_form_logs_them_out(team, lab, person):
    agent, browser = team.agent(person, "crm"), new_browser(lab, person)
    log_in(browser, link := team.link(agent))
    form = link_in(browser.get(f"{team.url}/logins"))
    other = new_browser(lab, person)
    other.get(f"{team.url}/logins")
    assert [browser.post(link).status_code, other.post(form).status_code] == [403, 403]
    assert agent.call("whoami")["content"][0]["text"] == f"{person}@crm"


def test_a_name_stays_text_and_a_damaged_cookie_is_no_cookie(team, lab, person, monkeypatch):
    monkeypatch.setattr(team.issuer, "id_claims", {"name": "<b>Zoë</b>"})
    browser = new_browser(lab, person)
    for damaged in ("zz", "00" * 40):
        page = browser.get(
            f"{team.url}/logins", headers={"cookie": f"mcp-gateway-visitor={damaged}"}
        )
        assert page.history and "&lt;b&gt;Zoë&lt;/b&gt;" in page.text


def test_a_server_that_registers_no_clients_names_the_address_to_register(
    team, lab, person, monkeypatch
):
    monkeypatch.setattr(team.wiki, "admits_new_clients", False)
    page = new_browser(lab, person).get(team.link(team.agent(person, "wiki")))
    assert page.status_code == 502 and f"{team.url}/logins/servers/wiki/" in page.text


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
def test_a_client_that_the_operator_registered_serves_everyone_at_the_address_that_was_named(
    team, lab
):
    crm, port = Personal(lab.cleanup), free_port()
    crm.admits_new_clients = False
    settings = team.issuer.settings({"public_url": f"http://127.0.0.1:{port}"}, **CLIENT)
    gateway = lab.serve("--port", port, **settings, servers={"crm": crm.table})
    agents = {name: lab.connect(gateway, token=team.issuer.token(name)) for name in ("ann", "bob")}
    page = new_browser(lab, "ann").get(team.link(agents["ann"]))
    named = re.search(r"URI (\S+),", page.text)[1]

    oauth = {"issuer": crm.issuer, "client_id": "registered", "client_secret": "fake-crm-secret"}
    servers = {"crm": crm.table | {"oauth": oauth}}
    write_config(Path(gateway.popen.args[-1]), settings | {"servers": servers})
    gateway.popen.send_signal(signal.SIGHUP)
    gateway.logged("the settings were reloaded")
    for name, agent in agents.items():
        log_in(new_browser(lab, name), team.link(agent))
        crm.expire(f"{name}@crm")
        assert agent.call("whoami")["content"][0]["text"] == f"{name}@crm"
    assert crm.logins == [("registered", named)] * 2
    basic = base64.b64encode(b"registered:fake-crm-secret").decode()
    assert crm.credentials == [f"Basic {basic}"] * 4
