"""The engine as its callers use it: in this thread, with no event loop and no connection."""

import base64

import pytest

from mcp_gateway.core.errors import InvalidParamsError, RefusedError
from mcp_gateway.core.processed import Origin
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.profiles import AGENTS
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.services import Services
from mcp_gateway.engine.settings import FileSettings
from mcp_gateway.engine.state import Memory, Options, ServerOptions
from tests.support.containers import zipped
from tests.support.documents import pdf
from tests.support.reading import body, file, file_id, words
from tests.support.setups import SECRET, text

AGENT = AGENTS["codex"]
PASSWORD = "fake-Xq7vL2m9Rt"
REPORT = pdf(["Sales rose."], [f"The door code is {PASSWORD}"])


class CountingServices(Services):
    conversions = 0

    def run_jobs(self, jobs):
        self.conversions += len(jobs)
        return super().run_jobs(jobs)


def new_engine(memory=None, **files):
    options = Options(FileSettings(**files), tags_masks=True, restores_masks=True)
    servers = [ServerOptions("s", finds_credentials=True)]
    return Engine(Redactor([SECRET]), memory or Memory(), options, servers)


def call(tool, **arguments):
    return Origin("s", {"method": "tools/call", "params": {"name": tool, "arguments": arguments}})


def shown(engine, block, services=None, agent=AGENT):
    processed = engine.mask({"result": {"content": [block]}}, call("read_file", path=".env"))
    return engine.present(processed, agent, services or Services())["result"]


def test_a_mask_goes_back_to_its_file_and_elsewhere_only_with_a_yes():
    engine, line = new_engine(), f"DB_PASSWORD={PASSWORD}"
    masked = shown(engine, text(line))["content"][0]["text"]
    assert PASSWORD not in masked

    def write(path, can_ask=True):
        origin = call("write_file", path=path, content=masked)
        return engine.restore(origin, Services(), can_ask=can_ask)

    assert write(".env").arguments["content"] == line
    assert write("other.env").answer(True).arguments["content"] == line
    with pytest.raises(RefusedError):
        write("other.env").answer(False)
    with pytest.raises(RefusedError):
        write("other.env", can_ask=False)


def test_a_file_is_presented_searched_and_passed_on():
    engine = new_engine()
    first = shown(engine, file("a.pdf", REPORT))
    assert "Sales rose." in body(first)
    found = engine.read_file({"file": file_id(first), "search": "sales"}, AGENT, Services())
    assert "matches 1 to 1" in words({"content": found})
    request = call("upload", base64=f"[FILE:{file_id(first)}]").request
    sent = engine.expand(request, AGENT, Services()).request
    assert base64.b64decode(sent["params"]["arguments"]["base64"]) == REPORT


def test_a_file_that_is_sent_again_is_not_converted_again():
    engine, services = new_engine(), CountingServices()
    first, again = (shown(engine, file("a.pdf", REPORT), services) for _ in range(2))
    assert first == again and services.conversions == 1


@pytest.mark.parametrize("change", ["found", "learned", "agent", "settings"])
def test_it_is_converted_again_if_that_could_give_something_else(change):
    engine, services, agent = new_engine(), CountingServices(), AGENT
    assert PASSWORD in body(shown(engine, file("a.pdf", REPORT), services))
    if change == "found":
        shown(engine, text(f"DB_PASSWORD={PASSWORD}"))
    elif change == "learned":
        engine.redactor.learn(PASSWORD, source="a session")
    elif change == "agent":
        agent = AGENTS["vscode"]
    else:
        engine = new_engine(engine.memory, extracted_bytes=1000)
    again = shown(engine, file("a.pdf", REPORT), services, agent)
    assert services.conversions == 2
    assert (PASSWORD in body(again)) is (change in ("agent", "settings"))


def test_new_settings_resize_the_kept_files():
    small = new_engine(store_bytes=10_000)
    early = shown(small, file("early.txt", b"First"))
    large = new_engine(small.memory, store_bytes=1_000_000)
    late = shown(large, file("late.txt", b"Second\n" * 3000))
    for result, word in ((early, "First"), (late, "Second")):
        assert word in body(
            {"content": large.read_file({"file": file_id(result)}, AGENT, Services())}
        )


def test_a_file_that_is_sent_again_is_withheld_once_a_member_proves_to_hold_a_credential():
    engine, archive = new_engine(), file("a.zip", zipped({"a.pdf": REPORT}))
    assert "withheld" not in words(shown(engine, archive))
    shown(engine, text(f"DB_PASSWORD={PASSWORD}"))
    assert "The original is withheld" in words(shown(engine, archive))


def test_a_reading_in_another_encoding_ends_once_its_file_proves_to_hold_a_credential():
    engine = new_engine()
    first = shown(engine, file("a.txt", f"The door code is {PASSWORD}".encode()))
    arguments = {"file": file_id(first), "encoding": "utf-16le"}
    assert engine.read_file(arguments, AGENT, Services())
    shown(engine, text(f"DB_PASSWORD={PASSWORD}"))
    with pytest.raises(InvalidParamsError, match="held a credential"):
        engine.read_file(arguments, AGENT, Services())


@pytest.mark.parametrize(("count", "text_bytes"), [(60, 3500), (30, 7000)])
def test_text_resources_and_text_fit_the_agent_together(count, text_bytes):
    resources = [{"uri": f"repo://{n}.md", "text": "word " * 30} for n in range(count)]
    blocks = [{"type": "resource", "resource": each} for each in resources]
    engine, content = new_engine(), [text("word " * (text_bytes // 5)), *blocks]
    processed = engine.mask({"result": {"content": content}}, call("read"))
    result = engine.present(processed, AGENTS["vscode"], Services())["result"]
    assert sum(len(each.get("resource", each)["text"]) for each in result["content"]) <= 8000


def test_a_long_text_and_its_structured_copy_are_masked_alike_and_counted_once():
    long = f"{'word ' * 20_000}\nDB_PASSWORD={PASSWORD}\n"
    result = {"structuredContent": {"content": long}, "content": [text(long)]}
    processed = new_engine().mask({"result": result}, call("read_file", path=".env"))
    result = processed.message["result"]
    assert result["structuredContent"]["content"] == result["content"][0]["text"]
    assert PASSWORD not in str(result) and processed.counts.redactions == {"found": 1}
