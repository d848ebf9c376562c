"""Words the system's errors for the user."""

import os
import sys

_FIRST_WINSOCK_CODE = 10_000


def describe(error: OSError) -> str:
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
