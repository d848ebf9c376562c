"""Reads columns with a credential's name: in CSV, Markdown, or what a database's shell prints."""

import re
from collections.abc import Iterator

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.found.cues import CUES
from mcp_gateway.engine.secrets.found.source import Candidate, Form, Source
from mcp_gateway.engine.secrets.spans import Span
from mcp_gateway.engine.secrets.vocabulary import is_certainly_credential

_DIVIDERS = ("|", "\xe2\x94\x82", "\t", ",", ";", "  ")
_CELLS = {
    divider: lazy.regex(rf' *+"[^"\n]*+"|(?:[^{divider[0]}\n]++|(?!{re.escape(divider)}).)*+')
    for divider in _DIVIDERS
}
_HEADING = lazy.regex(r"(?:[A-Za-z#][\w .()/-]{0,40})?")
_WRAPPED = lazy.regex(r'("|`|\*\*)(.*)\1')
_RULE = lazy.regex(r"[\s|+:=\x80-\xff-]+")
_MAX_HEADER_LENGTH = 1024


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield each cell under such a heading, down to the first row of another width."""
    text, done = source.text, 0
    for cue, _ in source.spans(CUES["tables"]):
        if cue < done:
            continue
        start, done = text.rfind("\n", done, cue) + 1 or done, _line_end(text, cue)
        divider = next(filter(text[start:done].strip().__contains__, _DIVIDERS), None)
        if divider is None or done - start > _MAX_HEADER_LENGTH:
            continue
        names = [_content(cell) for cell in _cells(text, start, done, divider)]
        columns = [at for at, name in enumerate(names) if is_certainly_credential(name)]
        # A line that ends in a comma is from a list in code.
        is_list = divider in ",;" and not names[-1]
        if not columns or is_list or not all(map(_HEADING.fullmatch, names)):
            continue
        while done < len(text):
            start, end = done + 1, _line_end(text, done + 1)
            if not _RULE.fullmatch(text, start, end):
                cells = _cells(text, start, end, divider)
                if len(cells) != len(names):
                    break
                for at in columns:
                    yield Candidate(*_span_of_content(cells[at]), names[at], Form.BESIDE)
            done = end


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end == -1 else end


def _cells(text: str, start: int, end: int, divider: str) -> list[re.Match[str]]:
    cells, cell_at = [], _CELLS[divider].match
    start += text.startswith(("+", "-"), start)  # A diff's sign.
    while start <= end and (cell := cell_at(text, start, end)):
        effort.check()
        cells.append(cell)
        start = cell.end() + len(divider)
    return [cell for cell in cells if _content(cell)] if divider == "  " else cells


def _content(cell: re.Match[str]) -> str:
    """Return a cell without its padding and quotes."""
    content = cell[0].strip(" \r")
    wrapped = _WRAPPED.fullmatch(content)
    return wrapped[2] if wrapped else content


def _span_of_content(cell: re.Match[str]) -> Span:
    content = _content(cell)
    start = cell.start() + cell[0].find(content)
    return start, start + len(content)
