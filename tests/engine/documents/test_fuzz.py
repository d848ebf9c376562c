"""Seeded fuzzing of the gateway's own readers. Whatever a file holds, no secret in it is shown."""

import io
import random
import zipfile

import pytest

from mcp_gateway.core.errors import InvalidParamsError
from tests.support import containers
from tests.support.containers import mail, outlook, tarred, zipped
from tests.support.converting import convert
from tests.support.documents import pdf
from tests.support.setups import SECRET

INSIDE = {"key.txt": f" {SECRET} ".encode()}
PAGE = f"<ol><li>a<table><tr><td rowspan=2>b<td colspan=3>{SECRET}<tr><td>c</table><math><mi>x"
SEEDS = {
    "a.eml": lambda: bytes(mail(INSIDE, html=PAGE)),
    "a.msg": lambda: outlook(INSIDE),
    "a.rtf": lambda: containers.rtf_with(*next(iter(INSIDE.items()))),
    "a.tar": lambda: tarred(INSIDE)[:2048],
    "a.html": PAGE.encode,
    "a.xlsb": containers.binary_workbook,
    "a.epub": lambda: containers.book(PAGE),
    "a.db": lambda: containers.database(("key", SECRET), *[("other words", 1.5)] * 99),
}


def damaged(rng, data):
    if data.startswith(b"PK"):  # Or only its checksums would be tried.
        archive = zipfile.ZipFile(io.BytesIO(data))
        parts = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(parts))
        return zipped(parts | {name: damaged(rng, parts[name])})
    data = bytearray(data)
    start = data.find(SECRET.encode())
    kept = range(start, start + len(SECRET)) if start >= 0 else ()
    places = [at for at, byte in enumerate(data) if byte not in (0, 255) and at not in kept]
    for at in rng.sample(places, 2):
        data[at] = rng.choice([0, 1, 127, 128, 255, *b'9<"\n\\}'])
    return bytes(data)


@pytest.mark.parametrize("name", SEEDS)
def test_a_damaged_file_is_read_or_gets_a_note_and_never_crashes_its_reader(name):
    rng, seed = random.Random(name), SEEDS[name]()
    read = 0
    for _ in range(15):
        file = convert(name, damaged(rng, seed))
        shown = file.heading + file.text
        try:
            shown += file.member(1).text
        except InvalidParamsError as error:
            shown += str(error)
        assert SECRET not in shown and "files.convert_" not in shown
        read += not file.document.problem
    assert read


@pytest.mark.parametrize("seed", range(4))
def test_laying_a_page_out_loses_no_word_wherever_words_and_rules_lie(seed):
    rng, written = random.Random(seed), []

    def draw(canvas):
        xs = [40 + 75 * n for n in range(7)]
        ys = [rng.randrange(50, 800, 16) for _ in range(9)]
        for x, y in sorted({(rng.choice(xs), rng.choice(ys)) for _ in range(40)}, key=hash):
            written.append(f"{rng.choice(['w', ''])}{len(written) + 10_000}")
            canvas.drawString(x + rng.choice([2, 2, 20]), y + 4, written[-1])
        for _ in range(rng.choice([0, 6, 20])):
            (left, right), (bottom, top) = rng.sample(xs, 2), rng.sample(ys, 2)
            canvas.line(left, top, right, top)
            canvas.line(left, top, left, bottom)

    text = convert("a.pdf", pdf(*[draw] * 25)).text
    assert "| --- |" in text and [word for word in written if word not in text] == []
