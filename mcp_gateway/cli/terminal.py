"""Prints for people: tables on a terminal, plain text in a pipe. A server's text stays text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mcp_gateway.core.codec import encode
from mcp_gateway.core.logs import printable


def show(text: str = "", style: str = "") -> None:
    """Print to standard output, with control characters escaped."""
    _write(Console(), text, style)


def show_json(value: object) -> None:
    """Print JSON in ASCII, which no terminal obeys and every encoding holds."""
    text = msgspec.json.format(encode(value)).decode()
    print(re.sub(r"[^\n -~]", lambda found: json.dumps(found[0])[1:-1], text))


def show_hint(text: str) -> None:
    """Print an aside to standard error."""
    _write(Console(stderr=True), text, "dim")


def show_error(text: str) -> None:
    """Print an error to standard error."""
    _write(Console(stderr=True), f"mcp-gateway: {text}", "red")


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print rows in aligned columns."""
    cells = [[printable(cell.expandtabs()) for cell in row] for row in rows]
    console = Console()
    if not console.is_terminal:
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        for row in (headings, *cells):
            show("  ".join(map(str.ljust, row, widths)).rstrip())
        return
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in cells:
        grid.add_row(*map(Text, row))
    console.print(grid)


@contextmanager
def spinner(text: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal. Yields a function that changes its text."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda _text: None
        return
    with console.status(Text(printable(text))) as status:
        yield lambda text: status.update(Text(printable(text)))


def _write(console: Console, text: str, style: str) -> None:
    safe = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    if console.is_terminal:
        console.print(Text(safe, style), soft_wrap=True)
    else:
        # A pipe's encoding may lack a character, on Windows above all.
        stream = sys.stderr if console.stderr else sys.stdout
        print(
            safe.encode(console.encoding, "backslashreplace").decode(console.encoding), file=stream
        )
