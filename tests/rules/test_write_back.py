"""What becomes of a mask in a call's arguments."""

import json
import random
from urllib.parse import quote

import pytest

from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import Refused
from mcp_gateway.layers.write_back import put_back, save_marks
from mcp_gateway.rules.cleaning.cleaner import Cleaner
from mcp_gateway.rules.cleaning.rules import Rules
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.state.client import Client
from mcp_gateway.state.store import MemoryStore
from mcp_gateway.system.private import private_path
from tests.support.found import TAGGED, filled, generated
from tests.support.setups import SECRET, b64, cases, scripted, text

MASK = "[REDACTED]"
RNG = random.Random(0)
VALUE = generated(RNG, "alnum", 20)
TOKENS = ["ghp_" + generated(RNG, "alnum", 36) for _ in range(2)]
KEY_LINES = "\n".join(generated(RNG, "alnum", 64) for _ in range(3))
KEY = f"-----BEGIN PRIVATE KEY-----\n{KEY_LINES}\n-----END PRIVATE KEY-----"
ENV = f"DEBUG=false\nDB_PASSWORD={VALUE}\nAPI_TOKEN={SECRET}\nREGION=eu-west\n"
URL_SAFE = str.maketrans("+/", "-_")
TOOLS = {"tools": [{"name": "search", "annotations": {"readOnlyHint": True}}, {"name": "write"}]}


class Session:
    """One client's reads and writes, with no processes."""

    def __init__(self, store=None):
        self.client = Client(Caller(is_local=False))
        self.client.store = store or MemoryStore()
        redactor = Redactor([SECRET]).finding(self.client.found)
        self._cleaner = Cleaner(Rules(redactor, "s", masks=self.client.masks))

    async def result(self, result, **arguments):
        request = {"method": "tools/call", "params": {"arguments": arguments}}
        clean = self._cleaner.to_agent({"result": result}, request)["result"]
        await save_marks(self.client)
        return clean

    async def read(self, content, **arguments):
        result = await self.result({"content": [text(content)]}, **(arguments or {"path": ".env"}))
        return result["content"][0]["text"]

    async def call(self, tool="write", server="s", **arguments):
        """The arguments that the server gets, or None if the call is refused."""

        async def list_tools():
            return TOOLS

        request = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        try:
            return (await put_back(request, self.client, server, list_tools))["params"]["arguments"]
        except Refused:
            return None

    async def write(self, content, path=".env"):
        sent = await self.call(path=path, content=content)
        return sent and sent["content"]


@pytest.fixture
def session():
    return Session()


async def test_every_example_that_is_read_and_written_back_stays_as_it_was():
    for name, template in cases("found")["secret"].items():
        session, original = Session(), filled(template, random.Random(name))
        shown = await session.read(original)
        assert await session.write(f"# edited\n{shown}") == f"# edited\n{original}", name
        assert await session.write(shown, "elsewhere") is None, name


@pytest.mark.parametrize(
    "edit",
    [
        lambda env: env.replace("false", "true").replace("eu-west", "us-east"),
        lambda env: "\n".join(sorted(env.splitlines())),
        lambda env: "".join('export {}="{}"\n'.format(*each.split("=")) for each in env.split()),
        lambda env: env.splitlines()[2],
        lambda env: b64(env.encode()),
    ],
)
async def test_a_mask_is_restored_at_the_same_place_under_the_same_name(session, edit):
    assert await session.write(edit(await session.read(ENV))) == edit(ENV)


async def test_masks_are_restored_in_nested_arguments_and_after_a_numbered_read(session):
    place = {"owner": "acme", "repo": "shop"}
    numbered = await session.read(f"  1\tDB_PASSWORD={VALUE}", **place, path=".env", head=5)
    files = [{"path": ".env", "content": numbered[4:]}]
    sent = await session.call(**place, branch="main", files=files)
    assert sent["files"] == [{"path": ".env", "content": f"DB_PASSWORD={VALUE}"}]


async def test_a_record_that_is_read_as_fields_is_restored_as_fields(session):
    variables = [{"key": "DB_PASSWORD", "value": VALUE}, {"key": "API_TOKEN", "value": SECRET}]
    shown = await session.result({"content": [], "structuredContent": variables}, app="shop")
    sent = await session.call(app="shop", variables=shown["structuredContent"])
    assert sent["variables"] == variables
    assert await session.call(app="blog", variables=shown["structuredContent"][1:]) is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"owner": "acme", "repo": "shop", "path": "README.md"},
        {"owner": "other", "repo": "shop", "path": ".env"},
        {"owner": "acme", "repo": "shop", "title": "A public issue"},
        {"owner": "acme", "repo": "shop", "path": ".env", "pull_number": 4},
        {"owner": "acme", "repo": "shop", "path": ".env", "server": "another"},
        {},
    ],
)
async def test_a_value_is_not_moved_to_another_place(session, arguments):
    shown = await session.read(ENV, owner="acme", repo="shop", path=".env")
    for line in shown.splitlines()[1:3]:
        assert await session.call(**arguments, content=line) is None


