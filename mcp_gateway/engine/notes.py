"""Keeps a server's words from passing for the gateway's.

The gateway's notes and file marks open with a bracket and a few fixed words. Where a server's text
does too, "quoted " is put after the bracket. That is undone in a call's arguments, so a file that
is read and written back stays the same.
"""

import re

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.errors import RefusedError
from mcp_gateway.engine.files.spelling import decode_whole

NOTE_START = "[The gateway "
NOT_SENT = "The gateway did not send this call"
# "[FILE:id]" itself is only the word.
FILE_MARK = re.compile(r"\[FILE:(?!id\])([\w.-]++)\]")

_QUOTED = "[quoted "
# A model reads past case, spacing and invisible characters.
_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]"
# The text of a Markdown link has no room for a note's instructions.
_TARGET = r"""\([^\s()]{0,999}+(?: "[^"\n]{0,40}")?\)|\[[\w -]{0,40}\]|: ?\S{1,999}+(?![^\r\n])"""
_REST_OF_LINK = rf"(?:'s)?(?: [\w'-]{{1,24}}+){{0,3}}+\](?:{_TARGET})"
_OPENING = (
    rf"(?:quoted )*+{_GAP}{{0,8}}+"
    rf"(?:FILE:[\w.-]++\]|(?i:the{_GAP}{{1,8}}+gateway\b(?!{_REST_OF_LINK})"
    r"|end of part \d++ of \d))"
)
_LOOK_ALIKE = re.compile(rf"\[(?={_OPENING})")
_QUOTED_LOOK_ALIKE = re.compile(rf"\[quoted (?={_OPENING})")
_MAX_QUOTATIONS = 4096
_REMEMBERED = 32


def quote(text: str) -> str:
    """Mark what looks like a note in a server's text. Return the same object if nothing does."""
    return _LOOK_ALIKE.sub(_QUOTED, text) if "[" in text else text


def unquote(text: str) -> str:
    """Undo `quote`."""
    return _QUOTED_LOOK_ALIKE.sub("[", text) if _QUOTED in text else text


def is_note(text: str) -> bool:
    """Tell whether the gateway wrote a text, given that a server's would have been quoted."""
    return text.startswith(NOTE_START) and _LOOK_ALIKE.match(text) is not None


def file_mark(file_id: str) -> str:
    """Spell the mark that stands for a file in text."""
    return f"[FILE:{file_id}]"


class Quotations:
    """Quotes for one client, and records what it quoted.

    Base64 may be text that the model was shown, or a file that nothing has changed. Only the
    record tells them apart.
    """

    def __init__(self) -> None:
        self._made: BoundedTable[str, bool] = BoundedTable(_MAX_QUOTATIONS)

    def quote(self, text: str) -> str:
        quoted = quote(text)
        if quoted is not text:
            for opening in _openings(quoted):
                self._made.put(opening, True)
        return quoted

    def unquote(self, text: str) -> str:
        """Undo `quote`, also in a string that is all base64. Raises RefusedError."""
        whole = decode_whole(text) if " " not in text else None
        if whole is None or _QUOTED.encode() not in whole.data:
            return unquote(text)
        openings = _openings(whole.text)
        if not all(map(self._made.get, openings)):
            raise RefusedError(
                f'{NOT_SENT}. Its base64 holds "{_QUOTED}" before words '
                "that look like a note of the gateway's, which may have added that word. Read the "
                "file again, or send it as text."
            )
        return whole.encode(unquote(whole.text)) if openings else text


def _openings(text: str) -> set[str]:
    """Collect the start of each quotation, as far as its line and its bracket go."""
    starts = (each.end() for each in _QUOTED_LOOK_ALIKE.finditer(text))
    return {re.split(r"[\]\r\n\\]", text[at : at + _REMEMBERED])[0] for at in starts}
