"""Lets the model read a text file again in another encoding.

Such a reading has an id of its own, like a member's. So its parts and searches need no `encoding`
argument, and any replica can make it again.
"""

import re

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.engine import notes
from mcp_gateway.engine.files.charsets import is_known_encoding
from mcp_gateway.engine.kept_files import StoredFile
from mcp_gateway.engine.presenting import read_tool

_PREFIX = "as-"
_MAX_LABEL_LENGTH = 40
_EXAMPLE = "windows-1252"


def id_with(file_id: str, encoding: str) -> str:
    """Return the id of a file as it reads in an encoding."""
    original = re.sub(rf"\.{_PREFIX}[^.]*\Z", "", file_id)
    label = re.sub(r"[^a-z0-9_-]", "-", encoding.lower()[:_MAX_LABEL_LENGTH])
    return f"{original}.{_PREFIX}{label}"


def is_reading(key: str) -> bool:
    """Tell whether the end of an id names an encoding, and not a member."""
    return key.startswith(_PREFIX)


def check(stored: StoredFile) -> None:
    """Raise InvalidParamsError if a file may not be read in another encoding."""
    if problem := _why_not(stored):
        name = notes.quote(stored.document.file.name)
        raise InvalidParamsError(f"{name} cannot be read in another encoding: {problem}.")


def named_by(key: str) -> str:
    """Return the encoding that the end of an id names. Raises InvalidParamsError."""
    encoding = key.removeprefix(_PREFIX)
    if not is_known_encoding(encoding):
        raise InvalidParamsError(
            f"That is no encoding that the gateway knows. Give one such as {_EXAMPLE}, "
            "shift_jis or utf-16le."
        )
    return encoding


def offer(stored: StoredFile, tool_name: str) -> str:
    """Say how to read a file in another encoding, if its bytes did not fit the one used."""
    if not stored.document.is_misencoded:
        return ""
    if problem := _why_not(stored):
        return f"It cannot be read in another encoding: {problem}."
    usage = read_tool.usage(tool_name, stored.id, encoding=_EXAMPLE)
    return f"To read it in another encoding, such as that of Western Windows, {usage}."


def _why_not(stored: StoredFile) -> str | None:
    document = stored.document
    if stored.is_text:
        return "its server sent it as text, so the gateway does not have its bytes"
    if not document.is_text_file:
        return "it is no text file"
    if stored.is_masked or document.holds_secret:
        return "it held a credential, which another encoding would disguise"
    if document.unchecked:
        return document.unchecked
    return None
