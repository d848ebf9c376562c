"""Reading the user's files. An error names the place and the mend, and never quotes a value."""

import difflib
import io
import json
import re
import tomllib
import typing
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from math import inf
from pathlib import Path
from typing import Any

from mcp_gateway.config.schema import Settings
from mcp_gateway.core.errors import ConfigError

_WINDOWS_PATH_HINT = (
    "In double quotes a backslash starts an escape. "
    "Put a Windows path in single quotes, or write it with forward slashes."
)
# "C:\new\tools" is valid TOML, for a path that holds a line break and a tab.
_MANGLED_PATH = re.compile(r"(?:\A|=)(?:[A-Za-z]:|\.\.?|~)[\b\t\n\f\r]")
_EXPECTED = {
    "string_type": "text in quotes",
    "bool_type": "true or false, without quotes",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "tuple_type": 'a list, such as ["a", "b"]',
    "dict_type": 'a table, such as { NAME = "value" }',
    "dataclass_type": "a table",
}


def read_text(path: Path) -> str:
    try:
        return decode(path, path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None


def decode(path: Path, content: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path}: is not UTF-8 text. Save it again with UTF-8 as its encoding.")
    return text


def read_env_file(path: Path, *, strict: bool = True) -> dict[str, str]:
    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.error and strict:
            raise ConfigError(f"{path}, line {line}: expected NAME=value, with any quotes closed.")
        if binding.key and binding.value is not None:
            if strict and _MANGLED_PATH.search(binding.value):
                raise ConfigError(f"{path}, line {line}: {_WINDOWS_PATH_HINT}")
            variables[binding.key] = binding.value
    return variables


def read_settings(path: Path) -> Settings:
    from pydantic import TypeAdapter, ValidationError

    document = parse_toml(path, read_text(path))
    problems = list(_bad_values("", document))
    try:
        # By way of JSON, where strict mode accepts a table for a dataclass and a list for a tuple.
        as_json = json.dumps(document, default=lambda _date: None)
        settings = TypeAdapter(Settings).validate_json(as_json, strict=True)
    except ValidationError as invalid:
        problems += map(_explain, invalid.errors(include_input=False))
    if problems:
        raise ConfigError("\n".join(f"{path}: {problem}" for problem in problems))
    return settings


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        position = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(position[1]) - 1] if position else ""
        if re.search(r'"[^"]*\\', line):
            hint = _WINDOWS_PATH_HINT
        elif text.lstrip().startswith("{"):
            hint = "This looks like JSON; `mcp-gateway import` converts an agent's file."
        elif "\u00a0" in line:
            hint = "Replace the no-break space on that line with an ordinary one."
        elif line.startswith("```"):
            hint = "Remove the ``` lines that were pasted with it."
        elif re.search("[\u2018\u2019\u201c\u201d]", line):
            hint = "Replace the typographic quotes with straight ones."
        else:
            hint = 'Each line is a [table] or key = value, with text in "quotes".'
        raise ConfigError(f"{path}: is not valid TOML: {error}. {hint}") from None


def _bad_values(place: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _bad_values(f"{place}.{key}".lstrip("."), item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _bad_values(f"{place}[{index}]", item)
    elif isinstance(value, str) and _MANGLED_PATH.search(value):
        yield f"{place}: {_WINDOWS_PATH_HINT}"
    elif isinstance(value, str) and "\0" in value:
        yield f"{place}: holds a NUL character. Remove it."
    elif isinstance(value, int | float) and not isinstance(value, bool) and not 0 < value < inf:
        yield f"{place}: a number must be finite and greater than 0."


def _explain(error: Mapping[str, Any]) -> str:
    location = error["loc"]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    if error["type"] == "unexpected_keyword_argument":
        keys = _keys_at(location[:-1])
        nearest = difflib.get_close_matches(location[-1].lower(), keys, n=1, cutoff=0.5)
        mend = f"Did you mean {nearest[0]}?" if nearest else f"The keys here: {', '.join(keys)}."
        return f"{place}: unknown key. {mend}"
    if error["type"] == "missing":
        return f"{place}: is missing."
    if error["type"] in _EXPECTED:
        return f"{place}: must be {_EXPECTED[error['type']]}."
    return f"{place}: {error['msg'].replace('Input should', 'must')}."


def _keys_at(location: tuple[str, ...]) -> list[str]:
    table: Any = Settings
    for key in location:
        table = (
            typing.get_type_hints(table)[key] if is_dataclass(table) else typing.get_args(table)[1]
        )
    return [each.name for each in fields(table)]
