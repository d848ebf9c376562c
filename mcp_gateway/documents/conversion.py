"""Converting one file. These calls block, and never raise because of what a file holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec import DecodeError, msgpack

from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.documents import markdown, masking, parts
from mcp_gateway.documents.file import File
from mcp_gateway.documents.jobs import Block, Extract, Image, Job, Kind, Outcome, Unreadable, View
from mcp_gateway.documents.limits import ConversionLimits
from mcp_gateway.documents.parts import Part, Size
from mcp_gateway.rules.files import blobs, media_types
from mcp_gateway.rules.files.identify import looks_like_text
from mcp_gateway.rules.secrets.redactor import Redactor
from mcp_gateway.system.workers import run_worker

_OFFICE = {"docx", "docm", "dotx", "xlsx", "xlsm", "xltx", "pptx", "pptm", "potx", "ppsx"}
_OFFICE |= {"odt", "ods", "odp"}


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
    is_fit: bool = False
    # If so, the original must not be handed out, and neither must images of `masked_pages`.
    holds_secret: bool = False
    masked_pages: frozenset[int] = frozenset()

    @property
    def heading(self) -> str:
        if self.problem:
            return f"{self.file.title} cannot be shown: {self.problem}."
        return f"{'; '.join([self.file.title, *self.remarks])}."


@dataclass(frozen=True, slots=True)
class Conversion:
    redactor: Redactor
    limits: ConversionLimits
    # Called now and then. It ends the work by raising.
    check: Callable[[], object] = lambda: None

    def read(self, file: File, room: Size) -> Document:
        try:
            extract = self._run(file, []).extract or Extract()
        except Unreadable as error:
            return Document(file, problem=self.redactor.text(str(error)))
        if _kind(file) == "text":  # Its lines are the author's, and must stay as they are.
            (block,) = extract.blocks
            original, block.text = block.text, self.redactor.text(block.text)
            masked = [block] if block.text != original else []
        else:
            masked = masking.mask(extract.blocks, self.redactor)
        labels = [block.label for block in extract.blocks]
        holds_secret = masking.holds_secret(extract.unshown + labels, self.redactor)
        for block in extract.blocks:
            block.label = self.redactor.text(block.label)
        self.check()
        is_empty = not any(b.text or b.label or b.rows or b.is_drawn for b in extract.blocks)
        blocks = [Block(label="[no text]")] if is_empty else extract.blocks
        return Document(
            file,
            parts.cut(markdown.passages(blocks), room),
            list(map(self.redactor.text, extract.remarks)),
            extract.pages,
            extract.pictures,
            is_fit=extract.is_fit,
            holds_secret=holds_secret or bool(masked),
            masked_pages=frozenset(block.page for block in masked if block.page),
        )

    def show(self, document: Document, part: Part) -> list[Json]:
        """A part as text and image blocks."""
        views = [View(item) for item in part.items if isinstance(item, int)]
        drawn = self.draw(document, views)
        return [text_block(item) if isinstance(item, str) else next(drawn) for item in part.items]

    def draw(self, document: Document, views: list[View]) -> Iterator[Json]:
        """For each view an image block, or a note that says why there is none."""
        allowed = [view for view in views if view.place or view.page not in document.masked_pages]
        try:
            images = self._run(document.file, allowed).images if allowed else []
        except Unreadable as error:
            images = [str(error)] * len(allowed)
        drawn = dict(zip(allowed, images, strict=True))
        for view in views:
            image = drawn.get(view, "it holds one of the user's credentials")
            if isinstance(image, Image):
                yield image_block(image.media_type, blobs.encode(image.data))
            else:
                yield text_block(f"[The image cannot be shown: {self.redactor.text(image)}.]")

    def _run(self, file: File, views: list[View]) -> Outcome:
        limits = self.limits
        job = msgpack.encode(Job(_kind(file), file.media_type, file.data, limits, views))
        seconds, memory = limits.convert_seconds, limits.convert_memory_bytes
        try:
            answer = run_worker(f"{__package__}.worker", job, seconds, memory, self.check)
            outcome = msgpack.decode(answer, type=Outcome)
        except TimeoutError:
            raise Unreadable.over("convert_seconds", limits, "reading it takes too long") from None
        except (MemoryError, ChildProcessError, DecodeError):
            what = "its reader crashed or ran out of memory"
            raise Unreadable.over("convert_memory_bytes", limits, what) from None
        except OSError as error:
            raise Unreadable(f"its reader could not be started ({error.strerror})") from None
        if outcome.problem:
            raise Unreadable(outcome.problem)
        return outcome


def image_block(media_type: str, base64: str) -> Json:
    return {"type": "image", "mimeType": media_type, "data": base64}


def _kind(file: File) -> Kind:
    if media_types.is_text(file.media_type):
        return "text"
    if not file.data:
        raise Unreadable("it is empty")
    if file.essence == media_types.PDF:
        return "pdf"
    if _OFFICE.intersection(media_types.extensions(file.media_type)):
        return "office"
    if file.essence.startswith("image/"):
        return "image"
    # Windows calls a CSV file application/vnd.ms-excel.
    if looks_like_text(file.data) and not file.essence.startswith(("audio/", "video/")):
        return "text"
    raise Unreadable("the gateway cannot turn this type into text or images")
