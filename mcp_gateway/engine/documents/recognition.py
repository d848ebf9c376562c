"""Reads an image's words by OCR, and masks secrets even where they were misread."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from msgspec import msgpack

from mcp_gateway.engine.documents.jobs import Block, Image, Job, UnreadableFileError
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.running import run
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.secrets.spans import Span, merged

# What OCR mistakes for each other.
_ALIKE = str.maketrans("oqilszbg", "00115289")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# Anything shorter would be found, give or take a letter, in ordinary text.
_MIN_VALUE_LENGTH = 8
_MAX_TEXT_LENGTH = 20_000


@dataclass(frozen=True, slots=True)
class Recognised:
    """What OCR made of one image."""

    text: str = ""
    holds_secret: bool = False
    # Why it could not be read, and so could not be checked.
    problem: str | None = None


@cache
def is_installed() -> bool:
    """Tell whether the ocr extra is there, without importing it."""
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def recognise(
    image: Image, redactor: Redactor, limits: ConversionLimits, check: Callable[[], object]
) -> Recognised:
    """Have a worker read an image, and mask what it read."""
    try:
        outcome = run(Job("read", "ocr", "", image.media_type, image.data, limits), check)
    except UnreadableFileError as error:
        return Recognised(problem=redactor.redact(str(error)))
    blocks = (each for batch in outcome.batches for each in msgpack.decode(batch, type=list[Block]))
    text = "".join(block.text for block in blocks)
    masked = redactor.redact(text)
    for start, end in reversed(merged(near_misses(masked, redactor.values))):
        masked = masked[:start] + redactor.mask_for(masked[start:end]) + masked[end:]
    return Recognised(masked[:_MAX_TEXT_LENGTH], masked != text)


def near_misses(text: str, values: Iterable[str]) -> Iterator[Span]:
    """Find the values in a text, with up to one character in six wrong."""
    from rapidfuzz.fuzz import partial_ratio_alignment

    places = [found.start() for found in _LETTER_OR_DIGIT.finditer(text)]
    plain = _simplify(text)
    for value in map(_simplify, values):
        if len(value) < _MIN_VALUE_LENGTH:
            continue
        # Padded, because of two strings the shorter is looked for in the longer.
        rest = plain + " " * len(value)
        while found := partial_ratio_alignment(value, rest, score_cutoff=83):
            start, end = found.dest_start, min(found.dest_end, len(places))
            yield places[start], places[end - 1] + 1
            rest = rest[:start] + " " * (end - start) + rest[end:]


def _simplify(text: str) -> str:
    return "".join(each.lower()[0] for each in _LETTER_OR_DIGIT.findall(text)).translate(_ALIKE)