async def test_a_nested_argument_cannot_change_the_calls_place(session):
    line = (await session.read(ENV)).splitlines()[1]
    assert await session.call(path="public.md", edits=[{"path": ".env", "text": line}]) is None
    assert await session.call(path=".env", files=[{"path": "public.md", "text": line}]) is None
    await session.read(ENV, name="shop")
    sent = await session.call(name="shop", variables=[{"name": "API_TOKEN", "value": MASK}])
    assert sent["variables"] == [{"name": "API_TOKEN", "value": SECRET}]


async def test_a_value_is_not_moved_to_another_name_or_into_a_command(session):
    url = await session.read(f"DATABASE_URL=postgres://app:{VALUE}@db/shop")
    assert await session.write(url.replace("DATABASE_URL", "PUBLIC_URL")) is None
    shown = await session.read(ENV, cwd="/app", command="cat .env")
    assert await session.call(cwd="/app", command=f"echo '{shown}' > public.txt") is None


async def test_plain_masks_under_one_name_are_told_apart_or_refused(session):
    hosts = [f"- token: {token}\n  host: h{at}.test\n" for at, token in enumerate(TOKENS)]
    shown = await session.read("".join(hosts))
    assert await session.write(shown) == "".join(hosts)
    assert await session.write(shown.replace("h0", "hX").replace("h1", "h0")) is None


async def test_a_private_key_is_restored_only_with_all_of_its_lines(session):
    original = f'A=1\nSIGNING_KEY="{KEY}"\n'
    shown = await session.read(original)
    assert await session.write(shown.replace("A=1", "A=2")) == original.replace("A=1", "A=2")
    assert await session.write(shown.replace(f"{MASK}\n", "", 1)) is None


async def test_a_newer_read_supersedes_an_older_one_but_a_diff_does_not_choose(session):
    await session.read(f"TOKEN={TOKENS[0]}\n")
    shown = await session.read(f"TOKEN={TOKENS[1]}\n")
    assert await session.write(shown) == f"TOKEN={TOKENS[1]}\n"
    await session.read(f"-TOKEN={TOKENS[1]}\n+TOKEN={TOKENS[0]}\n")
    assert await session.write(shown) is None


@pytest.mark.parametrize(
    ("read", "written"),
    [
        (f"API_TOKEN={SECRET[:-2]}", "API_TOKEN={}"),
        (f"DB_PASSWORD='{VALUE}$x'", 'DB_PASSWORD="{}"'),
        (json.dumps({"content": f"A=1\nDB_PASSWORD={VALUE}\\z\n"}), "A=1\nDB_PASSWORD={}\n"),
        (f"DB_PASSWORD={VALUE[:5]}\x1b[31m{VALUE[5:]}", "DB_PASSWORD={}"),
    ],
)
async def test_a_value_that_would_not_come_back_the_same_is_refused(session, read, written):
    shown = await session.read(read)
    mask = (TAGGED.findall(shown) or [MASK])[0]
    assert mask in shown and await session.write(written.format(mask)) is None


async def test_a_token_that_a_tool_issued_can_be_used_with_that_server(session):
    (mask,) = TAGGED.findall(await session.read(json.dumps({"access_token": VALUE}), user="me"))
    assert await session.call(token=mask, page=2) == {"token": VALUE, "page": 2}
    assert await session.call(token=mask, server="another") is None
    assert await session.call(comment=mask) is None
    assert await session.call(path="a.json", settings={"token": mask}) is None


async def test_a_read_only_tool_gets_a_mask_as_it_is(session):
    shown = await session.read(ENV)
    assert await session.call("search", query=shown) == {"query": shown}
    assert await session.call("unlisted", query=shown) is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"content": f"API_TOKEN={MASK}"},
        {"content": f'apiToken: "{MASK}"'},
        {"content": f"api-token: |\n  {MASK}"},
        {"content": f"<api_token>{MASK}</api_token>"},
        {"content": f"ENV API_TOKEN {MASK}"},
        {"content": f"- name: API_TOKEN\n  value: {MASK}"},
        {"content": f"DB_PASSWORD={MASK}"},
        {"content": f"DEBUG=false\nRENAMED={MASK}\nREGION=eu-west\n"},
        {"content": f"?API_TOKEN={quote(MASK)}"},
        {"content": b64(f"A=1\nAPI_TOKEN={MASK}\n".encode("utf-16"))},
        {"content": "data:text/plain;base64," + b64(f"API_TOKEN={MASK}".encode())},
        {"content": b64(f"???>>>\nAPI_TOKEN={MASK}".encode()).translate(URL_SAFE)},
        {"content": b64(f"API_TOKEN={MASK}".encode()).rstrip("=")},
        {"content": f"kind: Secret\ndata:\n  API_TOKEN: {b64(MASK.encode())}\n"},
        {"data": {"API_TOKEN": b64(MASK.encode())}},
        {"content": f"api_token:\n  - {MASK}"},
        {"content": "anything [REDACTED:1a2b3c]"},
        {"key": "API_TOKEN", "value": MASK},
        {"to": MASK, "variable": "API_TOKEN"},
        {"pair": ["API_TOKEN", MASK]},
        {"env": {"API_TOKEN": MASK}},
        {"env": {"API_TOKEN": ["REDACTED"]}},
    ],
)
async def test_without_the_values_a_mask_is_refused_however_it_is_written(session, arguments):
    await session.result({"content": [text(ENV)], "isError": True}, path=".env")
    assert await Session(session.client.store).call(path="copy", **arguments) is None


