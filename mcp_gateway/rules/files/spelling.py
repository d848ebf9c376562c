"""How a text spelled a file in base64, so that the text can be written back as it was.

A mark gets that spelling only between the characters that it was shown between. Anywhere else it
is for another reader, who expects standard base64.
"""

import re

from msgspec import Struct

from mcp_gateway.rules.files import blobs

# As a file has it, or as JSON or XML escapes it, with the next line's indentation.
LINE_BREAK = (
    r"(?:(?:\r|&#13;|&#xD;)?\n|(?:\\{1,4}+r|&#13;|&#xD;)?\\{1,4}+n)(?:[ \t]|\\{1,4}+t){0,64}+"
)
_LINE_BREAK = re.compile(LINE_BREAK)
_PLUS = re.compile(r"[+-]|\\++u002[bB]")
_SLASH = re.compile(r"[/_]|\\++(?:/|u002[fF])")
_PAD = re.compile(r"=|\\++u003[dD]")
_ESCAPE = re.compile(r"\\++(?:u00..|/)")
# So that no spelling takes much more room than the standard one.
_NARROWEST_LINE = 16
_LONGEST_ENDING = 16
_NEARBY = 200
# Enough for a short key and its quotes.
_NEIGHBOURS_BEFORE = 8


class Spelling(Struct, frozen=True):
    """One round of base64. The defaults are the standard's."""

    plus: str = "+"
    slash: str = "/"
    pad: str = "="
    # In digits, or 0 if there is one line.
    width: int = 0
    line_break: str = ""
    ending: str = ""


# Base64 twice over has two rounds, the inner one first.
Rounds = tuple[Spelling, ...]
STANDARD: Rounds = (Spelling(),)


def spelling_of(written: str, data: bytes) -> Spelling:
    """`data` is what `written` decodes to."""
    if written == blobs.encode(data):
        return Spelling()
    digits = written.rstrip()
    first_line, *rest = _LINE_BREAK.split(digits, maxsplit=1)
    width = len(_ESCAPE.sub("A", first_line))
    return Spelling(
        plus=_first(_PLUS, digits) or "+",
        slash=_first(_SLASH, digits) or "/",
        pad=_first(_PAD, digits[-_NEARBY:]),
        width=max(width, _NARROWEST_LINE) if rest else 0,
        line_break=_first(_LINE_BREAK, digits),
        ending=written[len(digits) :][:_LONGEST_ENDING],
    )


def spelled(data: bytes, rounds: Rounds) -> str:
    """The data in base64, once for each round."""
    first, *later = rounds
    text = blobs.encode(data)
    if first.width:
        lines = (text[at : at + first.width] for at in range(0, len(text), first.width))
        text = first.line_break.join(lines)
    text = text.replace("+", first.plus).replace("/", first.slash).replace("=", first.pad)
    text += first.ending
    return spelled(text.encode(), tuple(later)) if later else text


def neighbours(text: str, start: int, end: int) -> str:
    """What a mark stands between, however the text is laid out. Empty if it stands alone."""
    before = "".join(text[max(start - _NEARBY, 0) : start].split())[-_NEIGHBOURS_BEFORE:]
    after = text[end : end + _NEARBY].lstrip()[:1]
    return f"{before} {after}" if before or after else ""


def _first(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return found[0] if found else ""
