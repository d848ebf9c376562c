import re

import pytest

from mcp_gateway import providers
from tests.support.agent_files import examples_in
from tests.support.setups import SAMPLES, TESTS

PAGE = (TESTS.parent / "docs" / "library.md").read_text("utf-8")
EXAMPLES = [text for _, text in examples_in("library.md", "Files in your own agent")]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_does_what_it_asserts(example, monkeypatch):
    assert "assert " in example
    monkeypatch.chdir(SAMPLES)
    exec(example, {})


def test_the_page_lists_the_whole_public_api():
    table = PAGE.partition("## Functions")[2].partition("## Providers")[0]
    assert sorted(re.findall(r"^\| `(\w+)", table, re.MULTILINE)) == sorted(providers.__all__)
