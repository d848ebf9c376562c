"""Words errors and commands for the user, in this system's own way."""

import os
import re
import shlex
import sys

_FIRST_WINSOCK_CODE = 10_000


def describe_error(error: OSError) -> str:
    """Put an error in words that can be shown: they quote no address and no argument."""
    if sys.platform == "win32":
        import ctypes

        # `os.strerror` knows neither Windows's own codes nor Winsock's.
        code = error.winerror or error.errno or 0
        if error.winerror or code >= _FIRST_WINSOCK_CODE:
            return ctypes.FormatError(code).replace("%1", "the program").rstrip(". \r\n")
    if error.errno:
        return os.strerror(error.errno)
    return error.strerror or type(error).__name__


def quote_command(*words: object) -> str:
    """Quote a command for this system's shell. Windows's two agree only on double quotes."""
    texts = list(map(str, words))
    if sys.platform != "win32":
        return shlex.join(texts)
    return " ".join(each if re.fullmatch(r"[\w./:=\\-]+", each) else f'"{each}"' for each in texts)
