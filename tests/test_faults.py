"""Files and masks, while children and workers are killed at random."""

import json
import random
from contextlib import suppress

import psutil
import pytest

from tests.support.documents import run, word
from tests.support.reading import TOOL, file, file_id, words
from tests.support.setups import b64, scripted, still_running, text


def kill_one(rng, gateway):
    """A server, the warm worker or one of its forks. Returns all that were running."""
    family = psutil.Process(gateway.pid).children(recursive=True)
    with suppress(psutil.NoSuchProcess, IndexError):
        rng.choice([each for each in family if "python" in each.name()]).kill()
    return {each.pid for each in family}


@pytest.mark.parametrize(("seed", "era"), [(0, "handshake"), (1, "stateless")])
def test_every_call_gets_its_own_file_or_a_reason_and_no_credential_gets_through(lab, seed, era):
    rng = random.Random(seed)
    password = f"fake{rng.randbytes(9).hex()}"
    servers = {"a": scripted(), "b": scripted(shared=True)}
    hub = {"bridge": "always", "wait_seconds": 30}
    gateway = lab.serve(servers=servers, hub=hub)
    agent = lab.connect(gateway, era=era, name="claude-code", capabilities={})
    seen, read = set(), 0
    for turn in range(5):
        calls = {}
        for number in range(8):
            mark, setting = f"mark-{turn}-{number}.", f"DB_PASSWORD={password}"
            memo = word(run(mark), run(setting))
            block = rng.choice(
                [
                    file("memo.docx", memo),
                    text(json.dumps({"name": "memo.docx", "data": b64(memo)})),
                    text(f"{mark}\n{setting}\n" + "A line of a long log.\n" * 4000),
                ]
            )
            fault = [rng.choice([{"exit": 1}, {"raw": "{broken"}])] if rng.random() < 0.05 else []
            script = *fault, {"result": {"content": [block]}}
            calls[agent.start_act(*script, tool=f"{rng.choice('ab')}__act")] = mark
        for at, (call, mark) in enumerate(calls.items()):
            response = agent.response(call)
            if at == 1 and turn % 2:
                seen |= kill_one(rng, gateway)
            if "error" in response or "cannot be shown" in words(response["result"]):
                continue
            found = agent.call(TOOL, file=file_id(response["result"]), search="mark")
            assert mark in words(response["result"]) and mark in words(found)
            read += 1
    assert read and "[REDACTED" in str(agent.inbox.items)
    seen |= {each.pid for each in psutil.Process(gateway.pid).children(recursive=True)}
    assert gateway.close() == 0 and still_running(seen) == []
    assert password not in str(agent.inbox.items) + gateway.log
    assert "internal error" not in gateway.log
