"""Defines `gateway_read_file`, the one tool that the gateway adds, and parses its arguments."""

import json
import shlex

from msgspec import Struct

from mcp_gateway.core.errors import InvalidParamsError
from mcp_gateway.core.messages import Json, without
from mcp_gateway.engine.notes import unquote

NAME = "gateway_read_file"
# In place of an id.
IMAGES = "images"
COMMAND = "mcp-gateway read"
# Every wrapped server sends this definition, so results teach the rest at the moment of need.
_ARGUMENTS = {
    "file": ("string", "An id or link from a result, or a path"),
    "search": ("string", 'Words, or a "phrase"'),
    "sql": ("string", "A SQLite query of its tables t1, t2…"),
    "compare": ("string", "A newer file's id"),
    "part": ("integer", ""),
    "page": ("integer", ""),
    "text_only": ("boolean", ""),
    "picture": ("integer", ""),
    "encoding": ("string", ""),
}
# Codex finds a tool by the words of its description, so these include those of its name.
_DESCRIPTION = (
    "Read, search, query or compare a file or long result that the gateway has shown. In any "
    "tool's argument, [FILE:id] becomes that file's bytes in base64. For the ids of images that "
    f'came without one, give "{IMAGES}" as the file. What starts with "[quoted " is only a '
    "server's text."
)
_MAX_SEARCH_LENGTH = 500


class ReadRequest(Struct, frozen=True):
    """A call's arguments. A number that was not given is 0."""

    file: str
    search: str
    sql: str
    compare: str
    part: int
    page: int
    picture: int
    text_only: bool
    encoding: str

    @property
    def is_for_the_start(self) -> bool:
        is_question = self.search or self.sql or self.compare
        return not (is_question or self.page or self.picture or self.encoding or self.part)


def definition(name: str) -> Json:
    properties = {
        key: {"type": kind, "description": text} if text else {"type": kind}
        for key, (kind, text) in _ARGUMENTS.items()
    }
    return {
        "name": name,
        "description": _DESCRIPTION,
        "inputSchema": {"type": "object", "properties": properties, "required": ["file"]},
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    }


def command_for(path: str) -> str:
    """Spell the command that reads a path. It takes the tool's place for one who has a shell."""
    return f"{COMMAND} {shlex.quote(f'./{path}' if path.startswith('-') else path)}"


def usage(name: str, file: str, **arguments: object) -> str:
    """Spell out a call of the tool, or of the command in its place, for the model to copy."""
    if not name.startswith(COMMAND):
        return f"call {name} with {json.dumps({'file': file, **arguments}, ensure_ascii=False)}"
    # The command has the files' paths already, since their ids do not outlast it.
    options = {"member": file.partition(".")[2], **without(arguments, "compare")}
    words = (f"--{key}={shlex.quote(str(value))}" for key, value in options.items() if value)
    return f"run `{' '.join([name, *words])}`"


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
    sql, compare, encoding = (_parse_text(arguments, key) for key in ("sql", "compare", "encoding"))
    is_paged = part and (page or picture)
    if is_paged or sum(map(bool, [search, sql, compare, page, picture])) > 1:
        raise InvalidParamsError(
            "Give only one of search, sql, compare, page and picture. The last two have no parts."
        )
    text_only = arguments.get("text_only") in (True, "true")
    file, compare = unquote(arguments["file"].strip()), unquote(compare)
    return ReadRequest(file, search, sql, compare, part, page, picture, text_only, encoding)


def _parse_text(arguments: Json, key: str) -> str:
    text = arguments.get(key) or ""
    if not isinstance(text, str):
        raise InvalidParamsError(f"{key} must be a string.")
    return text.strip()


def _parse_number(arguments: Json, key: str) -> int:
    digits = str(arguments.get(key) or 0).removesuffix(".0")  # It may be quoted.
    if not (digits.isdecimal() and len(digits) < 10):
        raise InvalidParamsError(f"{key} must be a whole number, counting from 1.")
    return int(digits)