@pytest.mark.parametrize(
    ("read", "written"),
    [(ENV, f"RENAMED={MASK}"), (ENV, f"url=https://{MASK}@h"), (TOKENS[0], f"# ours\n{MASK}\n")],
)
async def test_a_plain_mask_that_is_renamed_or_moved_within_its_file_is_refused(
    session, read, written
):
    await session.read(read)
    for each in (session, Session(session.client.store)):
        assert await each.write(written) is None
        assert await each.write(f"# Logs show {MASK}.") == f"# Logs show {MASK}."
        assert await each.write(written, "another") == written


@pytest.mark.parametrize(
    "original",
    [
        f"api_keys:\n  - {SECRET}\n  - {TOKENS[0]}",
        f"https://me:{TOKENS[0]}@github.test",
        f"mysql -uroot -p{SECRET} shop",
        json.dumps({"api_keys": [VALUE, VALUE[::-1]]}),
    ],
)
async def test_lines_can_be_added_round_a_mask_in_a_list_a_url_or_a_command(session, original):
    shown = await session.read(original)
    assert await session.write(f"a\n{shown}\nb") == f"a\n{original}\nb"


async def test_the_mere_word_is_passed(session):
    await session.read(f"{ENV}logged in as {SECRET}")
    for content in (MASK, f"Tokens appear as {MASK} in logs.", f'LABEL = "{MASK}"'):
        assert await session.write(content, "notes.md") == content


async def test_a_file_that_holds_the_word_itself_can_be_written_back(session):
    await session.read(ENV)
    manual = f"Set API_TOKEN={MASK}, which may be shown as [REDACTED:1a2b3c].\n"
    assert await session.read(manual, path="manual.md") == manual
    assert await session.write(f"{manual}More.", "manual.md") == f"{manual}More."


async def test_when_the_store_overflows_every_mask_is_refused():
    session = Session(MemoryStore(capacity=20))
    await session.read(ENV)
    await session.read("".join(f"NAME_{at}={SECRET}\n" for at in range(30)), path="flood")
    assert await Session(session.client.store).write(f"API_TOKEN={MASK}") is None


async def test_a_mask_far_down_a_long_result_is_refused(session):
    await session.read(f"TOKEN={SECRET}\n" * 2100 + f"LAST={SECRET}")
    assert await session.write(f"LAST={MASK}", "elsewhere") is None


def read_through(agent):
    script = [{"result": {"content": [text(ENV)]}}]
    return agent.call("act", path=".env", script=script)["content"][0]["text"]


def test_one_gateway_restores_and_the_users_others_refuse(lab):
    tools = [{"name": "act"}, *TOOLS["tools"]]
    server = scripted(answers={"tools/list": [{"result": {"tools": tools}}]})
    settings = {"servers": {"s": server}, "redact": {"secrets": [SECRET]}}
    first, second = lab.run(**settings), lab.run("stateless", **settings)
    assert "isError" not in second.call("act", content=f"API_TOKEN={MASK}")
    assert not list(private_path().glob("store-*"))

    shown = read_through(first)
    # In base64, so that the server can repeat it without its being masked again.
    first.call("act", path=".env", content=b64(shown.splitlines()[1].encode()))
    written = first.report({"seen": "tools/call"})["seen"][1]["params"]["arguments"]["content"]
    assert written == b64(f"DB_PASSWORD={VALUE}".encode())
    refused = second.call("act", path=".env", content=f"API_TOKEN={MASK}")
    assert refused["isError"] and "Read that one file" in refused["content"][0]["text"]
    assert "isError" not in second.call("search", query=shown)

    stored = b"".join(path.read_bytes() for path in private_path().glob("store-*")).decode(
        "latin-1"
    )
    assert stored and not any(each in stored for each in (SECRET, VALUE, "apitoken", "REGION"))


def test_with_no_state_folder_to_write_to_a_gateway_still_refuses(lab):
    (lab.folder / "file").touch()
    agent = lab.attach("-c", lab.config(), env={"XDG_STATE_HOME": str(lab.folder / "file")})
    agent.open()
    read_through(agent)
    assert agent.call("act", content=f"API_TOKEN={MASK}")["isError"]
    assert "only this gateway" in agent.process.logged("cannot use")
