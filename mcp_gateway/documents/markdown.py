"""Blocks as Markdown, in the smallest pieces that a part should keep whole."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcp_gateway.documents.jobs import Block

# A header longer than this is not worth the room that repeating it takes.
_LONGEST_HEADER = 1500


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    page: int = 0
    # Whether the page's image follows.
    is_drawn: bool = False
    # What to repeat first if a part starts here.
    header: str = ""


def passages(blocks: list[Block]) -> Iterator[Passage]:
    previous = None
    for block in blocks:
        is_same_list = previous is not None and previous.is_list_item and block.is_list_item
        gap = "" if previous is None else "\n" if is_same_list else "\n\n"
        if any(block.rows):
            yield from _table(block.rows, gap)
        elif block.label or block.text or block.is_drawn:
            text = block.text.replace("\n", " ") if block.label.startswith("#") else block.text
            yield Passage(gap + block.label + text, block.page, block.is_drawn)
        else:
            continue
        previous = block


def _table(rows: list[list[str]], gap: str) -> Iterator[Passage]:
    width = max(map(len, rows))
    lines = (_line(row + [""] * (width - len(row))) for row in rows)
    header = f"{next(lines)}\n{_line(['---'] * width)}"
    yield Passage(gap + header)
    # A sheet's header is its column letters; its first row usually says what they hold.
    is_sheet = rows[0][:1] == ["Row"]
    for at, line in enumerate(lines):
        yield Passage(f"\n{line}", header=header if len(header) <= _LONGEST_HEADER else "")
        if is_sheet and at == 0:
            header += f"\n{line}"


def _line(cells: list[str]) -> str:
    escaped = (cell.replace("|", "\\|").replace("\n", "<br>") for cell in cells)
    return f"| {' | '.join(escaped)} |"
