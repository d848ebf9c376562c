from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_gateway.engine.secrets import automata

BYTES = st.lists(st.sampled_from(b"a.\n\xff"), min_size=1, max_size=30).map(bytes)


@settings(max_examples=50)
@given(st.sets(BYTES.map(lambda each: each[:3]), min_size=1), BYTES)
def test_strings_are_found_alike_where_aho_corasick_is_not_installed(strings, data):
    usual = list(automata.StringSet(strings).spans(data))
    with patch.object(automata, "_HAS_AHO_CORASICK", False):
        assert list(automata.StringSet(strings).spans(data)) == usual


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 0.75, 1])
def test_a_match_is_found_wherever_it_stands_in_large_data(share):
    patterns = automata.PatternSet({"wrapped": [r"be\s*gin"], "absent": ["end"]})
    filler, match = 1_000_000, b"be" + b"\n" * 9000 + b"gin"
    before = int(filler * share)
    assert set(patterns.matching(b"." * before + match + b"." * (filler - before))) == {"wrapped"}
