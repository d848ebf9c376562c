"""Keeping a server's words from passing for the gateway's.

The gateway's notes and file marks open with a bracket and a few fixed words. Where a server's text
does too, "quoted " is put after the bracket. That is undone in a call's arguments, so a file that
is read and written back stays the same.
"""

import re

NOTE_START = "[The gateway "
# "[FILE:id]" itself is only the word.
FILE_MARK = re.compile(r"\[FILE:(?!id\])([\w.-]++)\]")

_QUOTED = "[quoted "
# A model reads past case, spacing and invisible characters.
_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]"
_OPENING = (
    rf"(?:quoted )*+{_GAP}{{0,8}}+"
    rf"(?:FILE:[\w.-]++\]|(?i:the{_GAP}{{1,8}}+gateway\b|end of part \d++ of \d))"
)
_LOOK_ALIKE = re.compile(rf"\[(?={_OPENING})")
_QUOTED_LOOK_ALIKE = re.compile(rf"\[quoted (?={_OPENING})")


def quote(text: str) -> str:
    """A server's text, with nothing that looks like a note. The same object if it had none."""
    return _LOOK_ALIKE.sub(_QUOTED, text) if "[" in text else text


def unquote(text: str) -> str:
    """What `quote` was given."""
    return _QUOTED_LOOK_ALIKE.sub("[", text) if _QUOTED in text else text


def file_mark(file_id: str) -> str:
    return f"[FILE:{file_id}]"
