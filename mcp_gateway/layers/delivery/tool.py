"""The one tool that the gateway adds: its name, its description and its arguments."""

import json
from collections.abc import Container
from itertools import count

from mcp_gateway.core.errors import InvalidParams
from mcp_gateway.core.messages import Json

NAME = "gateway_read_file"
_CHOICES = {
    "part": "The part of the text to return.",
    "page": "The page to return as an image.",
    "picture": "The picture to return, by the number in its mark.",
}


def free_name(taken: Container[object]) -> str:
    """A server may have the usual name: it could be another gateway."""
    names = (f"{NAME}_{number}" if number > 1 else NAME for number in count(1))
    return next(name for name in names if name not in taken)


def definition(name: str) -> Json:
    numbers = {key: {"type": "integer", "description": text} for key, text in _CHOICES.items()}
    file = {"type": "string", "description": "The id that the earlier result gave."}
    return {
        "name": name,
        "description": (
            "Get more of a file that an earlier result showed: another part of its text, a PDF "
            "page as an image, or a picture that was left out. Give one of part, page and "
            "picture, counting from 1. It does not open paths or URLs."
        ),
        "inputSchema": {
            "type": "object",
            "properties": {"file": file, **numbers},
            "required": ["file"],
        },
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    }


def usage(name: str, file_id: str, choice: str, number: int) -> str:
    return f"call {name} with {json.dumps({'file': file_id, choice: number})}"


def parse(arguments: Json) -> tuple[str, str, int]:
    """The file's id, what is wanted of it, and its number."""
    # Models fill unused arguments with null or 0, and sometimes quote a number.
    given = {key: str(arguments[key]) for key in _CHOICES if arguments.get(key)} or {"part": "1"}
    if not isinstance(arguments.get("file"), str):
        raise InvalidParams("Give file: the id that the earlier result gave.")
    if len(given) > 1:
        raise InvalidParams("Give only one of part, page and picture.")
    ((choice, number),) = given.items()
    number = number.removesuffix(".0")
    if not (number.isdecimal() and len(number) < 10):
        raise InvalidParams(f"{choice} must be a whole number, counting from 1.")
    return arguments["file"], choice, int(number)
