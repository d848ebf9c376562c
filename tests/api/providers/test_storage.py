import json
from typing import get_args

import pytest

from mcp_gateway.providers import Converter, Provider, storable, tool_messages
from tests.support.stored_results import AWKWARD, NAMED, batch


@pytest.mark.parametrize("provider", get_args(Provider))
def test_a_stored_result_gives_the_identical_request(provider):
    results = [*NAMED[:3], *AWKWARD]
    stored = json.dumps(list(map(storable, results)), allow_nan=False, sort_keys=True)
    assert "\\u0000" not in stored
    before = tool_messages(provider, batch(results))
    after = tool_messages(provider, batch(json.loads(stored)), convert=Converter())
    assert json.dumps(after) == json.dumps(before) and "\\u0000" not in json.dumps(after)


def test_keys_that_become_alike_stay_apart():
    assert sorted(storable({"k\0": 1, "k\ufffd": 2}).values()) == [1, 2]
