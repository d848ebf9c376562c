"""Running a command in the test's own process, which saves the start of Python and the SDK."""

import gc
import io
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

from mcp_gateway.cli.main import main
from mcp_gateway.core import logs


def cli_in_process(*arguments, env=None, cwd=os.curdir):
    """As `setups.cli`, but for the log, which stays pytest's."""
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    err = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True)
    with (
        patch.dict(os.environ, env or {}),
        patch.object(logs, "configure"),
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        status = main(list(map(str, arguments)))
    gc.unfreeze()  # A command keeps all that exists at its start from being collected.
    said = (each.buffer.getvalue().decode() for each in (out, err))
    return CompletedProcess(arguments, status, *said)
