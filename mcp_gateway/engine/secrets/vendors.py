"""Finds vendors' tokens: whole or broken, but not dummies, nor chance runs inside base64."""

import re
from collections.abc import Iterator

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.automata import compile_any
from mcp_gateway.engine.secrets.masks import Mask
from mcp_gateway.engine.secrets.randomness import is_plain_words, reads_as_words
from mcp_gateway.engine.secrets.spans import Rewritten
from mcp_gateway.engine.secrets.spellings import GAP, LINE_BREAK, UNSEEN
from mcp_gateway.engine.secrets.vendor_formats import FORMATS, beginning

_BEGINNING = compile_any([beginning(GAP)])
_TOKEN = re.compile("|".join(f"({prefix}(?:{rest}))" for _, prefix, rest in FORMATS), re.ASCII)
_PIECE = re.compile(rf"(?:[\w.-]++|=(?=[0-9A-F])|\\(?=_)|{UNSEEN})++", re.ASCII)
_PLAIN = re.compile(r"[\w.=-]++", re.ASCII)
_BREAK = re.compile(rf"{LINE_BREAK}{UNSEEN}*+")
_NOT_OF_THE_TOKEN = re.compile(rf"\\(?=_)|{UNSEEN}|{LINE_BREAK}")
_DUMMY = re.compile(r"example|placeholder|dummy|your[_-]|redacted|(.)\1{9}", re.IGNORECASE)
# A token starts a word, or follows an escape or a terminal's colour code.
_BOUNDARY = re.compile(
    r"(?:\A|[\W_]|\\\w|(?:%|%25|\\x|\\u00)[0-9A-Fa-f]{2}|\\u200[b-f]|\[[0-9;]*[mK])\Z", re.ASCII
)
_BASE64 = re.compile(r"[\w+/-]*+", re.ASCII)
_LINE_END = re.compile(r"\n|\r\n|\\n|\\r\\n")

_MAX_BOUNDARY_LENGTH = 20
_MAX_TOKEN_LENGTH = 8192
# Enough for the shortest form of any token, with its gaps. What is no token costs only this.
_FIRST_LOOK = 400
_MAX_LINES = 32
_MIN_LINE_WIDTH = 8
# A run of base64 that is longer than this is a file.
_MAX_RUN = 256
_WRAPPED_WIDTHS = range(60, 129)


def find_tokens(data: bytes) -> Iterator[Mask]:
    """Yield a mask for each token, with its vendor's name as the rule."""
    text, position = "", 0
    while match := _BEGINNING.search(data, position):
        effort.check()
        text = text or data.decode("latin-1")
        start = match.start()
        position = start + 1
        if not _BOUNDARY.search(text[max(start - _MAX_BOUNDARY_LENGTH, 0) : start]):
            continue
        if end := _end_of_base64(text, start):
            position = end
        elif token := _token_at(text, start, _FIRST_LOOK):
            if token.end > start + _FIRST_LOOK // 2:
                token = _token_at(text, start, _MAX_TOKEN_LENGTH) or token
            position = token.end
            if not _DUMMY.search(text, start, token.end):
                yield token


def _token_at(text: str, start: int, reach: int) -> Mask | None:
    """Read the token that begins here, over as many lines as seem to be part of it."""
    limit = start + reach
    token, position, joined, width = None, start, "", 0
    for line in range(_MAX_LINES):
        piece = _PIECE.match(text, position, limit)
        if piece is None:
            break
        letters = piece[0] if _PLAIN.fullmatch(piece[0]) else _NOT_OF_THE_TOKEN.sub("", piece[0])
        # Most formats have no fixed length, so a whole token would swallow the next line's word.
        is_full_line = line > 1 and len(letters) == width
        if token and not _continues_token(
            letters, text[piece.end() : piece.end() + 1], is_full_line
        ):
            break
        width = len(letters)
        joined += letters
        token = _TOKEN.match(joined) or token
        line_break = _BREAK.match(text, piece.end(), limit)
        position = line_break.end() if line_break else piece.end()
        is_last = line > 0 and len(letters) < _MIN_LINE_WIDTH
        if not line_break or is_last or (token and token.end() < len(joined)):
            break
    if token is None:
        return None
    end = start + token.end()
    if text[start:end] != token[0]:
        if is_plain_words(token[0]):  # A list of names, of which the first has a vendor's prefix.
            return None
        end = start + Rewritten(text[start:position], _NOT_OF_THE_TOKEN).origin(0, token.end())[1]
    return Mask(start, end, FORMATS[(token.lastindex or 1) - 1][0])


def _continues_token(letters: str, follower: str, is_full_line: bool) -> bool:
    """Tell whether the first word of a line is more of the token on the line before."""
    if follower in ("=", ":", "(") or "=" in letters or _TOKEN.match(letters):
        return False
    is_mixed = letters not in (letters.lower(), letters.upper())
    return is_full_line or (is_mixed and not (letters.istitle() or reads_as_words(letters)))


def _end_of_base64(text: str, start: int) -> int | None:
    """Return where the run of base64 ends, if this place is inside an encoded file."""
    before = text[max(start - _MAX_RUN, 0) : start]
    left = _run_length(before[::-1])
    # One character before it is a diff's sign.
    if left > 1 and left + _run_length(text[start : start + _MAX_RUN]) > _MAX_RUN:
        return start + _run_length(text, start)
    if "\n" not in before and "\\n" not in before:
        return None
    *_, previous, own = _LINE_END.split(before)
    previous = previous[len(previous) - _run_length(previous[::-1]) :]
    if len(previous) not in _WRAPPED_WIDTHS or _run_length(own) < len(own):
        return None
    right = _run_length(text[start : start + _MAX_RUN])
    is_wrapped = len(own) + right == len(previous) and not _TOKEN.search(previous)
    return start + right if is_wrapped else None


def _run_length(text: str, start: int = 0) -> int:
    run = _BASE64.match(text, start)
    return run.end() - start if run else 0
