"""Redacts and logs a child's standard error, and keeps its end to explain a failure."""

import re
import time
from collections import deque

from mcp_gateway.core.logs import log, printable
from mcp_gateway.engine.secrets import masks
from mcp_gateway.engine.secrets.masks import Mask
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.secrets.spans import Rewritten
from mcp_gateway.engine.secrets.spellings import UNSEEN
from mcp_gateway.system.pipes import Stream

_MAX_LINE_BYTES = 64 * 1024
_TAIL_LINES = 12
_TAIL_LENGTH = 1500
# A private key is recognised by its BEGIN line, which may have come many lines earlier.
_MAX_KEY_LINES = 120
_WRAPPED_LINES = 8
_MAX_SECRET_LENGTH = 2048
_GAP = re.compile(rf"{UNSEEN}|\s")


class Diagnostics:
    """What a server prints for people, as opposed to protocol messages."""

    def __init__(self, server: str, redactor: Redactor, bytes_per_minute: int) -> None:
        self._server = server
        self._redactor = redactor
        self._allowance = self._room = bytes_per_minute
        self._minute_ends = 0.0
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._earlier: list[str] = []

    @property
    def tail(self) -> str:
        """The last few lines, redacted."""
        return "\n".join(self._tail)[-_TAIL_LENGTH:]

    async def follow(self, stream: Stream) -> None:
        """Record a stream's lines until it ends."""
        pending: bytes | None = b""  # None while an overlong line is being skipped.
        while chunk := await stream.receive():
            lines, newline, rest = chunk.rpartition(b"\n")
            if newline:
                whole = lines.partition(b"\n")[2] if pending is None else pending + lines
                self.add(whole.decode(errors="replace"))
                pending = b""
            if pending is None:
                continue
            pending += rest
            if len(pending) > _MAX_LINE_BYTES:
                # Showing a part of it could show a part of a secret.
                self.add("(a very long line was left out)")
                pending = None
        self.add((pending or b"").decode(errors="replace"))

    def add(self, text: str, label: str = "") -> None:
        """Redact and log whole lines, within the allowance for this minute."""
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
        """Mask the secrets in some lines, also one that began earlier or may go on later."""
        earlier = "".join(f"{line}\n" for line in self._earlier).encode()
        data = earlier + text.encode(errors="replace")
        needed = self._redactor.find_masks(data)
        unwrapped = Rewritten(data[-_MAX_SECRET_LENGTH:].decode("latin-1"), _GAP)
        if length := self._redactor.beginning_at_end(unwrapped.text):
            start, end = unwrapped.origin(len(unwrapped.text) - length, len(unwrapped.text))
            offset = max(len(data) - _MAX_SECRET_LENGTH, 0)
            needed = masks.disjoint([*needed, Mask(offset + start, offset + end, "known")])
        self._keep_recent_lines(text.split("\n"))
        shift = len(earlier)
        own = [
            mask._replace(start=max(mask.start - shift, 0), end=mask.end - shift)
            for mask in needed
            if mask.end > shift
        ]
        return masks.apply_to_text(data[shift:], own).text

    def _keep_recent_lines(self, lines: list[str]) -> None:
        """Keep the last few lines, or all since the BEGIN of a private key that has not ended."""
        lines = [*self._earlier, *lines][-_MAX_KEY_LINES:]
        boundaries = [at for at, line in enumerate(lines) if "PRIVATE KEY" in line]
        is_open = bool(boundaries) and "BEGIN" in lines[boundaries[-1]]
        kept = lines[boundaries[-1] :] if is_open else lines[-_WRAPPED_LINES:]
        self._earlier = [line[-_MAX_SECRET_LENGTH:] for line in kept]
