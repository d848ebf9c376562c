"""The proxy by itself, between a real client and hosts on loopback."""

import base64
import http.client
import json
import random
import socket
import ssl
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import trustme
from anyio.from_thread import start_blocking_portal

from mcp_gateway.config.sandbox import CredentialSettings, SandboxSettings
from mcp_gateway.sandbox.credentials import SandboxSecrets
from mcp_gateway.sandbox.egress import Egress
from mcp_gateway.sandbox.proxy import Proxy
from tests.support.agents import PATIENCE
from tests.support.hosts import REAL, SPELLINGS, Host

PUBLIC = trustme.CA()


@pytest.fixture
def host(lab):
    return Host(lab.cleanup, PUBLIC)


@pytest.fixture
def start(lab):
    """Starts a proxy that allows `hosts`, of which the first gets the credential."""
    portal = lab.cleanup.enter_context(start_blocking_portal())
    PUBLIC.cert_pem.write_to_path(roots := lab.folder / "roots.pem")

    def start(*hosts, env=None, needs_login=False, **place):
        settings = SandboxSettings(credentials={"T": CredentialSettings(hosts=hosts[:1], **place)})
        secrets, reports = SandboxSecrets(settings, {"T": REAL}, needs_login=needs_login), []
        egress = Egress(hosts, {"SSL_CERT_FILE": str(roots), **(env or {})}, "servers.s.sandbox")
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        proxy = Proxy(egress, secrets, reports.append)
        lab.cleanup.callback(portal.start_task_soon(proxy.serve, listener).cancel)
        trusted = (secrets.authority.certificate + roots.read_bytes()).decode()
        tls = ssl.create_default_context(cadata=trusted)
        tls.verify_flags |= ssl.VERIFY_X509_STRICT  # As Python 3.13 does.

        def connect(name=None, headers=None):
            """With a name, through a CONNECT and TLS."""
            if name is None:
                client = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            else:
                client = http.client.HTTPSConnection(
                    "127.0.0.1", port, timeout=PATIENCE, context=tls
                )
                client.set_tunnel(name, headers=headers)
            lab.cleanup.callback(client.close)
            return client

        stand_in = secrets.credentials[0].stand_in
        bearer = {"Authorization": f"Bearer {stand_in}"}
        return SimpleNamespace(
            connect=connect, stand_in=stand_in, bearer=bearer, reports=reports, secrets=secrets
        )

    return start


def get(client, target, headers=None):
    client.request("GET", target, headers=headers or {})
    response = client.getresponse()
    response.body = response.read()
    return response


def test_the_host_gets_the_real_value_and_the_server_its_stand_in_back(start, host):
    proxy = start(host.name)
    client = proxy.connect(host.name)
    extra = {"X-Note": proxy.stand_in, "Host": "other.test", "Range": "bytes=0-3"}
    for _ in range(2):
        echo = json.loads(get(client, f"/all?key={proxy.stand_in}", proxy.bearer | extra).body)
        assert echo["Authorization"] == f"Bearer {proxy.stand_in}"
    path, headers = host.seen[-1]
    assert path == f"/all?key={proxy.stand_in}"
    assert dict(headers) == {
        "Host": host.name,
        "Authorization": f"Bearer {REAL}",
        "X-Note": proxy.stand_in,
        "Accept-Encoding": "identity",
    }
    assert host.requests[0] is host.requests[1]  # One connection carried both.


@pytest.mark.parametrize("pair", ["user:{}", "{}:"])
def test_basic_is_swapped_both_ways(start, host, pair):
    def basic(value):
        return "Basic " + base64.b64encode(pair.format(value).encode()).decode()

    proxy = start(host.name)
    client, sent = proxy.connect(host.name), {"Authorization": basic(proxy.stand_in)}
    assert json.loads(get(client, "/all", sent).body)["Authorization"] == basic(proxy.stand_in)
    assert host.authorization == basic(REAL)
    assert get(client, "/decoded", sent).body.decode() == pair.format(proxy.stand_in)


