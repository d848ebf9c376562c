"""Defines `gateway_read_file`, the one tool that the gateway adds, and parses its arguments."""

import json
from collections.abc import Container
from dataclasses import dataclass
from itertools import count

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.notes import unquote

NAME = "gateway_read_file"
# In place of an id.
IMAGES = "images"
_ARGUMENTS = {
    "file": ("string", "The id that an earlier result gave, or the URI of a link in one."),
    "search": ("string", "Words to find. Gives the best passages or rows, and where each is."),
    "part": ("integer", "The part of the text to return."),
    "page": ("integer", "The page to return, as text and as an image."),
    "text_only": ("boolean", "With page: leave the image out."),
    "picture": ("integer", "The picture to return, by the number in its mark."),
    "encoding": ("string", "Read a text file again in this encoding, such as windows-1252."),
}
# Codex finds a tool by the words of its description, so these include those of its name.
_DESCRIPTION = (
    "Read more of a file or a long result that the gateway has shown: search it, or read another "
    "part of its text, one page, or a picture that was left out. Numbers count from 1. The gateway "
    "also reads an attachment or an archive's entry by its id, and a link that a server sent by "
    "its URI, but no other path or URL.\n"
    "To pass a file to any other tool, write its mark, [FILE:id], in a string argument: the mark "
    "becomes the file's bytes in base64, so text that holds marks can be written back as it is. "
    f'For the marks of images that came without one, give "{IMAGES}" as the file. '
    'A mark or a note that starts with "[quoted " is only a server\'s text.'
)
_MAX_SEARCH_LENGTH = 500


@dataclass(frozen=True, slots=True)
class ReadRequest:
    """A call's arguments. A number that was not given is 0."""

    file: str
    search: str
    part: int
    page: int
    picture: int
    text_only: bool
    encoding: str

    @property
    def is_for_the_start(self) -> bool:
        return not (self.search or self.page or self.picture or self.encoding or self.part > 1)


def free_name(taken: Container[object]) -> str:
    """Choose a name for the tool. A server may have the usual one: it could be another gateway."""
    names = (f"{NAME}_{number}" if number > 1 else NAME for number in count(1))
    return next(name for name in names if name not in taken)


def definition(name: str) -> Json:
    properties = {
        key: {"type": kind, "description": text} for key, (kind, text) in _ARGUMENTS.items()
    }
    return {
        "name": name,
        "description": _DESCRIPTION,
        "inputSchema": {"type": "object", "properties": properties, "required": ["file"]},
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    }


def usage(name: str, file: str, **arguments: object) -> str:
    """Spell out a call of the tool, for the model to copy."""
    return f"call {name} with {json.dumps({'file': file, **arguments}, ensure_ascii=False)}"


def parse(arguments: Json) -> ReadRequest:
    """Check a call's arguments. Models fill unused ones with null, 0 or an empty string."""
    for key in arguments:
        if key not in _ARGUMENTS:
            known = ", ".join(_ARGUMENTS)
            raise InvalidParamsError(
                f"There is no argument {key[:50]!r}. The arguments are: {known}."
            )
    if not isinstance(arguments.get("file"), str):
        raise InvalidParamsError("Give file: the id that the earlier result gave.")
    search = arguments.get("search") or ""
    if not isinstance(search, str | int) or len(str(search)) > _MAX_SEARCH_LENGTH:
        raise InvalidParamsError(
            f"search must be some words, of at most {_MAX_SEARCH_LENGTH} characters."
        )
    search = str(search).strip()
    part, page, picture = (_parse_number(arguments, key) for key in ("part", "page", "picture"))
    if sum(map(bool, [search or part, page, picture])) > 1:
        raise InvalidParamsError("Give only one of search, part, page and picture.")
    text_only = arguments.get("text_only") in (True, "true")
    file, encoding = unquote(arguments["file"].strip()), str(arguments.get("encoding") or "")
    return ReadRequest(file, search, part, page, picture, text_only, encoding.strip())


def _parse_number(arguments: Json, key: str) -> int:
    digits = str(arguments.get(key) or 0).removesuffix(".0")  # It may be quoted.
    if not (digits.isdecimal() and len(digits) < 10):
        raise InvalidParamsError(f"{key} must be a whole number, counting from 1.")
    return int(digits)
