"""Defines what the gateway asks of a worker, and what it gets back."""

from typing import Literal

from msgspec import Struct

from mcp_gateway.engine.documents.limits import ConversionLimits

Task = Literal["read", "draw", "unpack", "audit"]

# The name of the member that lists a document's tracked changes.
TRACKED_CHANGES = "tracked-changes.md"


class UnreadableFileError(Exception):
    """The file cannot be shown. The text completes "cannot be shown: ..." and quotes no content."""

    @classmethod
    def over(cls, setting: str, limits: ConversionLimits, what: str) -> "UnreadableFileError":
        """Build the error for a file that exceeds a setting, which it names."""
        return cls(f"{what} (files.{setting} = {getattr(limits, setting)})")

    @classmethod
    def too_slow(cls, limits: ConversionLimits) -> "UnreadableFileError":
        return cls.over("convert_seconds", limits, "reading it takes too long")


class RejectedFileError(UnreadableFileError):
    """The reader itself has refused the file, so trying again would give the same."""


class UnsupportedFileError(UnreadableFileError):
    """No reader takes the file, so there was no conversion to fail."""

    def __init__(self, why: str = "the gateway cannot turn this type into text or images") -> None:
        super().__init__(why)


class View(Struct, frozen=True):
    """Something in a file that can be drawn."""

    # A PDF's page or an image's frame, from 1.
    page: int = 0
    # Where an embedded picture is, in its reader's own terms.
    place: str = ""


class Block(Struct, omit_defaults=True):
    """A paragraph or a table. The file's own words are in `text` and `rows`, unformatted."""

    text: str = ""
    # The reader's words, which go first: "## Page 3", a list's number.
    label: str = ""
    rows: list[list[str]] = []
    # Whether `rows` start with a sheet's column letters, and each row with its number.
    is_sheet: bool = False
    # If `rows` are a database's, with NULL for no value: the columns that it declares as text.
    text_columns: list[int] | None = None
    # Whether `rows` only describe the table that follows.
    is_schema: bool = False
    # Whether `text` is a row that was too long for its table.
    is_long_row: bool = False
    page: int = 0
    is_list_item: bool = False
    # Whether the page must be seen as an image.
    is_drawn: bool = False
    # The number, from 1, of the file inside this one that the block names.
    member: int = 0
    # Whether it is the rest of the block before, which was too long for one batch.
    continues: bool = False


class Image(Struct):
    """What a view looks like, encoded so that every provider takes it."""

    media_type: str
    data: bytes
    # The words that were drawn in it, if they are known. They are searched, and not shown.
    words: str = ""


class Extract(Struct):
    """What a reader finds in a file."""

    blocks: list[Block] = []
    # What a reader of the blocks should know, such as "12 pages".
    remarks: list[str] = []
    pages: int = 0
    # The pages whose words can be had only from their images.
    scans: list[int] = []
    pictures: list[View] = []
    # Text that is in the file but is not shown. A secret there also withholds the original.
    unshown: list[str] = []
    # Why some of the file could not be searched for secrets, though the rest is shown.
    unchecked: str = ""
    # Whether the file is an image that providers take as it is.
    is_native_image: bool = False
    # The encoding in which it was read, if some of its bytes did not fit that.
    misfit: str = ""
    # A list of its tracked changes, which becomes its last member.
    tracked_changes: str = ""


class Job(Struct):
    """One thing to do with one file."""

    task: Task
    # The name of the reader's module.
    kind: str
    name: str
    media_type: str
    data: bytes
    limits: ConversionLimits
    # Where the file is itself a member: how many others it lies inside.
    depth: int = 0
    # What to read a text file in, whatever it declares.
    encoding: str = ""
    # What to draw.
    views: list[View] = []
    # What to unpack.
    member: int = 0
    # How many of the members after it are wanted too, if they are small.
    ahead: int = 0

    @property
    def seconds(self) -> float:
        """The time limit. A dense page takes OCR 20 s of one core."""
        return self.limits.convert_seconds * (2 if self.kind == "ocr" else 1)

    @property
    def room(self) -> int:
        """How many bytes of text may come of it. Plain text is only as large as it arrived."""
        if self.kind == "text":
            return max(self.limits.extracted_bytes, 3 * len(self.data))
        return self.limits.extracted_bytes


class Unpacked(Struct):
    """A file from inside another, with the path and type that it has there."""

    path: str
    media_type: str
    data: bytes
    # Whether it quotes the outer file's text in pieces, in which a secret may not be recognised.
    is_excerpt: bool = False


class Outcome(Struct):
    """A job's answer. Text comes in batches, so that the gateway need decode only a few at once."""

    # Its blocks and its unshown text are in the next two fields instead.
    extract: Extract | None = None
    # Each is a list of blocks, in MessagePack.
    batches: list[bytes] = []
    unshown: list[bytes] = []
    # Whether there was more than the limits allow: of the text to show, and of any text.
    is_cut: bool = False
    is_incomplete: bool = False
    members: int = 0
    # The member that was asked for, and some of those after it.
    unpacked: list[Unpacked] = []
    # For each view, its image or why there is none.
    images: list[Image | str] = []
    problem: str | None = None
    is_unsupported: bool = False
