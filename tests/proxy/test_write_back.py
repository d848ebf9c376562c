"""Masks that go back through real gateways: tags that last, the question, and `may_receive`."""

import json

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ElicitResult

from mcp_gateway.system.folders import state_path
from tests.support.found import TAGGED
from tests.support.masking import YES, arrived, last_arguments, read_through
from tests.support.setups import GATEWAY, SCRIPTED, SECRET, b64, blob, scripted, text, write_config

PASSWORD = "Fake9Pw7xQ2zLm4"
ENV = f"E2E_PASSWORD={PASSWORD}\n"


def mask_in(agent, tool="act"):
    return TAGGED.search(read_through(agent, ENV, tool=tool))[0]


def retried(call, asked, answer=YES):
    answers = dict.fromkeys(asked["inputRequests"], answer)
    return call | {"requestState": asked["requestState"], "inputResponses": answers}


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_tag_outlasts_its_gateway_and_no_value_does(lab, transport):
    first, second = lab.through(transport), lab.through(transport, "stateless")
    shown = read_through(first, ENV)
    assert arrived(first, path=".env", content=shown)["content"] == ENV
    assert "Read the file" in second.call("act", path=".env", content=shown)["content"][0]["text"]
    assert read_through(second, ENV) == shown
    stored = [each.read_bytes() for each in state_path().rglob("*") if each.is_file()]
    assert stored and not any(PASSWORD.encode() in each for each in stored)


def test_with_no_state_folder_to_write_to_masks_are_still_restored_or_refused(lab):
    (lab.folder / "file").touch()
    agent = lab.attach("-c", lab.config(), env={"XDG_STATE_HOME": str(lab.folder / "file")})
    agent.open()
    shown = read_through(agent, ENV)
    assert arrived(agent, path=".env", content=shown)["content"] == ENV
    assert lab.run().call("act", path=".env", content=shown)["isError"]
    assert "tags change" in agent.process.logged("cannot use")


def test_a_text_file_in_a_blob_is_restored_too(lab):
    agent = lab.run()
    script = [{"result": {"content": [blob("file:///.env", ENV.encode(), "text/plain")]}}]
    shown = agent.call("act", path=".env", script=script)["content"][0]["resource"]["blob"]
    assert shown != b64(ENV.encode())
    assert arrived(agent, path=".env", content=shown)["content"] == b64(ENV.encode())


def test_the_check_can_be_turned_off(lab):
    agent = lab.run(redact={"write_back_check": False})
    shown = read_through(agent, ENV)
    assert arrived(agent, path=".env", content=shown)["content"] == shown != ENV


@pytest.mark.parametrize(
    ("front", "mode"),
    [
        ("stdio", "auto"),
        ("stdio", "legacy"),
        ("http", "auto"),
        ("http", "legacy"),
        ("sse", "legacy"),
    ],
)
async def test_the_official_client_puts_the_question_to_its_user(lab, front, mode):
    servers = {"files": scripted(), "browser": scripted()}
    settings = {"servers": servers, "hub": {"wait_seconds": 30}}
    if front == "stdio":
        arguments = [*GATEWAY[1:], "run", "-c", str(lab.config(**settings))]
        target = StdioServerParameters(command=GATEWAY[0], args=arguments)
    else:
        url = lab.serve(**settings).url
        target = sse_client(f"{url}/sse") if front == "sse" else f"{url}/mcp"
    questions, answers = [], [True, False]

    async def answer(context, params):
        questions.append(params)
        return ElicitResult(action="accept", content={"allow": answers.pop()})

    async with Client(target, mode=mode, elicitation_callback=answer) as client:
        script = [{"result": {"content": [text(ENV)]}}]
        shown = await client.call_tool("files__act", {"path": ".env.test", "script": script})
        typed = {"text": TAGGED.search(shown.content[0].text)[0]}
        assert (await client.call_tool("browser__act", typed)).is_error
        echo = await client.call_tool("browser__act", typed)
        recalled = await client.call_tool("browser__act", {"script": [{"recall": None}]})
    assert json.loads(bytes.fromhex(recalled.meta["arguments"])[::-1]) == {"text": PASSWORD}
    assert echo.structured_content["request"]["params"]["arguments"] == typed
    assert questions[0].requested_schema["required"] == ["allow"]
    what, _, source = questions[0].message.splitlines()
    assert "E2E_PASSWORD" in what and source == "From .env.test on server files"
    assert PASSWORD not in str(questions)


