"""What the gateway asks of a worker, and what it gets back."""

from typing import Literal

from msgspec import Struct

from mcp_gateway.documents.limits import ConversionLimits

Kind = Literal["pdf", "office", "image", "text"]


class Unreadable(Exception):
    """The file cannot be shown. The text completes "cannot be shown: ..." and quotes no content."""

    @classmethod
    def over(cls, setting: str, limits: ConversionLimits, what: str) -> "Unreadable":
        return cls(f"{what} (files.{setting} = {getattr(limits, setting)})")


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
    page: int = 0
    is_list_item: bool = False
    # Whether the page must be seen as an image.
    is_drawn: bool = False


class Image(Struct):
    media_type: str
    data: bytes


class Extract(Struct):
    blocks: list[Block] = []
    # What a reader of the blocks should know, such as "12 pages".
    remarks: list[str] = []
    pages: int = 0
    pictures: list[View] = []
    # Text that is in the file but is not shown. A secret there also withholds the original.
    unshown: list[str] = []
    # Whether the file is an image that providers take as it is.
    is_fit: bool = False


class Job(Struct):
    kind: Kind
    media_type: str
    data: bytes
    limits: ConversionLimits
    # What to draw. With none, the file is read.
    views: list[View] = []


class Outcome(Struct):
    extract: Extract | None = None
    # For each view, its image or why there is none.
    images: list[Image | str] = []
    problem: str | None = None
