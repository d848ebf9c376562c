"""Keeps a document's tables as they pass from masking to formatting."""

from collections.abc import Iterable, Iterator

from msgspec import msgpack

from mcp_gateway.engine.documents import wording
from mcp_gateway.engine.documents.jobs import Block
from mcp_gateway.engine.documents.tables.jobs import Grid

MERGED_LABEL = "Merged cells: "
_MAX_TITLE_LENGTH = 80


def collect(blocks: Iterable[Block], grids: list[Grid]) -> Iterator[Block]:
    """Yield the masked blocks as they are, and add their tables to `grids`."""
    heading, grid, is_interrupted = "", None, False
    for block in blocks:
        if block.rows and not block.is_schema:
            if grid is None or not (block.continues or is_interrupted):
                title = heading or (f"Page {block.page}" if block.page else "")
                grid = Grid(title, page=block.page, is_sheet=block.is_sheet)
                grid.text_columns = block.text_columns
                grids.append(grid)
            grid.chunks.append(msgpack.encode(block.rows))
            grid.row_count += len(block.rows)
            is_interrupted = False
        elif block.is_long_row and grid:
            grid.long_rows += 1
            is_interrupted = True
        elif block.label == MERGED_LABEL and grid:
            grid.merged, is_interrupted = block.text, False
        elif not block.continues:
            if block.label.startswith("#"):
                heading = wording.shortened(
                    block.label.lstrip("# ") + block.text, _MAX_TITLE_LENGTH
                )
            grid, is_interrupted = None, False
        yield block
