"""Lists which part of a long document holds what."""

import re
from itertools import accumulate
from math import ceil

from mcp_gateway.engine.documents.document import Document
from mcp_gateway.engine.documents.parts import Part, Size

_MARKDOWN_HEADING = re.compile(r"\n#{1,3} ([^\n]+)")
_NUMBERED = re.compile(r"(?:Page|Slice) \d+")
_MAX_TITLE_LENGTH = 50
# Fewer titles are listed for each part, and then more parts share a line, until it fits.
_TITLES_ON_A_LINE = (12, 6, 3, 2)
_MIN_LINE_BYTES = 12


def outline(document: Document, room: int) -> str:
    """Write the outline in at most `room` bytes. It is empty if the parts have only numbers."""
    parts = document.parts
    is_plain = document.kind == "text"
    is_markdown = is_plain and document.file.essence == "text/markdown"
    titles = [_titles(part, is_markdown) for part in parts]
    lines = list(accumulate((part.size.lines for part in parts), initial=1))
    ends_a_line = [is_plain and part.text.endswith("\n") for part in parts]

    def holds(start: int, end: int, most_titles: int) -> str:
        group = parts[start:end]
        named = list(dict.fromkeys(title for each in titles[start:end] for title in each))
        pages = group[0].pages[:1] + group[-1].pages[-1:]
        facts = [_join_some(named, most_titles), _format_range("pages", pages)]
        if len(named) <= 1 and group[-1].rows and group[-1].rows[-1]:
            first = next((row for row in group[0].rows if row), 1)
            facts.append(_format_range("rows", [first, group[-1].rows[-1]]))
        if is_plain and lines[-1] > len(parts):
            facts.append(_format_range("lines", [lines[start], lines[end] - ends_a_line[end - 1]]))
        return ", ".join(filter(None, facts))

    step = ceil(len(parts) * _MIN_LINE_BYTES / room)
    while step < len(parts):
        groups = [(at, min(at + step, len(parts))) for at in range(0, len(parts), step)]
        for most_titles in _TITLES_ON_A_LINE:
            held = [(start, end, holds(start, end, most_titles)) for start, end in groups]
            listed = [
                f"{_format_range('', [start + 1, end])}: {what}"
                for start, end, what in held
                if what
            ]
            text = "\n".join(["Outline, by part:", *listed])
            if Size.of(text).bytes <= room:
                return text if listed else ""
        step += ceil(step / 2)
    return ""


def _titles(part: Part, is_markdown: bool) -> list[str]:
    if is_markdown:
        titles = _MARKDOWN_HEADING.findall(f"\n{part.text}")
    else:
        titles = list(dict.fromkeys(place.section for place in part.places))
    return [
        each[:_MAX_TITLE_LENGTH].strip()
        for each in titles
        if each and not _NUMBERED.fullmatch(each)
    ]


def _join_some(titles: list[str], most: int) -> str:
    if len(titles) > most:
        titles = [*titles[: most - 1], "…", titles[-1]]
    return "; ".join(titles)


def _format_range(unit: str, ends: list[int]) -> str:
    if not ends:
        return ""
    if ends[0] == ends[-1]:
        return f"{unit.removesuffix('s')} {ends[0]}".lstrip()
    return f"{unit} {ends[0]}-{ends[-1]}".lstrip()
