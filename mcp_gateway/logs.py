"""The log: standard error, with secrets masked and every record on one line."""

import logging
import re
import sys

from mcp_gateway.secrets.redactor import Redactor

LEVELS = ("debug", "info", "warning", "error")

log = logging.getLogger("mcp_gateway")

# What a terminal would obey or hide, rather than show.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_RECORD_LENGTH = 8000


def printable(text: str) -> str:
    """The text on one line, with its control characters spelt out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Formatter(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("mcp-gateway %(levelname)s %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return printable(self._redactor.text(super().format(record))[:_MAX_RECORD_LENGTH])


def _is_ours(record: logging.LogRecord) -> bool:
    # HTTP libraries log whole URLs and headers, with secrets that only one connection knows.
    return record.name == log.name or record.levelno >= logging.ERROR


def configure(redactor: Redactor, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(redactor))
    handler.addFilter(_is_ours)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.raiseExceptions = False  # A failed write would print the record unredacted.
    log.setLevel(level.upper())
