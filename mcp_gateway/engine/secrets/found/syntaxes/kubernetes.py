"""A Kubernetes Secret, in YAML or JSON: its data is secret whatever the names are."""

import re
from collections.abc import Iterator

from mcp_gateway.engine.secrets.found.fields import is_public_entry
from mcp_gateway.engine.secrets.found.source import Candidate, Form, Source

_DOCUMENT = re.compile(r"^[ +-]?---|^[ +-]?- apiVersion", re.MULTILINE)
_KIND = re.compile(r"""kind["']?: *["']?Secret\b""")
_CONFIG_MAP = re.compile(r"""kind["']?: *["']?ConfigMap\b""")
_YAML_DATA = re.compile(r"^([+-]? *+)(?:data|stringData): *\r?\n((?:\1 .*+\n?)++)", re.MULTILINE)
_JSON_DATA = re.compile(r'"(?:data|stringData)": *(\{)([^{}]*+)')
_ENTRY = re.compile(r"""(?<![\w.-])([\w.-]++)"?: *+["']?([^\s"',]++)["']?(?= *(?:,|\r?\n|\Z))""")


def candidates(source: Source) -> Iterator[Candidate]:
    text, start = source.text, 0
    for end in [*(match.start() for match in _DOCUMENT.finditer(text)), len(text)]:
        if _KIND.search(text, start, end) and not _CONFIG_MAP.search(text, start, end):
            yield from _in_secret(text, start, end)
        start = end


def _in_secret(text: str, start: int, end: int) -> Iterator[Candidate]:
    for syntax in (_YAML_DATA, _JSON_DATA):
        for data in syntax.finditer(text, start, end):
            for entry in _ENTRY.finditer(text, *data.span(2)):
                if not is_public_entry(entry[1]) and "://" not in entry[2]:
                    yield Candidate(*entry.span(2), entry[1], Form.CERTAIN)
