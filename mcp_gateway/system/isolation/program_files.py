"""Finds the files that a program needs: its installation, its interpreter and its script."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from mcp_gateway.system.processes import Program, find_command

# Beside a `bin` folder. Not `share`, `etc` or `var`, where programs keep their users' data.
_INSTALLED = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_SCRIPTS = (".py", ".pyz", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".pl", ".jar")
_INTERPRETER = re.compile(r"#! *(?:\S*/env +(?:-S +)?)?(\S+)")
# Where the interpreter's path is too long for the first line, pip and uv start it from the second.
_INTERPRETER_BY_SHELL = re.compile(r"""#!/bin/sh\n'''exec' ["']?(/[^"'\n]+?)["']? "\$0\"""")
_BASE_PYTHON = re.compile(r"^home *= *(/.*\S)", re.MULTILINE)
_HEAD_BYTES = 2048


class ProgramFiles:
    """Yields paths that need not exist. It believes no file for which `may_change` holds."""

    def __init__(self, program: Program, may_change: Callable[[Path], bool]) -> None:
        self._program = program
        self._may_change = may_change
        self._seen: set[Path] = set()

    def __iter__(self) -> Iterator[Path]:
        command, *arguments = self._program.command
        yield from self._of_program(Path(command))
        # Only the first that is no option: later ones are what the server works on.
        first = next((each for each in arguments if not each.startswith("-")), "")
        script = Path(self._program.cwd or "/", first)
        if first.endswith(_SCRIPTS) and os.path.isfile(script):  # noqa: PTH113 (never raises)
            yield script
            yield from _packages_around(script)

    def _of_program(self, path: Path) -> Iterator[Path]:
        if path in self._seen:
            return
        self._seen.add(path)
        yield path
        yield from _packages_around(path)
        yield from _installed_with(path.parent)
        environment = path.parent.parent / "pyvenv.cfg"
        if base := _BASE_PYTHON.search(self._head(environment)):
            yield from _installed_with(Path(base[1]))
        if self._may_change(path):
            return
        if path.is_symlink():
            yield from self._of_program(
                Path(os.path.normpath(path.parent.resolve() / path.readlink()))
            )
            return
        head = self._head(path)
        named = _INTERPRETER_BY_SHELL.match(head) or _INTERPRETER.match(head)
        interpreter = named and find_command(named[1], self._program.env)
        if interpreter:
            yield from self._of_program(Path(interpreter).absolute())

    def _head(self, path: Path) -> str:
        try:
            if self._may_change(path) or self._may_change(path.resolve()):
                return ""
            with path.open("rb") as file:
                return os.fsdecode(file.read(_HEAD_BYTES))
        except OSError:
            return ""


def _installed_with(folder: Path) -> Iterator[Path]:
    if folder.name == "bin" and folder.parent != Path.home():
        yield from (folder.parent / name for name in _INSTALLED)


def _packages_around(path: Path) -> list[Path]:
    """List every `node_modules` above a file, where Node looks for its dependencies."""
    return [folder for folder in path.parents if folder.name == "node_modules"]


def python_files(env: Mapping[str, str]) -> Iterator[Path]:
    """Yield what a worker with these variables needs in order to import what the gateway can."""
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"):
        for entry in map(Path, env.get(name, "").split(os.pathsep)):
            if not entry.is_absolute():
                continue
            holds_home = Path.home().resolve().is_relative_to(entry.resolve())
            if not holds_home and (name != "PYTHONPATH" or _is_library(entry)):
                yield entry
            else:
                # The working folder or a checkout, where settings and keys lie beside the code.
                yield from (each.parent for each in entry.glob("[!.]*/__init__.py"))
                yield from entry.glob("sitecustomize.py")


def _is_library(entry: Path) -> bool:
    is_standard = entry.is_relative_to(sys.base_prefix)
    return is_standard or os.path.isfile(entry) or any(entry.glob("*.dist-info"))  # noqa: PTH113
