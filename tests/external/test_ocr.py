"""The ocr extra, which is too large and too slow to be in every test's environment."""

import io
import subprocess
import sys
import tomllib

import pypdfium2
import pytest
from reportlab.lib.utils import ImageReader

from tests.support.documents import pdf, saved
from tests.support.found import untagged
from tests.support.reading import TOOL, file, file_id, images, words
from tests.support.setups import SECRET, TESTS, b64

pytestmark = pytest.mark.external

INSTALL_PATIENCE = 900
# One letter is wrong, as OCR would have it.
GARBLED = SECRET.replace("v", "y")


@pytest.fixture(scope="module")
def extra(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ocr")
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text("utf-8"))["project"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
    needed = project["optional-dependencies"]["ocr"]
    subprocess.run([*install, *needed], check=True, timeout=INSTALL_PATIENCE)
    return str(folder)


def reader(lab, extra, **files):
    config = lab.config(files={"deliver": "text", **files})
    agent = lab.attach("-c", config, env={"PYTHONPATH": extra})
    agent.open()
    return agent


def photograph(line):
    page = pypdfium2.PdfDocument(pdf([line]))[0]
    return saved(page.render(scale=2, crop=(0, 700, 250, 0)).to_pil(), "PNG")


def scanned(*lines):
    def page(line):
        picture = ImageReader(io.BytesIO(photograph(line)))
        return lambda canvas: canvas.drawImage(picture, 0, 0, 345, 142)

    return pdf(*map(page, lines), pagesize=(345, 142))


def test_a_scan_is_read_page_by_page_and_a_page_with_a_secret_is_withheld(lab, extra):
    agent = reader(lab, extra)
    data = scanned("Amber falcon ledger", f"The key is {GARBLED} today", "Last page")
    script = {"result": {"content": [file("scan.pdf", data)]}}
    result = agent.response(agent.start_act(script, _meta={"progressToken": 7}))["result"]
    shown = words(result)
    assert "Amber falcon ledger" in shown and "The key is [REDACTED] today" in untagged(shown)
    assert len(images(result)) == 1 and "original is withheld" in shown and "Last page" not in shown
    assert "page 1 of scan.pdf" in agent.expect("notifications/progress")["params"]["message"]
    assert not images(agent.call(TOOL, file=file_id(result), page=2))
    assert "Last page" in words(agent.call(TOOL, file=file_id(result), part=2))


def test_a_screenshot_is_withheld_only_if_it_shows_a_secret(lab, extra):
    clean, leaky = (
        {"type": "image", "mimeType": "image/png", "data": b64(photograph(line))}
        for line in ("Nothing here", f"export KEY={SECRET}")
    )
    agent = reader(lab, extra)
    assert agent.echo(clean)["content"] == [clean]
    result = agent.echo(leaky)
    assert not images(result) and "KEY=[REDACTED" in words(result)
    assert len(images(reader(lab, extra, ocr="scans").echo(leaky))) == 1
