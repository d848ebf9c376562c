"""Telling a `[FILE:id]` that is meant as the file's bytes from one that only speaks of the file."""

import re

from mcp_gateway.core.codec import encode
from mcp_gateway.engine.write_back.arguments import Argument

_REACH = 200
_DATA_URI = re.compile(r"base64,\Z")
_OPENS_A_VALUE = re.compile(r"""(?:[=:(\[,]\s*[bu]?\\*["']|[=(] ?`|<[\w:-]+(?: [^<>]*)?>\s*)\Z""")
_CLOSES_A_VALUE = re.compile(r"""\\*["'`]|\s*</""")
_OPENS_A_SETTING = re.compile(r"(?:\A|\n)[ \t]*(?:(?:export |- )?[\w.-]+ ?[:=] ?)?\Z")
_ENDS_A_LINE = re.compile(r"[ \t]*(?:\r?\n|\Z)")
_DECODES = re.compile(r"base64 +(?:-[dD]|--decode)|b64decode|atob\(|FromBase64")
_BASE64 = re.compile(rb'(?i)base[ _-]?64|b64|"format":"byte"')


def is_in_use(mark: re.Match[str], argument: Argument) -> bool:
    """Tell whether a mark stands where a value does, and not in a sentence."""
    text, (start, end) = mark.string, mark.span()
    before = text[max(start - _REACH, 0) : start]
    if mark[0] == text.strip() or _DATA_URI.search(before):
        return True
    if argument.is_prose:
        return False
    if _OPENS_A_VALUE.search(before) and _CLOSES_A_VALUE.match(text, end):
        return True
    if argument.file and argument.is_content:
        return bool(_OPENS_A_SETTING.search(before) and _ENDS_A_LINE.match(text, end))
    return _DECODES.search(text) is not None


def speaks_of_base64(value: object) -> bool:
    return _BASE64.search(encode(value)) is not None