def test_a_named_header_is_the_only_place(start, host):
    proxy = start(host.name, header="X-Api-Key")
    get(proxy.connect(host.name), "/all", proxy.bearer | {"x-api-key": proxy.stand_in})
    assert host.seen[-1][1]["X-Api-Key"] == REAL and REAL not in host.authorization


def test_a_named_parameter_is_the_only_place(start, host):
    proxy = start(host.name, query="key")
    sent = "/all?q={0}&key={0}".format(quote(proxy.stand_in, safe=""))
    assert json.loads(get(proxy.connect(host.name), sent, proxy.bearer).body)["path"] == sent
    assert host.seen[-1][0] == f"{sent.partition('&')[0]}&key={quote(REAL, safe='')}"
    assert REAL not in host.authorization


def test_another_listed_host_gets_only_the_stand_in_and_keeps_its_own_tls(lab, start, host):
    other, plain = Host(lab.cleanup, PUBLIC), Host(lab.cleanup)
    proxy = start(host.name, other.name, plain.name)
    get(client := proxy.connect(other.name), "/all", proxy.bearer)
    get(proxy.connect(), f"{plain.url}/all", proxy.bearer)
    assert other.authorization == plain.authorization == f"Bearer {proxy.stand_in}"
    assert "trustme" in str(client.sock.getpeercert()["issuer"])


def test_one_connection_does_not_carry_a_credential_to_its_next_host(lab, start):
    own, other = Host(lab.cleanup), Host(lab.cleanup)
    proxy = start(own.name, other.name)
    client = proxy.connect()
    for each in (own, other):
        get(client, f"{each.url}/all", proxy.bearer)
    assert REAL in own.authorization and REAL not in other.authorization


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_spelling_of_an_echo_gets_through_a_byte_at_a_time(start, host, spelling):
    proxy = start(host.name)
    body = get(proxy.connect(host.name), f"/spelt/{spelling}", proxy.bearer).body
    sent = SPELLINGS[spelling](f"Bearer {REAL}")
    assert len(body) == len(sent) and body[:6] == sent[:6]
    assert sent[-24:-8] not in body


def test_an_echo_in_the_head_is_swapped_too(start, host):
    proxy = start(host.name)
    response = get(proxy.connect(host.name), "/head", proxy.bearer)
    assert response.reason == response.headers["Location"] == f"Bearer {proxy.stand_in}"


@pytest.mark.parametrize(
    ("path", "cause"), [("/gzip", "compressed"), ("/fragment", "fragment"), ("/garbage", "HTTP")]
)
def test_an_answer_that_cannot_be_checked_is_refused(start, host, path, cause):
    proxy = start(host.name)
    response = get(proxy.connect(host.name), path, proxy.bearer)
    assert response.status == 502 and cause in proxy.reports[0]
    assert REAL[:12] not in response.body.decode() + proxy.reports[0]


def test_a_body_that_breaks_off_does_not_give_up_half_a_value(start, host):
    proxy = start(host.name)
    with pytest.raises(http.client.IncompleteRead) as broken:
        get(proxy.connect(host.name), "/cut", proxy.bearer)
    assert broken.value.partial == b"Bearer "


def test_an_unlisted_host_is_refused_with_the_line_to_add(lab, start, host):
    other = Host(lab.cleanup)
    proxy = start(host.name)
    assert get(proxy.connect(), f"{other.url}/all").status == 403
    with pytest.raises(OSError, match="403"):
        get(proxy.connect(other.name), "/all")
    assert f'add "{other.name}" to hosts in [servers.s.sandbox]' in proxy.reports[0]
    assert other.seen == []


def test_a_name_at_a_private_address_needs_the_address_listed_too(start, host):
    name = f"localhost:{host.port}"
    proxy = start(name)
    assert get(proxy.connect(name), "/all", proxy.bearer).status == 403
    assert f'add "{host.name}"' in proxy.reports[0] and host.seen == []
    proxy = start(name, host.name)
    get(proxy.connect(name), "/all", proxy.bearer)
    assert REAL in host.authorization


def test_a_host_with_a_bad_certificate_gets_nothing(lab, start):
    impostor = Host(lab.cleanup, trustme.CA())
    proxy = start(impostor.name)
    response = get(proxy.connect(impostor.name), "/all", proxy.bearer)
    assert b"certificate is not trusted" in response.body and impostor.seen == []


