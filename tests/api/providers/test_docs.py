import re

import pytest

from mcp_gateway import providers
from tests.support.setups import SAMPLES, TESTS

PAGE = (TESTS.parent / "docs" / "providers.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_does_what_it_asserts(example, monkeypatch):
    assert "assert " in example
    monkeypatch.chdir(SAMPLES)
    exec(example, {})


def test_the_page_lists_the_whole_public_api():
    table = PAGE.partition("## Functions")[2].partition("## Providers")[0]
    assert sorted(re.findall(r"^\| `(\w+)", table, re.MULTILINE)) == sorted(providers.__all__)
