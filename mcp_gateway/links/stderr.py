"""A child's standard error: redacted, logged, and its end kept to explain a failure."""

import time
from collections import deque

from mcp_gateway.core.logs import log, printable
from mcp_gateway.rules.secrets.redactor import PLACEHOLDER, Redactor
from mcp_gateway.system.pipes import Stream

_MAX_LINE_BYTES = 64 * 1024
_TAIL_LINES = 12
_TAIL_LENGTH = 1500
# A private key is recognised by its marker, which may have come many lines earlier.
_MAX_KEY_LINES = 120


class Diagnostics:
    """What a server prints for people, as opposed to protocol messages."""

    def __init__(self, server: str, redactor: Redactor, bytes_per_minute: int) -> None:
        self._server = server
        self._redactor = redactor
        self._allowance = self._room = bytes_per_minute
        self._minute_ends = 0.0
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._open_key: list[str] = []

    @property
    def tail(self) -> str:
        return "\n".join(self._tail)[-_TAIL_LENGTH:]

    async def follow(self, stream: Stream) -> None:
        pending: bytes | None = b""  # None while an overlong line is being skipped.
        while chunk := await stream.receive():
            lines, newline, rest = chunk.rpartition(b"\n")
            if newline:
                whole = lines.partition(b"\n")[2] if pending is None else pending + lines
                self.add(whole.decode(errors="replace"))
                pending = b""
            if pending is not None and len(pending := pending + rest) > _MAX_LINE_BYTES:
                # Showing a part of it could show a part of a secret.
                self.add("(a very long line was left out)")
                pending = None
        self.add((pending or b"").decode(errors="replace"))

    def add(self, text: str, label: str = "") -> None:
        """Record whole lines."""
        lines = [line for line in self._redact(text).splitlines() if line.strip()]
        self._tail.extend(printable(line[:_TAIL_LENGTH]) for line in lines[-_TAIL_LINES:])
        if time.monotonic() > self._minute_ends:
            self._minute_ends, self._room = time.monotonic() + 60, self._allowance
        for line in lines:
            if self._room < 0:
                return
            self._room -= len(line) + 1
            if self._room < 0:
                log.warning(
                    "[%s] prints too much; the log skips the rest of this minute "
                    "(limits.stderr_bytes_per_minute = %d)",
                    self._server,
                    self._allowance,
                )
            else:
                log.info("[%s] %s%s", self._server, label, line)

    def _redact(self, text: str) -> str:
        earlier, lines = self._open_key, text.split("\n")
        masked = self._redactor.text("\n".join([*earlier, *lines])).split("\n")[len(earlier) :]
        begins = [at for at, line in enumerate(lines) if "PRIVATE KEY" in line]
        if begins:
            self._open_key = lines[begins[-1] :] if "BEGIN" in lines[begins[-1]] else []
        elif earlier:
            self._open_key = [*earlier, *lines]
        if len(self._open_key) > _MAX_KEY_LINES:
            self._open_key = []
        return "\n".join(masked) if masked else PLACEHOLDER
