"""Ends the children of a gateway that was killed, and so could not end them itself.

One shell waits on a pipe from the gateway, and is told which process groups are alive. If the pipe
closes while any is, it does what `Child.end` would have done. A second Python would cost ten times
its memory. Windows needs none, since a job ends with its owner.
"""

import os
import subprocess
import sys

from mcp_gateway.core.logs import log
from mcp_gateway.system import family_ids

_MEMBERS_ON_LINUX = """
grep -lsE "(^Max file locks +|$variable=)$prefix" /proc/[0-9]*/limits /proc/[0-9]*/environ |
  cut -d/ -f3 | sort -u
"""
_MEMBERS_ELSEWHERE = """
ps -AEww -o pid= -o command= | awk "/$variable[=]$prefix/ { print \\$1 }"
"""
# It leaves the gateway's family, so that an agent which kills that whole tree does not hit it.
_SCRIPT = """
variable=$1 prefix=$2 after_close=$3 after_signal=$4
members() { %s }
exec 3<&0
{
  groups=' '
  while read -r change group; do
    case $change in
      watch) groups="$groups-$group " ;;
      release) groups="${groups%%%% -$group *} ${groups#* -$group }" ;;
    esac
  done <&3
  [ "$groups" = ' ' ] && exit
  sleep "$after_close"
  found=$(members)
  kill -s TERM -- ${found:-$groups}
  sleep "$after_signal"
  kill -s KILL -- $groups $(members)
} &
"""


class Watchdog:
    """The gateway's end of the pipe. The shell is started when first needed, and if it has gone."""

    def __init__(self, after_close_seconds: float, after_signal_seconds: float) -> None:
        self._pauses = (after_close_seconds, after_signal_seconds)
        self._groups: set[int] = set()
        self._pipe: int | None = None

    def watch(self, group: int) -> None:
        """Have this process group ended if the gateway dies."""
        if sys.platform != "win32" and group not in self._groups:
            self._groups.add(group)
            self._send(f"watch {group}\n")

    def release(self, group: int) -> None:
        """Stop watching a group that has ended."""
        if group in self._groups:
            self._groups.remove(group)
            self._send(f"release {group}\n")

    def _send(self, line: str) -> None:
        if self._pipe is not None:
            try:
                os.write(self._pipe, line.encode())
                return
            except BrokenPipeError:
                os.close(self._pipe)
                self._pipe = None
        try:
            self._pipe = self._start()
            os.write(self._pipe, "".join(f"watch {each}\n" for each in self._groups).encode())
        except OSError as error:
            log.info("children would outlive a killed gateway: /bin/sh: %s", error.strerror)

    def _start(self) -> int:
        members = _MEMBERS_ON_LINUX if sys.platform == "linux" else _MEMBERS_ELSEWHERE
        arguments = map(str, (family_ids.VARIABLE, family_ids.PREFIX, *self._pauses))
        reading, writing = os.pipe()
        try:
            subprocess.call(
                ["/bin/sh", "-c", _SCRIPT % members, "mcp-gateway-watchdog", *arguments],
                stdin=reading,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"},
                cwd="/",
                start_new_session=True,
            )
        except OSError:
            os.close(writing)
            raise
        finally:
            os.close(reading)
        return writing
