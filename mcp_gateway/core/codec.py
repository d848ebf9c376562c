"""JSON to and from bytes, with every number kept exactly."""

import codecs
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mcp_gateway.core import lazy
from mcp_gateway.core.messages import map_strings
from mcp_gateway.core.sizes import measure

# A float holds any decimal of this many characters exactly.
_EXACT_FLOAT_LENGTH = 15

# Of a long string, encoded at a time.
_PIECE_CHARACTERS = 1 << 18
# Where a long string was taken out. JSON has this byte only as an escape.
_GAP = b"\0"

# An escaped backslash and a whole pair are consumed too, so that only a lone half is captured.
_SURROGATE_ESCAPES = lazy.regex(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def _exact_number(literal: str) -> float | msgspec.Raw:
    if len(literal) <= _EXACT_FLOAT_LENGTH and "e" not in literal.lower():
        return float(literal)
    return msgspec.Raw(literal)


_decoder = msgspec.json.Decoder(float_hook=_exact_number)
_encoder = msgspec.json.Encoder()


def encode(value: object) -> bytes:
    return _encoder.encode(value)


def encode_framed(value: object, before: bytes = b"", after: bytes = b"\n") -> bytearray:
    """The value between a transport's delimiters, without copying a large message twice."""
    frame = bytearray(before)
    _encoder.encode_into(value, frame, -1)
    frame += after
    return frame


def encode_line(value: object) -> bytearray | Iterator[bytes]:
    """The value and a line break. One with a long string comes in pieces, each encoded when due.

    A reader then starts on a file at once, and the file is not in memory a second time.
    """
    if measure(value)[0] < _PIECE_CHARACTERS:
        return encode_framed(value)
    taken: list[str] = []

    def take_out(text: str) -> Any:
        # Only ASCII is sure to encode, and half a line could not be taken back.
        if len(text) < _PIECE_CHARACTERS or not text.isascii():
            return text
        taken.append(text)
        return msgspec.Raw(b'"%s"' % _GAP)

    rest = encode_framed(map_strings(value, take_out))
    return _with_strings(bytes(rest).split(_GAP), taken) if taken else rest


def _with_strings(around: list[bytes], strings: list[str]) -> Iterator[bytes]:
    for before, text in zip(around, strings, strict=False):
        yield before
        for start in range(0, len(text), _PIECE_CHARACTERS):
            yield encode(text[start : start + _PIECE_CHARACTERS])[1:-1]
    yield around[-1]


def decode(data: bytes | bytearray) -> Any:
    """Parse JSON. Raises ValueError, with no part of the input in its text."""
    return decode_or_mend(data)[0]


def decode_or_mend(data: bytes | bytearray) -> tuple[Any, bool]:
    """Also whether what is not Unicode had to be replaced."""
    try:
        try:
            return _decoder.decode(data), False
        except ValueError:
            # JavaScript emits half a surrogate pair when it cuts a string.
            text = _SURROGATE_ESCAPES.sub(_mend_surrogate, data.decode("utf-8-sig", "replace"))
            return _decoder.decode(text), text.encode() != data.removeprefix(codecs.BOM_UTF8)
    except RecursionError:
        raise ValueError("JSON is nested far deeper than limits.depth") from None


def _mend_surrogate(match: re.Match[str]) -> str:
    return "\ufffd" if match[1] else match[0]
