"""Environment variables, whose names Windows compares without regard to case."""

import sys
from collections.abc import Mapping


def variable_name(name: str) -> str:
    """The spelling that `os.environ` has for it."""
    return name.upper() if sys.platform == "win32" else name


def merged(*tables: Mapping[str, str]) -> dict[str, str]:
    """One environment, in which a later table wins."""
    return {variable_name(name): value for table in tables for name, value in table.items()}
