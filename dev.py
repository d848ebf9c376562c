"""Set up .venv if needed, then run a task in it. Needs nothing but Python 3.11 or later.

python dev.py demo             show what the gateway does
python dev.py test [ARGS...]   run the tests; ARGS go to pytest
python dev.py lint             run ruff, import-linter, and mypy for the three systems
python dev.py windows          run the demo and the tests under Wine (Debian, as root)
python dev.py bench [PART...]  measure it beside other gateways (Linux, with Node)
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

SYSTEMS = ("linux", "darwin", "win32")
# Each command is bash or a program in .venv, and its arguments.
TASKS = {
    "demo": ["python -m mcp_gateway demo"],
    # The tests often wait for a process, so four at once are quicker even on two cores.
    "test": ["python -m pytest --numprocesses=4"],
    "bench": ["python -m benchmarks"],
    "lint": [
        "ruff check .",
        "ruff format --check .",
        *(f"mypy --platform {each} --cache-dir .mypy_cache/{each}" for each in SYSTEMS),
        "lint-imports --no-logo",
    ],
    "windows": ["bash .ci/windows"],
}


def install(target: str) -> None:
    """Install the project, unless this target is installed from the present pyproject.toml."""
    digest = hashlib.sha256(target.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / f"installed-{digest[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run("python -m pip install --quiet --disable-pip-version-check --editable", target)
    stamp.touch()


def run(command: str, *arguments: str) -> None:
    program, *words = command.split()
    if program != "bash":
        program = str(PYTHON.with_stem(program))
    if status := subprocess.call([program, *words, *arguments], cwd=ROOT):
        sys.exit(status)


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Python 3.11 or later is needed.")
    install("." if task == "demo" else ".[dev]")
    for command in TASKS[task]:
        run(command, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
