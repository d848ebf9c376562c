"""What a worker needs in order to import what the gateway can."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path


def python_files(env: Mapping[str, str]) -> Iterator[Path]:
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
