import json
import sys

import pytest

from tests.support.found import untagged
from tests.support.setups import PDF, SDK_SERVER, SECRET, TESTS, blob, cli, scripted, text


def returning(lab, *blocks, **fields):
    answers = {"tools/call": [{"result": {"content": list(blocks), **fields}}]}
    return lab.config(servers={"s": scripted(answers=answers)}, redact={"secrets": [SECRET]})


def test_the_demo_shows_each_case_before_and_after():
    done = cli("demo")
    assert done.returncode == 0, done.stderr
    for before, after in [
        ("files/12345", "12345.pdf"),
        ("exports/report.bin", "report.bin.pdf"),
        ("sse/fake-demo-token-0123", "[REDACTED].pdf"),
        ("a%00b.pdf", "no name"),
        ("image/png", "image/jpeg"),
        ("bad key fake-demo-token-0123", "bad key [REDACTED]"),
    ]:
        assert any(
            after in line.partition(before)[2] for line in untagged(done.stdout).splitlines()
        )


def test_the_bundled_settings_work_as_they_stand():
    done = cli("call", "token_in_uri", cwd=TESTS.parent)
    assert done.returncode == 0 and "[REDACTED].pdf" in done.stdout


def test_a_value_is_json_unless_the_schema_says_string(lab):
    optional = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    properties = {
        "zip": {"type": "string"},
        "code": optional,
        "ref": {"$ref": "#/properties/zip"},
        "n": {"type": "integer"},
    }
    tools = [{"name": "act", "inputSchema": {"type": "object", "properties": properties}}]
    config = lab.config(
        servers={"s": scripted(answers={"tools/list": [{"result": {"tools": tools}}]})}
    )
    done = cli(
        "call",
        "act",
        "zip=123",
        "--json",
        "code=1",
        "ref=2",
        "n=5",
        "any=[1]",
        "w=a=b",
        "-c",
        config,
    )
    arguments = json.loads(done.stdout)["structuredContent"]["request"]["params"]["arguments"]
    assert arguments == {"zip": "123", "code": "1", "ref": "2", "n": 5, "any": [1], "w": "a=b"}
    wrong = cli("call", "act", "n=five", "-c", config)
    assert wrong.returncode == 2 and "must be JSON of type integer" in wrong.stderr


def test_saving_never_overwrites(lab):
    config = returning(lab, blob("x:///a"), blob("x:///../a"), blob("urn:nameless"))
    (folder := lab.folder / "out").mkdir()
    (folder / "a.pdf").write_text("mine")
    assert cli("call", "act", "--save", folder, "-c", config).returncode == 0
    saved = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert saved == {"a.pdf": b"mine", "a (2).pdf": PDF, "a (3).pdf": PDF, "file.pdf": PDF}


def test_files_are_listed_and_one_that_is_not_base64_stops_no_other(lab):
    broken = {"type": "image", "mimeType": "image/png", "data": "!"}
    unreadable = {"type": "resource", "resource": {"uri": "x:///b", "blob": "!"}}
    config = returning(lab, blob("x:///a"), blob("urn:nameless"), broken, unreadable)
    done = cli("call", "act", "-c", config)
    rows = [line.split()[:3] for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr
    assert ["a.pdf", "application/pdf", str(len(PDF))] in rows
    assert ["-", "application/pdf", str(len(PDF))] in rows


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_servers_text_cannot_drive_the_terminal(lab, flags):
    config = returning(lab, text("\x1b]0;hi\x07\x9b\x7f [bold]x"), isError=True)
    done = cli("call", "act", *flags, "-c", config)
    assert done.returncode == 1 and "[bold]x" in done.stdout
    assert done.stdout.replace("\n", "").isprintable()


def test_a_misspelt_tool_suggests_the_nearest():
    done = cli("call", "whoam", "--", *SDK_SERVER)
    assert done.returncode == 1 and "Did you mean whoami?" in done.stderr


def test_check_lists_tools_and_names_secrets_without_their_values(lab):
    env = {"API_TOKEN": SECRET, "DB_PASSWORD": "postgres", "PIN_SECRET": "k9x2"}
    done = cli("check", "-c", lab.config(servers={"s": scripted(env=env)}))
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 0 and "act" in lines
    assert "servers.s.env.API_TOKEN masked" in lines
    assert "servers.s.env.DB_PASSWORD NOT masked: a stock value" in lines
    assert "servers.s.env.PIN_SECRET NOT masked: too short" in lines
    assert not any(value in done.stdout + done.stderr for value in env.values())


def test_check_tells_bad_settings_from_a_failing_server():
    assert cli("check", "--", "no-such-program").returncode == 2
    assert cli("check", "--", sys.executable, "-c", "exit(5)").returncode == 1
