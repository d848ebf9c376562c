"""Converts JSON to and from bytes, with every number kept exactly.

msgspec looks at a string byte by byte. A file is a long string of base64, which needs no escapes
and which pybase64 recognises several times faster, so it is copied round msgspec both ways.
"""

import codecs
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from mcp_gateway.core import lazy
from mcp_gateway.core.messages import estimate_size, map_strings

# A float holds any decimal of this many characters exactly.
_MAX_EXACT_FLOAT_LENGTH = 15
MIN_LONG_STRING = 1 << 18
# Of a long string, handled at a time. This much stays in the processor's cache.
_PIECE_LENGTH = 1 << 16
# Where a long string was taken out. JSON has this byte only as an escape.
_GAP = b"\0"

# An escaped backslash and a whole pair are consumed too, so that only a lone half is captured.
_SURROGATE_ESCAPES = lazy.regex(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
# Python's `json` writes these, and JSON does not have them. A string is consumed whole.
_NON_FINITE = lazy.regex(r'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity', re.DOTALL)
# NaN mostly stands for a missing value. An infinity is a value, which null would lose.
_NON_FINITE_AS_JSON = {"NaN": "null", "Infinity": '"Infinity"', "-Infinity": '"-Infinity"'}


def _exact_number(literal: str) -> float | msgspec.Raw:
    if len(literal) <= _MAX_EXACT_FLOAT_LENGTH and "e" not in literal.lower():
        return float(literal)
    return msgspec.Raw(literal)


_decoder = msgspec.json.Decoder(float_hook=_exact_number)
_encoder = msgspec.json.Encoder()
encode = _encoder.encode


def encode_framed(value: object, before: bytes = b"", after: bytes = b"\n") -> bytearray:
    """Encode a value between a transport's delimiters, without copying a large message twice."""
    frame = bytearray(before)
    _encoder.encode_into(value, frame, -1)
    frame += after
    return frame


def encode_line(value: object) -> bytearray | Iterator[bytes]:
    """Encode a value and a line break. With a long string, return pieces, each encoded when due.

    A reader then starts on a file at once, and the file is not in memory a second time.
    """
    if estimate_size(value)[0] < MIN_LONG_STRING:
        return encode_framed(value)
    taken: list[str] = []

    def take_out(text: str) -> Any:
        if len(text) < MIN_LONG_STRING:
            return text
        taken.append(text)
        return msgspec.Raw(b'"%s"' % _GAP)

    rest = encode_framed(map_strings(value, take_out))
    return _fill_gaps(bytes(rest).split(_GAP), taken) if taken else rest


def _fill_gaps(around: list[bytes], strings: list[str]) -> Iterator[bytes]:
    for before, text in zip(around, strings, strict=False):
        yield before
        is_base64 = text.isascii()
        for start in range(0, len(text), _PIECE_LENGTH):
            piece = text[start : start + _PIECE_LENGTH]
            is_base64 = is_base64 and _is_base64(data := piece.encode())
            yield data if is_base64 else _escape(piece)
    yield around[-1]


def _escape(text: str) -> bytes:
    """Encode the inside of a string. This cannot fail, since half a line cannot be taken back."""
    try:
        return encode(text)[1:-1]
    except UnicodeEncodeError:
        return json.dumps(text)[1:-1].encode()


def decode(data: bytes | bytearray) -> Any:
    """Parse JSON. Raises ValueError, with no part of the input in its text."""
    return decode_or_repair(data, non_finite=False)[0]


def decode_or_repair(data: bytes | bytearray, *, non_finite: bool = True) -> tuple[Any, bool]:
    """Parse JSON, and also return whether something had to be replaced.

    That is whatever is not Unicode, and with `non_finite` a bare NaN or Infinity.
    """
    try:
        try:
            return _decoder.decode(data), False
        except ValueError:
            # JavaScript emits half a surrogate pair when it cuts a string.
            text = data.decode("utf-8-sig", "replace")
            text = _SURROGATE_ESCAPES.sub(lambda found: "\ufffd" if found[1] else found[0], text)
            if non_finite and ("NaN" in text or "Infinity" in text):
                text = _NON_FINITE.sub(lambda x: _NON_FINITE_AS_JSON.get(x[0], x[0]), text)
            return _decoder.decode(text), text.encode() != data.removeprefix(codecs.BOM_UTF8)
    except RecursionError:
        raise ValueError("JSON is nested far deeper than limits.depth") from None


def decode_around_base64(data: bytes | bytearray, max_other_bytes: int) -> Any:
    """Parse valid JSON that is mostly long strings of base64. Return None for any other input.

    A number that no peer can guess stands in for each string, and the hook for floats swaps it
    back. It is put between line breaks, so parsing fails unless it stands where a value may.
    """
    view, strings, rest, copied = memoryview(data), {}, [], 0
    for start, end in _long_quoted_spans(data):
        if _is_base64(view[start:end]):
            number = f"0.{int.from_bytes(os.urandom(16))}"
            strings[number] = str(view[start:end], "latin-1")
            rest += [view[copied : start - 1], memoryview(f"\n{number}\n".encode())]
            copied = end + 1
    rest.append(view[copied:])
    if not strings or sum(map(len, rest)) > max_other_bytes:
        return None
    decoder = msgspec.json.Decoder(float_hook=lambda text: strings.get(text) or _exact_number(text))
    try:
        return decoder.decode(b"".join(rest))
    except (ValueError, RecursionError):
        return None


def _long_quoted_spans(data: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each long run between two quotes, by probing at intervals."""
    after = 0
    while (end := data.find(b'"', after + MIN_LONG_STRING)) != -1:
        start = data.rfind(b'"', after, after + MIN_LONG_STRING) + 1
        if start and end - start >= MIN_LONG_STRING:
            yield start, end
        after = end + 1


def _is_base64(data: bytes | memoryview) -> bool:
    import pybase64

    try:
        for start in range(0, len(data), _PIECE_LENGTH):
            pybase64.b64decode(data[start : start + _PIECE_LENGTH], validate=True)
    except ValueError:
        return False
    return True
