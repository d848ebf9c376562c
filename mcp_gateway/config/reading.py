"""Reads the user's files. An error says where and what to do, and never quotes a value."""

import io
import re
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any

from mcp_gateway.config.schema import Settings
from mcp_gateway.config.validation import Validator
from mcp_gateway.core import lazy
from mcp_gateway.core.errors import ConfigError

_FENCE = lazy.regex(r"^[ \t]*(```|~~~)", re.MULTILINE)
_WINDOWS_PATH_HINT = (
    "In double quotes a backslash starts an escape. "
    "Put a Windows path in single quotes, or write it with forward slashes."
)
# "C:\new\tools" is valid TOML, for a path that holds a line break and a tab.
_MANGLED_PATH = lazy.regex(r"(?:\A|=)(?:[A-Za-z]:|\.\.?|~)[\b\t\n\f\r]")


def read_text(path: Path) -> str:
    """Read a UTF-8 file. Raises ConfigError."""
    try:
        return decode(path, path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None


def decode(path: Path, content: bytes) -> str:
    """Decode a file's bytes as UTF-8, without any BOM. Raises ConfigError."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path}: is not UTF-8 text. Save it again with UTF-8 as its encoding.")
    return text


def check_no_fence(path: Path, text: str) -> None:
    """Raise ConfigError if text that did not parse was pasted with its Markdown fence."""
    if fence := _FENCE.search(text):
        line = text.count("\n", 0, fence.start()) + 1
        raise ConfigError(
            f"{path}, line {line}: it was pasted with its Markdown fence. "
            f"Remove the {fence[1]} lines, and any text outside them."
        ) from None


def read_env_file(path: Path, *, strict: bool = True) -> dict[str, str]:
    """Read NAME=value lines. A bad line raises ConfigError if `strict`, or else is skipped."""
    from dotenv.parser import parse_stream

    variables, text = {}, read_text(path)
    for binding in parse_stream(io.StringIO(text)):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if strict and (binding.error or binding.value is None) and _FENCE.search(source):
            check_no_fence(path, text)
        if binding.error and strict:
            raise ConfigError(f"{path}, line {line}: expected NAME=value, with any quotes closed.")
        if binding.key and binding.value is not None:
            if strict and _MANGLED_PATH.search(binding.value):
                raise ConfigError(f"{path}, line {line}: {_WINDOWS_PATH_HINT}")
            variables[binding.key] = binding.value
    return variables


def read_settings(path: Path) -> Settings:
    """Read a gateway.toml as written, with no variable expanded. Raises ConfigError."""
    document = parse_toml(path, read_text(path))
    validator = Validator()
    settings = validator.build("", document, Settings)
    problems = [*_bad_values("", document), *validator.problems]
    if problems or settings is None:
        raise ConfigError("\n".join(f"{path}: {problem}" for problem in problems))
    return settings


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    """Parse TOML, or raise ConfigError with the likely cause."""
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        check_no_fence(path, text)
        position = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(position[1]) - 1] if position else ""
        if re.search(r'"[^"]*\\', line):
            hint = _WINDOWS_PATH_HINT
        elif text.lstrip().startswith("{"):
            hint = "This looks like JSON; `mcp-gateway import` converts an agent's file."
        elif "\u00a0" in line:
            hint = "Replace the no-break space on that line with an ordinary one."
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
