"""Messages with long strings, which are encoded in pieces and decoded by a short cut."""

import json

import pytest

from mcp_gateway.core.codec import decode, decode_around_base64, encode, encode_line
from mcp_gateway.core.framing import BadFrame, Bounds, LineFramer

LONG = 'a "quote", a \\, a \0 and a\nbreak ' * 20_000
FILE = "Ab0+/9zZ" * 40_000


@pytest.mark.parametrize(
    "message",
    [
        {"id": 1, "result": {"blob": LONG}},
        {"a": [LONG, "\0", LONG, {"\0": LONG[1:]}], "b": 1.5},
        [{"text": LONG + "é"}, {"text": LONG}],
        {LONG: LONG},
        [LONG, LONG + "\ud800😀"],
    ],
    ids=["one", "several", "beside one that is not ASCII", "as a key too", "half a pair"],
)
def test_long_strings_come_in_pieces_that_make_one_line_of_the_same_json(message):
    pieces = list(encode_line(message))
    line = b"".join(pieces)
    assert len(pieces) > 3 and all(pieces)
    assert line.index(b"\n") == len(line) - 1
    assert json.loads(line) == message


def framed(line, **bounds):
    (frame,) = LineFramer(Bounds(10_000_000, **bounds)).feed(line + b"\n")
    return frame


def with_files(template):
    return template.replace("FILE", FILE).encode()


@pytest.mark.parametrize(
    "template",
    [
        '{"blob":"FILE"}',
        '{"a":["FILEAA==","x\\"","FILEFILE"],"b":0.1000000000000000000001,"c":1.5,"d":"é"}',
        '{"a":"FILE\\n","b":"FILE","a":"FILEAAAA"}',
    ],
)
def test_files_take_the_short_cut_to_the_same_value(template):
    line = with_files(template)
    assert encode(decode_around_base64(line, 1_000_000)) == encode(decode(line))


@pytest.mark.parametrize(
    "template",
    [
        '{"FILE":1}',
        '{"a":"he said \\"FILE"}',
        '{"a":"FILE\\""}',
        '{"a":"FILE","b":"\\ud800"}',
        '{"a":"FILEA"}',
        '["FILE"]',
    ],
)
def test_base64_in_other_places_is_read_as_any_json_is(template):
    line = with_files(template)
    assert framed(line).value == decode(line)


@pytest.mark.parametrize(
    "template",
    [
        '{"a":"x"FILE"y"}',
        '{"a":-"FILE"}',
        '{"a":"FILE"1}',
        '{"a":"FILE"',
        '{"a":"FILE","b":' + "[" * 100_000 + "]" * 100_000 + "}",
    ],
    ids=["outside a string", "after a sign", "before a digit", "cut off", "too deep"],
)
def test_what_is_not_json_does_not_become_so_by_the_short_cut(template):
    line = with_files(template)
    frame = framed(line)
    assert isinstance(frame, BadFrame) and frame.text == line.decode()


def test_the_values_beside_a_file_are_counted():
    assert framed(with_files('{"a":"FILE","b":[' + "0," * 100 + "0]}"), values=100).is_too_large


@pytest.mark.parametrize("place", ["{}AAAFILE", "FILEAAA{}", "FILEAA=={}AAA", "FILE{0}{0}{0}{0}"])
def test_no_character_that_needs_an_escape_passes_for_base64(place):
    for character in map(chr, [*range(0x20), *b'"\\']):
        text = place.format(character).replace("FILE", FILE)
        assert json.loads(b"".join(encode_line(text))) == text
        assert decode_around_base64(b'{"a":"%s"}' % text.encode(), 1_000_000) is None
