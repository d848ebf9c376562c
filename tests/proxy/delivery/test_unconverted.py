"""What an unknown agent gets of a file, and what stays in the cache folder."""

import gzip
import io
import json
import zipfile

import pytest

from mcp_gateway import clean_result
from mcp_gateway.engine.documents import conversion, images, recognition
from mcp_gateway.engine.documents.jobs import UnreadableFileError
from mcp_gateway.providers import Converter, tool_messages
from tests.support.documents import pdf, picture, run, word
from tests.support.hooks import wait_until
from tests.support.reading import TOOL, deliver, file, file_id, saved_path, words
from tests.support.setups import SECRET, b64, text

SAID = f"It is {SECRET}."
MEMO = word(run(SAID))
LATER = "fake-Tk4wN8p3ZsXq7vL2"


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name.replace("_", "."), data)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def unknown(shared_lab):
    return shared_lab.run(name="nobody-knows-me")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.docx", MEMO),
        ("a.zip", zipped(a_txt="Hello.", b_docx=MEMO)),
        ("a.log.gz", gzip.compress(SAID.encode() * 9)),
        ("a.pdf", pdf(["It is DB_PASSWORD=fake-Xq7vL2m9Rt"])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_holds_a_credential_comes_as_masked_text(unknown, name, data):
    block = file(name, data)
    result = unknown.echo(text("Here."), block, structuredContent={"copy": block})
    assert {each["type"] for each in result["content"]} == {"text"}
    assert words(result).startswith("Here.") and name in words(result)
    assert "It is " in words(result) and b64(data) not in str(result) and SECRET not in str(result)
    assert result["structuredContent"]["copy"]["resource"]["blob"].startswith("[REDACTED:")


def test_a_clean_file_and_one_that_cannot_be_opened_pass(unknown):
    for data in (word(run("Hello.")), MEMO[:-99]):
        (block,) = deliver(unknown, "a.docx", data)["content"]
        assert block["resource"]["blob"] == b64(data)
    assert TOOL not in unknown.tool_names()


def test_a_file_in_text_a_resource_a_prompt_or_a_tasks_result_is_checked(unknown):
    block = file("a.docx", MEMO)
    in_text = unknown.echo(text(json.dumps({"name": "a.docx", "content": b64(MEMO)})))
    assert json.loads(in_text["content"][0]["text"])["content"].startswith("[REDACTED:")
    shown = [in_text]
    for method, params, result in [
        ("resources/read", {"uri": "file:///a.docx"}, {"contents": [block["resource"]]}),
        ("prompts/get", {"name": "p"}, {"messages": [{"role": "user", "content": block}]}),
    ]:
        shown.append(unknown.request(method, params | {"script": [{"result": result}]})["result"])
    state = {"taskId": "t", "status": "completed", "result": {"content": [block]}}
    unknown.act({"send": {"method": "notifications/tasks", "params": state}})
    shown.append(unknown.expect("notifications/tasks"))
    assert all("It is [REDACTED:" in str(x) and b64(MEMO) not in str(x) for x in shown)


def test_a_file_is_read_again_only_once_a_new_credential_is_known(monkeypatch):
    jobs, run_job = [], conversion.run
    for module in (conversion, images):
        monkeypatch.setattr(module, "run", lambda *job: jobs.append(job) or run_job(*job))
    monkeypatch.setattr(recognition, "is_installed", lambda: False)
    archive = file("a.zip", zipped(a_bin=b"\0\1\2" + LATER.encode()))
    assert "blob" in str(clean_result({"content": [archive]})) and jobs
    jobs.clear()
    again = clean_result({"content": [archive, file("a.png", picture())]})
    assert str(again).count("blob") == 2 and not jobs
    assert "blob" not in str(clean_result({"content": [archive, text(f"DB_PASSWORD={LATER}")]}))
    assert "blob" not in str(clean_result({"content": [archive]}, secrets=[LATER]))


def test_a_damaged_file_is_tried_once_and_one_that_took_too_long_each_time(monkeypatch):
    jobs, run_job = [], conversion.run

    def run_or_time_out(job, check):
        jobs.append(job.name)
        if job.name == "slow.docx":
            raise UnreadableFileError.too_slow(job.limits)
        return run_job(job, check)

    monkeypatch.setattr(conversion, "run", run_or_time_out)
    blocks = [file("damaged.docx", MEMO[:-77]), file("slow.docx", word(run("Slow.")))]
    for _ in range(2):
        assert str(clean_result({"content": blocks})).count("blob") == 2
    assert sorted(jobs) == ["damaged.docx", "slow.docx", "slow.docx"]


def test_copies_of_a_file_are_shown_once(unknown):
    shown = words(unknown.echo(file("first.docx", MEMO), file("second.docx", MEMO)))
    assert shown.count("It is ") == 1 and "first.docx" in shown and "another copy" in shown


def test_base64_in_a_results_text_is_checked_for_a_provider():
    result = {"content": [text(json.dumps({"name": "a.docx", "content": b64(MEMO)}))]}
    shown = str(tool_messages("bedrock", [("1", result)], convert=Converter(secrets=[SECRET])))
    assert "It is [REDACTED]" in shown and b64(MEMO) not in shown


def test_native_searches_only_the_bytes(lab):
    (block,) = deliver(lab.run(files={"deliver": "native"}), "a.docx", MEMO)["content"]
    assert block["resource"]["blob"] == b64(MEMO)


def test_a_saved_original_goes_once_a_value_in_it_has_proved_secret(lab):
    agent = lab.run(name="claude-code")
    holding = [
        deliver(agent, "a.docx", word(run(f"Try {LATER}"))),
        deliver(agent, "b.zip", zipped(a_docx=word(run(f"Or {LATER}")))),
        deliver(agent, "c.zip", zipped(a_bin=b"\0\1\2" + LATER.encode())),
    ]
    clean = deliver(agent, "d.zip", zipped(a_txt="Hello."))
    assert all(saved_path(each).exists() for each in holding)
    agent.echo(text(f"DB_PASSWORD={LATER}"))
    assert saved_path(clean).exists() and not any(saved_path(x).exists() for x in holding)
    other = lab.run(name="claude-code")
    for gateway, reason in ((agent, "original is withheld"), (other, "does not hold that file")):
        for each in holding:
            assert reason in words(gateway.call("act", content=f"[FILE:{file_id(each)}]"))
        assert not gateway.call("act", content=f"[FILE:{file_id(clean)}]").get("isError")


def test_it_goes_too_if_its_gateway_has_ended(lab):
    ended = lab.run(name="claude-code")
    holding = saved_path(deliver(ended, "e.zip", zipped(a_docx=word(run(f"Or {LATER}")))))
    clean = saved_path(deliver(ended, "f.zip", zipped(a_txt="Hello.")))
    ended.process.close()
    assert holding.exists()
    lab.run().echo(text(f"DB_PASSWORD={LATER}"))
    wait_until(lambda: not holding.exists())
    assert clean.exists()
