"""Quotes commands that the user is told to run."""

import re
import shlex
import sys


def as_typed(*words: object) -> str:
    """Quote a command for this system's shell. Windows's two agree only on double quotes."""
    texts = list(map(str, words))
    if sys.platform != "win32":
        return shlex.join(texts)
    return " ".join(each if re.fullmatch(r"[\w./:=\\-]+", each) else f'"{each}"' for each in texts)
