"""JSON to and from bytes, with every number kept exactly."""

import codecs
import re
from typing import Any

import msgspec

from mcp_gateway.core import lazy

# A float holds any decimal of this many characters exactly.
_EXACT_FLOAT_LENGTH = 15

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
