"""PostgreSQL's .pgpass, whose lines are host:port:database:user:password."""

import re
from collections.abc import Iterator

from mcp_gateway.engine.secrets.found.source import Candidate, Form, Source

_RECORD = r""":(?:\d{4,5}|\*):[\w*.-]+:[\w*@.-]+:[^\s"']+"""
_HOST = re.compile(r"""(?:\A(?:\d+:)?|[\s"']|pgpass(?:\.conf)?:(?:\d+:)?)[+-]?[\w*./-]+\Z""")
# An IPv6 address, a fingerprint, or a line of /etc/passwd or of a compiler's output.
_OTHER = re.compile(r"(?::[0-9a-fA-F]{0,4})+(?:/\d+)?\W*|:[\d*]+:\d+:.*")


def candidates(source: Source) -> Iterator[Candidate]:
    for start, end in source.spans(_RECORD):
        record = source.text[start:end]
        if _HOST.search(source.before(start)) and not _OTHER.fullmatch(record):
            password = record.split(":", 4)[-1]
            if ":" not in password.replace("\\:", ""):
                yield Candidate(end - len(password), end, "password", Form.CERTAIN)
