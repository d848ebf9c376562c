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


def test_a_masked_file_can_be_edited_but_not_written_back(lab):
    (path := lab.folder / "app.env").write_text(f"DEBUG=false\nAPI_TOKEN={SECRET}\n")
    command = [*program("server-filesystem"), lab.folder]
    agent = lab.attach("--", *command, env={"API_TOKEN": SECRET}, capabilities={})
    agent.open()

    masked = agent.call("read_text_file", path=str(path))["content"][0]["text"]
    assert masked == "DEBUG=false\nAPI_TOKEN=[REDACTED]\n"
    edits = [{"oldText": "DEBUG=false", "newText": "DEBUG=true"}]
    edited = agent.call("edit_file", path=str(path), edits=edits)
    assert not edited.get("isError") and SECRET not in json.dumps(edited)
    assert agent.call("write_file", path=str(path), content=masked)["isError"]
    assert path.read_text() == f"DEBUG=true\nAPI_TOKEN={SECRET}\n"
