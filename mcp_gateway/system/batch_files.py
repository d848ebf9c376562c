"""Starts a Windows batch file, such as `npx`, with its arguments intact.

Windows runs one through cmd.exe, which reads the command line as a script. Inside double quotes
only `"` and `%` are special to it. A quote is doubled, so that the text after it is still inside.
Nothing escapes a `%` there, so the line is handed over in a variable, whose value is not expanded
again.
"""

import re
import sys
from collections.abc import Mapping, Sequence

from mcp_gateway.core import lazy

_VARIABLE = "MCP_GATEWAY_COMMAND"
_MAX_LINE_LENGTH = 8191
# Scripts compare such words with their own, which quotes would spoil.
_PLAIN = lazy.regex(r"[A-Za-z0-9@+./:_\\-]+")


def popen_arguments(
    command: Sequence[str], env: Mapping[str, str]
) -> tuple[Sequence[str] | str, Mapping[str, str]]:
    """Return the command and variables for `Popen`. Raises OSError if they cannot pass intact."""
    # Windows ignores dots and spaces at the end of a name.
    if sys.platform == "win32" and command[0].rstrip(". ").lower().endswith((".cmd", ".bat")):
        import win32api

        shell = rf"{win32api.GetSystemDirectory()}\cmd.exe"
        # No AutoRun commands, and no expansion of !NAME!.
        line = f'"{shell}" /d /v:off /s /c "%{_VARIABLE}%"'
        return line, {**env, _VARIABLE: command_line(command)}
    return command, env


def command_line(command: Sequence[str]) -> str:
    """Quote a command for cmd.exe. Raises OSError if it cannot be passed intact."""
    program, *arguments = command
    line = " ".join([f'"{program}"', *map(_quote, arguments)])
    if re.search(r"[\r\n\x1a]", line):
        raise _refusal("an argument with a line break")
    if len(line) > _MAX_LINE_LENGTH:
        raise _refusal(f"more than {_MAX_LINE_LENGTH} characters of arguments")
    return line


def _quote(word: str) -> str:
    # A script's own "%~1" would turn a last backslash into an escape.
    if _PLAIN.fullmatch(word) and not word.endswith("\\"):
        return word
    # The program that the batch file starts takes a backslash before a quote for an escape.
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    return '"' + word.replace('"', '""') + '"'


def _refusal(what: str) -> OSError:
    return OSError(
        0, f"a batch file cannot be given {what}. Use env, or name the program that it starts"
    )
