"""Holds a converted file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from mcp_gateway.engine.documents import markdown, parts
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.jobs import Block, Job, Task, View
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.parts import Part, Size
from mcp_gateway.engine.documents.recognition import Recognised
from mcp_gateway.engine.documents.searched_text import SearchedText
from mcp_gateway.engine.documents.tables import delimited
from mcp_gateway.engine.documents.tables.jobs import Form, Grid, LoadedTable

HOLDS_SECRET = "it holds one of the user's credentials"
UNCHECKED = "it could not be checked for the user's credentials"
_MAX_PAGES_NAMED = 8


@dataclass(slots=True)
class Document:
    """A file as the model is shown it."""

    file: File
    parts: list[Part] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    pages: int = 0
    pictures: list[View] = field(default_factory=list)
    # Why nothing of it can be shown.
    problem: str | None = None
    # Whether it is an image that providers take as it is.
    is_native_image: bool = False
    # If so, images of `masked_pages` must not be handed out.
    holds_secret: bool = False
    masked_pages: frozenset[int] = frozenset()
    # Why it is not known whether it holds a secret.
    unchecked: str | None = None
    # Whether the file itself is the cause of that, as a damaged one is, and not a busy machine.
    is_rejected: bool = False
    # How many files it holds, and how many it lies inside.
    members: int = 0
    depth: int = 0
    # Whether its markup may be asked for as it is.
    has_source: bool = False
    # Which reader it needs, and what each of its parts may hold.
    kind: str = "image"
    room: Size = field(default_factory=Size)
    # The pages whose words can be had only from their images, and what OCR has read so far.
    scans: frozenset[int] = frozenset()
    recognised: dict[View, Recognised] = field(default_factory=dict)
    # The encoding that was asked for, and whether some bytes did not fit the one that was used.
    encoding: str = ""
    is_misencoded: bool = False
    # How many secrets were masked in it. One that is in text that is not shown counts too.
    secret_count: int = 0
    # Its tables, masked. Those of a text are found in its parts instead.
    grids: list[Grid] = field(default_factory=list)
    # Once loaded for queries: its tables, in each form that was needed.
    tables: dict[Form, list[LoadedTable]] = field(default_factory=dict)
    searched: SearchedText = field(default_factory=SearchedText)

    @property
    def is_text_file(self) -> bool:
        """Whether it can be read again in another encoding."""
        return self.kind in ("text", "html", "mail")

    @property
    def is_delimited(self) -> bool:
        """Whether its type says that it is CSV or the like."""
        return self.file.essence in delimited.TYPES

    @property
    def text(self) -> str:
        """The text of all its parts."""
        return "".join(part.text for part in self.parts)

    @property
    def text_bytes(self) -> int:
        return sum(part.size.bytes for part in self.parts)

    @property
    def table_bytes(self) -> int:
        """The memory that its tables take, besides their text in its parts."""
        loaded = (len(table.image) for tables in self.tables.values() for table in tables)
        return sum(grid.size for grid in self.grids) + sum(loaded)

    @property
    def heading(self) -> str:
        """The sentence that introduces it, or says why it cannot be shown."""
        if self.problem:
            return f"{self.file.title} cannot be shown: {self.problem}."
        return f"{'; '.join([self.file.title, *self.remarks])}."

    @property
    def withheld(self) -> str | None:
        """If the original must not be handed out in any way, the sentence that says why."""
        if self.holds_secret:
            return f"The original is withheld: {HOLDS_SECRET}."
        if self.unchecked:
            return f"The original is withheld: {self.unchecked}."
        return None

    @property
    def unread(self) -> str:
        """What its text lacks, and so no search or comparison sees. Empty if nothing."""
        if self.problem:
            return self.problem
        if self.kind == "image":
            return "it is an image"
        lacks = [each for each in self.remarks if each.startswith("its end is left out")]
        if scans := sorted(self.scans):
            more = f" and {len(scans) - _MAX_PAGES_NAMED} more" if scans[_MAX_PAGES_NAMED:] else ""
            lacks.append(f"scanned pages ({', '.join(map(str, scans[:_MAX_PAGES_NAMED]))}{more})")
        if self.pictures:
            lacks.append(f"pictures ({len(self.pictures):,})")
        return "; ".join(lacks)

    def keep_within(self, text_bytes: int) -> int:
        """Drop the parts that do not fit, other than the first. Returns the bytes that are kept."""
        kept = 0
        for count, part in enumerate(self.parts):
            if count and kept + part.size.bytes > text_bytes:
                del self.parts[count:]
                self.grids = [Grid(each.title, is_cut=True) for each in self.grids]
                self.remarks.append(
                    "its end is left out, because the files that came together hold too much text "
                    "(ask for it by itself)"
                )
                break
            kept += part.size.bytes
        return kept

    def show_as_page(self) -> None:
        """Have an image that could go as it is drawn anew, as its one page."""
        self.is_native_image, self.pages = False, 1
        self.parts = self.cut([Block(page=1, is_drawn=True)])

    def job(self, task: Task, limits: ConversionLimits) -> Job:
        """Describe a task on this file for a worker."""
        file = self.file
        return Job(
            task,
            self.kind,
            file.name,
            file.media_type,
            file.data,
            limits,
            self.depth,
            self.encoding,
        )

    def cut(self, blocks: Iterable[Block], file_id: str = "") -> list[Part]:
        """Format blocks as Markdown, and cut that into parts."""
        blocks = iter(blocks)
        first = next(blocks, Block())
        passages = markdown.passages(chain([first], blocks), file_id)
        if self.kind == "text" and not Size.of(first.text).fits(self.room):
            dialect = delimited.sniff(first.text, is_declared=self.is_delimited)
            if dialect and dialect.is_certain and dialect.header:
                return parts.cut_table(passages, self.room, dialect.header)
        return parts.cut(passages, self.room)
