"""What a conversion may cost the gateway itself."""

import re
import time
from pathlib import Path

import psutil
import pytest

from mcp_gateway.engine.documents.conversion import Conversion
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.files.media_types import DOCX
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.system.workers import Workers
from tests.support.containers import parquet
from tests.support.converting import ROOM, convert
from tests.support.documents import NAMESPACES, repacked, run, word
from tests.support.reading import deliver, words
from tests.support.setups import SECRET, still_running


def document(content):
    xml = f"<w:document {NAMESPACES}>{content}</w:document>"
    return repacked(word(), {"word/document.xml": lambda _: xml})


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def test_a_small_file_with_150_megabytes_of_prose_leaves_the_gateway_small(lab):
    data = document(paragraph("plain words of prose and more " * 5_000_000))
    agent = lab.run(files={"deliver": "text", "extracted_bytes": 3_000_000})
    shown = words(deliver(agent, "a.docx", data))
    assert "its end is left out" in shown and "(files.extracted_bytes = 3000000)" in shown
    assert "plain words" in shown and "original is withheld" in shown
    status = Path(f"/proc/{agent.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 390_000


class Cancelled(Exception):
    pass


class Watched(Redactor):
    """Counts the bytes that it is asked to search."""

    searched = 0

    def find_masks(self, data, *arguments, **options):
        self.searched += len(data)
        return super().find_masks(data, *arguments, **options)


CELL = "<w:tbl><w:tr><w:tc>{}</w:tc></w:tr></w:tbl>"
SHAPES = {
    "lines": lambda: paragraph("a\n" * 1_500_000),
    "prose": lambda: paragraph("some words " * 300_000),
    "one cell": lambda: CELL.format(paragraph("x" * 3_000_000)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_masking_can_be_cancelled_soon_after_it_begins(shape):
    redactor = Watched([SECRET])

    def check():
        if redactor.searched:
            raise Cancelled

    with pytest.raises(Cancelled):
        file = File("a.docx", DOCX, document(SHAPES[shape]()))
        Conversion(redactor, ConversionLimits(), check).read(file, ROOM)
    assert redactor.searched < 2_000_000


def test_masking_counts_towards_the_time_limit(monkeypatch):
    redactor, now = Watched([SECRET]), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 1000 * bool(redactor.searched))
    file = File("a.docx", DOCX, document(SHAPES["prose"]()))
    late = Conversion(redactor, ConversionLimits()).read(file, ROOM)
    assert "files.convert_seconds" in late.heading and late.withheld


@pytest.mark.parametrize("name", ["a.txt", "a.docx"])
def test_a_long_text_loses_nothing_and_leaks_nothing_where_it_is_divided(name):
    text = f"{SECRET}," * 10_000
    shown = convert(name, text.encode() if name == "a.txt" else word(run(text))).text
    assert shown.replace("[REDACTED]", "") == "," * 10_000


def test_a_document_gives_up_its_end_to_share_a_results_memory():
    file = File("a.txt", "text/plain", b"a line\n" * 1000)
    long = Conversion(Redactor(), ConversionLimits()).read(file, Size(1000, 1000))
    assert long.keep_within(10**6) == 8000 and "left out" not in long.heading
    assert 2000 < long.keep_within(3000) <= 3000 and "its end is left out" in long.heading
    assert long.keep_within(-1) == long.parts[0].size.bytes and len(long.parts) == 1


def test_a_long_table_is_still_one_table():
    text = convert("a.parquet", parquet([f"n{n}" for n in range(9000)], [1.0] * 9000)).text
    rows = text.partition("## Rows\n\n")[2].splitlines()
    assert rows[2:] == [f"| n{number} | 1.0 |" for number in range(9000)]


ECHO = """
import os
from mcp_gateway.system.worker_side import serve

seen = []

def answer(job):
    seen.append(job)
    return b"x" * 999 if job == b"long" else b"%d %d %d" % (os.getpid(), os.getppid(), len(seen))

serve(str, answer)
"""


@pytest.fixture
def ask(tmp_path, monkeypatch):
    (package := tmp_path / "echoing").mkdir()
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(ECHO)
    monkeypatch.syspath_prepend(tmp_path)

    def ask(workers, job=b""):
        limits = {"seconds": 60, "memory_bytes": 10**9, "answer_bytes": 100}
        return [int(each) for each in workers.run("", job, **limits, check=int).split()]

    return ask


def test_each_job_has_a_fresh_process_from_one_warm_one(ask):
    workers = Workers("echoing", idle_seconds=5)
    (first, warm, _), (second, still_warm, seen) = ask(workers), ask(workers)
    assert first != second and warm == still_warm and seen == 1
    with pytest.raises(OverflowError):
        ask(workers, b"long")


def test_the_warm_worker_ends_when_it_is_idle(ask):
    workers = Workers("echoing", idle_seconds=0.05)
    ask(workers)
    warm = [each for each in psutil.Process().children() if "echoing" in each.cmdline()]
    assert not still_running([each.pid for each in warm]) and ask(workers)
