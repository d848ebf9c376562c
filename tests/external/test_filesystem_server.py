import json

import pytest
from mcp import Client, StdioServerParameters

from tests.support.node import FOLDER, program, typescript_client
from tests.support.setups import GATEWAY, SAMPLES, SECRET, b64, cli, file_name

pytestmark = pytest.mark.external

OFFICE = "application/vnd.openxmlformats-officedocument"
TYPES = {
    "Q3 report.pdf": "application/pdf",
    "scan.pdf": "application/pdf",
    "chart.png": "image/png",
    "fax.tiff": "image/tiff",
    "orders.csv": "text/csv",
    "memo.docx": f"{OFFICE}.wordprocessingml.document",
    "budget.xlsx": f"{OFFICE}.spreadsheetml.sheet",
    "deck.pptx": f"{OFFICE}.presentationml.presentation",
}
WRAPPED = [*GATEWAY, "run", "--", *program("server-filesystem"), str(SAMPLES)]


def assert_typed_and_named(name, result):
    (block,) = result["content"]
    file = block.get("resource", block)
    assert file["mimeType"] == TYPES[name]
    assert file.get("blob", file.get("data")) == b64((SAMPLES / name).read_bytes())
    assert block["type"] == "image" or file_name(block) == name
    assert TYPES[name] in json.dumps(result["structuredContent"])


def test_call_through_npx():
    npx = ["npx", "-y", "@modelcontextprotocol/server-filesystem", SAMPLES]
    path = f"path={SAMPLES / 'Q3 report.pdf'}"
    done = cli("call", "read_media_file", path, "--json", "--", *npx, cwd=FOLDER)
    assert_typed_and_named("Q3 report.pdf", json.loads(done.stdout))


async def test_the_python_client_gets_every_sample():
    async with Client(StdioServerParameters(command=WRAPPED[0], args=WRAPPED[1:])) as client:
        for name in TYPES:
            result = await client.call_tool("read_media_file", {"path": str(SAMPLES / name)})
            assert_typed_and_named(name, result.model_dump(by_alias=True, exclude_none=True))


@pytest.mark.parametrize("sdk", [1, 2])
def test_the_typescript_client_gets_every_sample(sdk):
    calls = [("read_media_file", {"path": str(SAMPLES / name)}) for name in TYPES]
    results = typescript_client(sdk, *calls, command=WRAPPED)["results"]
    for name, result in zip(TYPES, results, strict=True):
        assert_typed_and_named(name, result)


def test_a_dotenv_file_can_be_edited_and_rewritten_and_keeps_its_credentials(lab):
    found = ["Fk3Qx7Lm2Rt5Yc0H", "Fake9Pw7xQ2z"]
    original = f"DEBUG=false\nAPI_TOKEN={SECRET}\nJWT_SECRET='{found[0]}'\n"
    original += f"DATABASE_URL=postgres://app:{found[1]}@db.test/shop\n"
    (path := lab.folder / ".env").write_text(original)

    def start():
        command = [*program("server-filesystem"), lab.folder]
        agent = lab.attach("--", *command, env={"API_TOKEN": SECRET}, capabilities={})
        agent.open()
        return agent

    agent = start()
    masked = agent.call("read_text_file", path=str(path))["content"][0]["text"]
    edits = [{"oldText": masked, "newText": masked.replace("false", "true")}]
    assert not agent.call("edit_file", path=str(path), edits=edits).get("isError")
    assert path.read_text() == original.replace("false", "true")
    assert not agent.call("write_file", path=str(path), content=f"{masked}A=1\n").get("isError")
    assert agent.call("write_file", path=f"{path}.copy", content=masked)["isError"]
    assert start().call("write_file", path=str(path), content=masked)["isError"]
    assert path.read_text() == f"{original}A=1\n"
    assert not any(each in json.dumps(agent.inbox.items) for each in [SECRET, *found])
