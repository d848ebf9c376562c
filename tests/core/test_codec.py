"""A message that is encoded in pieces."""

import json

import pytest

from mcp_gateway.core.codec import encode_line

LONG = 'a "quote", a \\, a \0 and a\nbreak ' * 20_000


@pytest.mark.parametrize(
    "message",
    [
        {"id": 1, "result": {"blob": LONG}},
        {"a": [LONG, "\0", LONG, {"\0": LONG[1:]}], "b": 1.5},
        [{"text": LONG + "é"}, {"text": LONG}],
        {LONG: LONG},
    ],
    ids=["one", "several", "beside one that is not ASCII", "as a key too"],
)
def test_long_strings_come_in_pieces_that_make_one_line_of_the_same_json(message):
    pieces = list(encode_line(message))
    line = b"".join(pieces)
    assert len(pieces) > 3 and all(pieces)
    assert line.index(b"\n") == len(line) - 1
    assert json.loads(line) == message


def test_a_string_that_cannot_be_encoded_fails_before_any_piece_is_given():
    with pytest.raises(UnicodeEncodeError):
        encode_line([LONG, LONG + "\ud800"])
