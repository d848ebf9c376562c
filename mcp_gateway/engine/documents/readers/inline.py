"""Text within a line, as every reader writes it."""

from collections.abc import Iterable

from mcp_gateway.engine.documents.jobs import Block


def flattened(blocks: Iterable[Block]) -> str:
    """Blocks as plain lines, for where Markdown allows no blocks."""
    lines: list[str] = []
    for block in blocks:
        lines += [block.label.lstrip("# ") + block.text, *map("; ".join, block.rows)]
    return "\n".join(filter(None, lines)).strip()


def linked(text: str, address: str | None) -> str:
    if address and address not in (text, f"mailto:{text}"):
        return f"{text} <{address}>"
    return text
