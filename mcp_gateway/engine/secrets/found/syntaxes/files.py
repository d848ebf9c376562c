"""Reads the files that exist to hold credentials: Kubernetes Secrets and PostgreSQL's .pgpass."""

import re
from collections.abc import Iterator

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.found.fields import is_public_entry
from mcp_gateway.engine.secrets.found.source import Candidate, Form, Source
from mcp_gateway.engine.secrets.spans import find_by_lines

_DOCUMENT = lazy.regex(r"^[ +-]?---|^[ +-]?- apiVersion", re.MULTILINE)
_KIND = lazy.regex(r"""kind["']?: *["']?Secret\b""")
_CONFIG_MAP = lazy.regex(r"""kind["']?: *["']?ConfigMap\b""")
_YAML_DATA = lazy.regex(r"^([+-]? *+)(?:data|stringData): *\r?\n((?:\1 .*+\n?)++)", re.MULTILINE)
_JSON_DATA = lazy.regex(r'"(?:data|stringData)": *(\{)([^{}]*+)')
_ENTRY = lazy.regex(r"""(?<![\w.-])([\w.-]++)"?: *+["']?([^\s"',]++)["']?(?= *(?:,|\r?\n|\Z))""")

_RECORD = r""":(?:\d{4,5}|\*):[\w*.-]+:[\w*@.-]+:[^\s"']+"""
_HOST = lazy.regex(r"""(?:\A(?:\d+:)?|[\s"']|pgpass(?:\.conf)?:(?:\d+:)?)[+-]?[\w*./-]+\Z""")
# An IPv6 address, a fingerprint, or a line of /etc/passwd or of a compiler's output.
_OTHER = lazy.regex(r"(?::[0-9a-fA-F]{0,4})+(?:/\d+)?\W*|:[\d*]+:\d+:.*")


def in_kubernetes_secrets(source: Source) -> Iterator[Candidate]:
    """Yield the data of each Secret, in YAML or JSON. It is secret whatever its names are."""
    text, start = source.text, 0
    for end in [*(match.start() for match in find_by_lines(_DOCUMENT, text)), len(text)]:
        if _KIND.search(text, start, end) and not _CONFIG_MAP.search(text, start, end):
            yield from _in_secret(text, start, end)
        start = end


def _in_secret(text: str, start: int, end: int) -> Iterator[Candidate]:
    for syntax in (_YAML_DATA, _JSON_DATA):
        for data in syntax.finditer(text, start, end):
            for entry in _ENTRY.finditer(text, *data.span(2)):
                if not is_public_entry(entry[1]) and "://" not in entry[2]:
                    yield Candidate(*entry.span(2), entry[1], Form.CERTAIN)


def in_pgpass(source: Source) -> Iterator[Candidate]:
    """Yield the password of each line like host:port:database:user:password."""
    for start, end in source.spans(_RECORD):
        record = source.text[start:end]
        if _HOST.search(source.before(start)) and not _OTHER.fullmatch(record):
            password = record.split(":", 4)[-1]
            if ":" not in password.replace("\\:", ""):
                yield Candidate(end - len(password), end, "password", Form.CERTAIN)
