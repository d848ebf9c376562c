"""Writes the log to standard error, with secrets masked and every record on one line."""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Full, Queue
from threading import Thread

from mcp_gateway.core import lazy

LEVELS = ("debug", "info", "warning", "error")
# For `serve`. An agent stamps the lines of `run` itself.
STAMPED_FORMATS = ("text", "json")

log = logging.getLogger("mcp_gateway")

# What a terminal would obey or hide, rather than show.
_UNPRINTABLE = lazy.regex(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_RECORD_LENGTH = 8000
_MAX_WAITING_RECORDS = 5000
_LAST_RECORDS_SECONDS = 0.5


def printable(text: str) -> str:
    """Put the text on one line, with its control characters spelt out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _MaskingFormatter(logging.Formatter):
    """Masks, shortens and stamps a record."""

    def __init__(self, mask: Callable[[str], str], stamped: str | None) -> None:
        super().__init__()
        self._mask = mask
        self._stamped = stamped

    def format(self, record: logging.LogRecord) -> str:
        message = printable(self._mask(super().format(record))[:_MAX_RECORD_LENGTH])
        line = f"mcp-gateway {record.levelname} {message}"
        if self._stamped is None:
            return line
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        stamp = f"{second}.{int(record.msecs):03}Z"
        if self._stamped == "json":
            return json.dumps(
                {"time": stamp, "level": record.levelname.lower(), "message": message}
            )
        return f"{stamp} {line}"


def _should_log(record: logging.LogRecord) -> bool:
    # HTTP libraries log whole URLs and headers, with secrets that only one connection knows.
    return record.name == log.name or record.levelno >= logging.ERROR


class _ThreadedHandler(logging.Handler):
    """Writes on a thread, since some agents never read a server's standard error."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Queue[bytes] = Queue(_MAX_WAITING_RECORDS)
        self._writer = Thread(target=self._write, daemon=True)

    def emit(self, record: logging.LogRecord) -> None:
        if self._writer.ident is None:
            self._writer.start()
        with suppress(Exception):  # A full queue, or a record that cannot be made safe.
            self._lines.put_nowait(f"{self.format(record)}\n".encode(errors="replace"))

    def close(self) -> None:
        if self._writer.is_alive():
            with suppress(Full):
                self._lines.put(b"", timeout=_LAST_RECORDS_SECONDS)
                self._writer.join(_LAST_RECORDS_SECONDS)
        super().close()

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(2, line)


def configure(mask: Callable[[str], str], level: str, stamped: str | None = None) -> None:
    """Send all logging through `mask` to standard error. `stamped` is one of STAMPED_FORMATS."""
    handler = _ThreadedHandler()
    handler.setFormatter(_MaskingFormatter(mask, stamped))
    handler.addFilter(_should_log)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    log.setLevel(level.upper())