def test_a_stateless_yes_holds_once_and_only_for_the_call_that_was_asked_about(lab):
    agent = lab.run("stateless")
    call = {"name": "act", "arguments": {"text": mask_in(agent), "site": "mine"}}
    retry = retried(call, agent.request("tools/call", call)["result"])
    forged = retry["requestState"].replace("[false", "[true")
    for params in (
        retry | {"arguments": call["arguments"] | {"site": "theirs"}},
        retry | {"requestState": forged},
        call | {"inputResponses": retry["inputResponses"]},
    ):
        assert agent.request("tools/call", params)["result"]["resultType"] == "input_required"
    sent = agent.request("tools/call", retry)["result"]["structuredContent"]["request"]["params"]
    assert not sent.keys() & {"requestState", "inputResponses"}
    assert last_arguments(agent)["text"] == PASSWORD
    assert agent.request("tools/call", retry)["result"]["resultType"] == "input_required"


@pytest.mark.parametrize("servers_era", ["handshake", "stateless"])
def test_a_yes_lasts_through_the_servers_own_questions(lab, servers_era):
    agent = lab.run(
        "stateless", servers={"s": scripted("--era", servers_era)}, hub={"bridge": "always"}
    )
    own = {"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": {}}}
    call = {"name": "act", "arguments": {"text": mask_in(agent), "script": [{"ask": own}]}}
    asked = agent.request("tools/call", retried(call, agent.request("tools/call", call)["result"]))
    assert "Sure?" in str(asked)
    done = agent.request("tools/call", retried(call, asked["result"], {"action": "decline"}))
    assert done["result"]["structuredContent"]["answers"] == [{"result": {"action": "decline"}}]
    assert last_arguments(agent)["text"] == PASSWORD


def test_may_receive_takes_effect_without_a_restart(lab):
    path = lab.config(servers={"s": scripted()})
    agent = lab.attach("-c", path, capabilities={})
    agent.open()
    mask = mask_in(agent)
    advice = agent.call("act", text=mask)["content"][0]["text"]
    assert 'may_receive = ["E2E_PASSWORD"] under [servers.s]' in advice
    write_config(path, {"servers": {"s": scripted(may_receive=["E2E_*"])}})
    assert arrived(agent, text=mask)["text"] == PASSWORD
    path.write_text("[not valid")
    assert agent.call("act", text=mask)["isError"]


def test_a_wrapped_server_can_get_a_secret_files_value_that_another_showed(lab):
    (lab.folder / ".env.test").write_text(ENV)
    redact = {"secret_files": [".env.test"]}
    wrapped = {"browser": {"may_receive": ["E2E_PASSWORD"]}}
    path = write_config(lab.folder / "gateway.toml", {"redact": redact, "wrapped": wrapped})
    files, browser = (
        lab.attach("-c", path, "--name", name, "--", *SCRIPTED, capabilities={})
        for name in ("files", "browser")
    )
    files.open(), browser.open()
    mask = mask_in(files)
    assert arrived(browser, text=mask)["text"] == PASSWORD
    assert files.call("act", text=mask)["isError"]


def test_a_client_of_serve_is_not_asked_for_the_operators_secret(lab):
    token = "fake-client-token"
    agent = lab.connect(lab.serve(clients={"ana": {"token": token}}), token=token)
    mask = agent.echo(text(SECRET))["content"][0]["text"]
    assert "whoever runs this gateway" in agent.call("act", text=mask)["content"][0]["text"]
