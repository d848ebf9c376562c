"""Starts a process, whether it is a server or a worker, and builds its environment.

Each gets a group of its own, or on Windows a job, so that it can be ended together with all that it
starts. `children` and `workers` say how the two kinds are talked to and when they end.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mcp_gateway.system import batch_files, family_ids

_BASIC_VARIABLES = (
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE "
    "PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR"
    if sys.platform == "win32"
    else "HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TERM TMPDIR TZ USER"
)
_NETWORK_VARIABLES = (
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy "
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE"
)
_PROGRAM_ENDINGS = ".COM;.EXE;.BAT;.CMD"


def variable_name(name: str) -> str:
    """Spell a variable's name as `os.environ` does: on Windows, in upper case."""
    return name.upper() if sys.platform == "win32" else name


def merged(*tables: Mapping[str, str]) -> dict[str, str]:
    """Merge tables of variables into one environment, in which a later table wins."""
    return {variable_name(name): value for table in tables for name, value in table.items()}


def minimal_environment() -> dict[str, str]:
    """Return the variables that a program needs to start and to reach the network."""
    names = f"{_BASIC_VARIABLES} {_NETWORK_VARIABLES}".split()
    return {name: value for name, value in os.environ.items() if name in names}


def find_command(command: str, env: Mapping[str, str]) -> str | None:
    """Find a command's file, by the PATH in `env`."""
    if sys.platform != "win32":
        return shutil.which(command, path=env.get("PATH"))
    # There `which` looks first in the working folder, which may be a stranger's repository. Some
    # versions also take the shell script `npx` for the `npx.cmd` beside it.
    endings = os.environ.get("PATHEXT", _PROGRAM_ENDINGS).lower().split(os.pathsep)
    names = [command + ending for ending in endings if ending]
    if Path(command).suffix.lower() in filter(None, endings):
        names.insert(0, command)
    folders = [""]
    if Path(command).name == command:
        listed = env.get("PATH", os.environ.get("PATH", "")).split(os.pathsep)
        folders = [each.strip('"') for each in listed if each]
    paths = (str(Path(folder, name).absolute()) for folder in folders for name in names)
    return next(filter(os.path.isfile, paths), None)


@dataclass(frozen=True)
class Program:
    """What to start. `env` is its whole environment."""

    command: Sequence[str] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    cwd: str | None = None
    # What it inherits besides its standard streams.
    descriptors: Sequence[int] = ()


class Process:
    """A running program, with unbuffered pipes to its standard streams. Raises OSError."""

    def __init__(
        self, program: Program, *, keeps_stderr: bool, family_id: int | None = None
    ) -> None:
        command, env = batch_files.popen_arguments(program.command, program.env)
        with family_ids.inherited(family_id) as variables:
            self.popen = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if keeps_stderr else subprocess.DEVNULL,
                env={**env, **variables},
                cwd=program.cwd,
                pass_fds=program.descriptors,
                start_new_session=True,
                creationflags=_CREATION_FLAGS,
            )
        self.group = ProcessGroup(self.popen)


if sys.platform == "win32":
    import psutil
    import win32api
    import win32con
    import win32job

    KILL = signal.SIGTERM
    # It runs only once it is in its job, or its first children would be outside it.
    _CREATION_FLAGS = win32con.CREATE_NO_WINDOW | win32con.CREATE_SUSPENDED

    class ProcessGroup:
        """A job object. Any signal kills it, and so does the death of this process."""

        def __init__(self, popen: subprocess.Popen[bytes]) -> None:
            kind = win32job.JobObjectExtendedLimitInformation
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            try:
                self._job = win32job.CreateJobObject(None, "")
                limits = win32job.QueryInformationJobObject(self._job, kind)
                basic = limits["BasicLimitInformation"]
                basic["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
                win32job.SetInformationJobObject(self._job, kind, limits)
                handle = win32api.OpenProcess(rights, False, popen.pid)
                win32job.AssignProcessToJobObject(self._job, handle)
                psutil.Process(popen.pid).resume()
            except (win32api.error, psutil.Error):
                popen.kill()
                raise OSError(0, "Windows would not put it in a job") from None

        def send_signal(self, number: int) -> None:
            with suppress(win32api.error):
                win32job.TerminateJobObject(self._job, number)

        def holds(self, pid: int) -> bool:
            return True  # Nothing can leave the job.

else:
    KILL = signal.SIGKILL
    _CREATION_FLAGS = 0

    class ProcessGroup:
        """A process group, which also holds the orphans of its leader."""

        def __init__(self, popen: subprocess.Popen[bytes]) -> None:
            self._leader = popen.pid

        def send_signal(self, number: int) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader, number)

        def holds(self, pid: int) -> bool:
            try:
                return os.getpgid(pid) == self._leader
            except OSError:
                return False