def test_the_users_proxy_is_used_with_its_login_unless_no_proxy_says_not(lab, start, host):
    users = Host(lab.cleanup)
    env = {"HTTPS_PROXY": f"http://me:fake%40pass@{users.name}"}
    for more in ({}, {"no_proxy": "127.0.0.1"}):
        proxy = start(host.name, env=env | more)
        assert get(proxy.connect(host.name), "/all", proxy.bearer).status == 200
        assert REAL in host.authorization
    ((target, headers),) = users.seen
    assert target == host.name
    assert base64.b64decode(headers["Proxy-Authorization"].split()[1]) == b"me:fake@pass"


def test_clear_text_that_may_leave_the_machine_keeps_the_stand_in(lab, start):
    own, users = Host(lab.cleanup), Host(lab.cleanup)
    proxy = start(own.name, env={"http_proxy": users.url})
    get(proxy.connect(), f"{own.url}/all", proxy.bearer)
    assert users.seen[0][0] == f"{own.url}/all"
    assert users.authorization == f"Bearer {proxy.stand_in}" and "without TLS" in proxy.reports[0]


def test_a_port_that_others_can_reach_wants_its_password(start, host):
    proxy = start(host.name, needs_login=True)
    with pytest.raises(OSError, match="407"):
        get(proxy.connect(host.name), "/all")
    login = {
        "Proxy-Authorization": "Basic " + base64.b64encode(proxy.secrets.login.encode()).decode()
    }
    assert get(proxy.connect(host.name, login), "/all").status == 200


def test_both_bodies_stream_at_once(start, host):
    client = start(host.name).connect(host.name)
    client.putrequest("POST", "/duplex")
    client.putheader("Transfer-Encoding", "chunked")
    client.endheaders()
    response = client.getresponse()
    for line in (b"one\n", b"two\n"):
        client.send(b"4\r\n%s\r\n" % line)
        assert response.readline() == line


def test_a_server_that_does_not_read_holds_up_its_host(start, host):
    start(host.name).connect(host.name).request("GET", "/endless")
    assert host.has_hung_up.wait(PATIENCE) and 0 < host.sent < 64 << 20


def test_a_server_that_hangs_up_frees_its_hosts_connection(start, host):
    client = start(host.name).connect(host.name)
    client.request("GET", "/silent")
    client.getresponse().close()
    client.close()
    assert host.has_hung_up.wait(PATIENCE)


def test_a_host_that_hung_up_while_idle_is_dialled_again(start, host):
    client = start(host.name).connect(host.name)
    assert get(client, "/last").body == b"bye" and host.has_hung_up.wait(PATIENCE)
    assert get(client, "/all").status == 200


@pytest.mark.parametrize("target", ["/all", "http://me@{}/", "ftp://{}/", "http://*.{}/"])
def test_a_malformed_target_is_refused(start, host, target):
    assert get(start(host.name).connect(), target.format(host.name)).status == 400


def test_mangled_requests_cause_no_error_in_the_proxy(start, host, caplog):
    proxy, rng = start(host.name), random.Random(0)
    whole = (
        b"POST /all?a=b HTTP/1.1\r\nHost: h\r\nAuthorization: Basic YTpi\r\n"
        b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
    )
    for _ in range(50):
        request = bytearray(whole)
        request[rng.randrange(len(whole))] = rng.choice(b"\0\xff\r\n :%=1")
        (client := proxy.connect(host.name)).connect()
        client.sock.sendall(request)
        client.sock.shutdown(socket.SHUT_WR)
        with suppress(OSError):
            while client.sock.recv(65536):
                pass
        client.close()
    assert get(proxy.connect(host.name), "/all").status == 200
    assert not [each for each in caplog.records if each.levelname == "ERROR"]


def test_a_request_inside_a_tunnel_cannot_name_another_host(lab, start, host):
    other = Host(lab.cleanup)
    proxy = start(host.name, other.name)
    assert get(proxy.connect(host.name), f"{other.url}/all", proxy.bearer).status == 400
    assert host.seen == other.seen == []
