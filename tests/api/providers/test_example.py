import json
import os
import subprocess
import sys

from tests.support.agents import PATIENCE
from tests.support.documents import pdf
from tests.support.found import untagged
from tests.support.reading import file
from tests.support.recorder import FAKE_KEY
from tests.support.setups import SCRIPTED, SECRET, TESTS, b64, text


def test_the_example_agent_gives_its_model_a_named_file_and_no_secret(recorder):
    report = pdf(["Sales rose."])
    scripts = {
        "a": [{"result": {"content": [text(SECRET), file("Q3 report.pdf", report)]}}],
        "b": [{"error": {"code": -32602, "message": "No such report."}}],
    }
    calls = [
        {"type": "tool_use", "id": call, "name": "act", "input": {"script": script}}
        for call, script in scripts.items()
    ]
    recorder.replies += [calls, [text("They rose.")]]
    settings = {"ANTHROPIC_BASE_URL": recorder.url, "ANTHROPIC_API_KEY": FAKE_KEY}
    done = subprocess.run(
        [sys.executable, TESTS.parent / "examples" / "agent.py", "test", "Sales?", *SCRIPTED],
        env=os.environ | settings | {"API_TOKEN": SECRET},
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )
    assert done.stdout == "They rose.\n", done.stderr
    request = json.loads(recorder.bodies[-1])
    assert [tool["name"] for tool in request["tools"]] == ["act"]
    found, failed = request["messages"][-1]["content"]
    masked, document, _ = found["content"]
    assert untagged(masked) == text("[REDACTED]")
    assert (document["title"], document["source"]["data"]) == ("Q3 report.pdf", b64(report))
    assert failed["is_error"] and "No such report." in failed["content"][0]["text"]
