"""Converting one file. These calls block, and never raise because of what a file holds."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from mcp_gateway.core.errors import InvalidParams
from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.documents import markdown, parts
from mcp_gateway.documents.document import HOLDS_SECRET, Document
from mcp_gateway.documents.file import File
from mcp_gateway.documents.jobs import Extract, Image, Job, Task, Unpacked, Unreadable, View
from mcp_gateway.documents.kinds import kind_of
from mcp_gateway.documents.limits import ConversionLimits
from mcp_gateway.documents.masking import Masking
from mcp_gateway.documents.parts import Part, Size
from mcp_gateway.documents.running import run
from mcp_gateway.rules.files import blobs, names
from mcp_gateway.rules.files.identify import identify
from mcp_gateway.rules.secrets.redactor import Redactor

__all__ = ["Conversion", "Document", "image_block"]

_SOURCE = "source"
_UNCHECKED = "it could not be checked for the user's credentials"
# Of `convert_seconds`. The file itself is ready by then, and the agent is waiting for it.
_SHARE_FOR_MEMBERS = 0.4


@dataclass(frozen=True, slots=True)
class Conversion:
    """What converts files for one client."""

    redactor: Redactor
    limits: ConversionLimits
    # Called now and then. It ends the work by raising.
    check: Callable[[], object] = lambda: None
    # Told what is going on, before each step that is known to be slow.
    progress: Callable[[str], object] = lambda _message: None

    def read(
        self, file: File, room: Size, file_id: str = "", *, as_text: bool = False, depth: int = 0
    ) -> Document:
        """`file_id` is what its members' ids start with. `as_text` leaves markup as it is."""
        kind = "text" if as_text else kind_of(file.media_type, file.data)
        if kind != "text" and not file.data:
            return Document(file, problem="it is empty")
        document = Document(file, depth=depth)
        # The guard has searched only the bytes of the outermost file.
        document.holds_secret = depth > 0 and bool(self.redactor.spans(file.data))
        if kind is None:
            document.problem = "the gateway cannot turn this type into text or images"
            return document
        job = Job("read", kind, file.media_type, file.data, self.limits, depth)
        try:
            self._fill(document, job, room, file_id)
        except Unreadable as error:
            problem = self.redactor.text(str(error))
            return Document(file, problem=problem, unchecked=_UNCHECKED)
        if document.members and not document.withheld:
            self._check_members(document)
        if kind == "html" and file_id and not document.withheld:
            document.remarks.append(f'as Markdown (its source is the file "{file_id}.{_SOURCE}")')
        return document

    def member(self, document: Document, key: str, room: Size, file_id: str = "") -> Document:
        """The file whose id, `file_id`, is the document's with a dot and `key` after it.

        Raises InvalidParams if there is none, or it cannot be unpacked.
        """
        file = document.file
        if key == _SOURCE and kind_of(file.media_type, file.data) == "html":
            if document.withheld:
                raise InvalidParams(document.withheld)
            return self.read(file, room, as_text=True, depth=document.depth)
        if not (key.isdecimal() and len(key) < 10 and 1 <= int(key) <= document.members):
            raise InvalidParams(f"{file.name} holds no such file. It holds {document.members}.")
        try:
            unpacked = run(self._job("unpack", document, member=int(key)), self.check).unpacked
        except Unreadable as error:
            reason = self.redactor.text(str(error))
            raise InvalidParams(f"File {key} in {file.name} cannot be opened: {reason}.") from None
        assert unpacked is not None
        return self.read(self._named(unpacked), room, file_id, depth=document.depth + 1)

    def count_pages(self, file: File) -> int | None:
        """A PDF's pages, without reading them. None if it cannot be opened."""
        try:
            job = Job("count", "pdf", file.media_type, file.data, self.limits)
            return (run(job, self.check).extract or Extract()).pages
        except Unreadable:
            return None

    def show(self, document: Document, part: Part) -> list[Json]:
        """A part as text and image blocks."""
        views = [View(item) for item in part.items if isinstance(item, int)]
        drawn = self.draw(document, views)
        return [text_block(item) if isinstance(item, str) else next(drawn) for item in part.items]

    def draw(self, document: Document, views: list[View]) -> Iterator[Json]:
        """For each view an image block, or a note that says why there is none."""
        allowed = [view for view in views if view.place or view.page not in document.masked_pages]
        try:
            job = self._job("draw", document, views=allowed)
            images = run(job, self.check).images if allowed else []
        except Unreadable as error:
            images = [str(error)] * len(allowed)
        drawn = dict(zip(allowed, images, strict=True))
        for view in views:
            image = drawn.get(view, HOLDS_SECRET)
            if isinstance(image, Image):
                yield image_block(image.media_type, blobs.encode(image.data))
            else:
                yield text_block(f"[The image cannot be shown: {self.redactor.text(image)}.]")

    def _fill(self, document: Document, job: Job, room: Size, file_id: str) -> None:
        masking = Masking(self.redactor, self._check_within(self.limits.convert_seconds))
        outcome = run(job, self.check)
        blocks = masking.blocks(outcome.batches, is_typeset=job.kind != "text")
        document.parts = parts.cut(markdown.passages(blocks, file_id), room)
        masking.search(outcome.unshown)
        extract = outcome.extract or Extract()
        document.remarks = list(map(self.redactor.text, extract.remarks))
        document.pages, document.pictures = extract.pages, extract.pictures
        document.is_fit = extract.is_fit and not document.holds_secret
        document.members = outcome.members
        document.holds_secret |= masking.has_found
        document.masked_pages = frozenset(masking.pages)
        excess = Unreadable.over("extracted_bytes", self.limits, "it holds too much text")
        if outcome.is_incomplete:
            document.unchecked = f"{_UNCHECKED}, because {excess}"
        if outcome.is_cut:
            document.remarks.append(f"its end is left out, because {excess}")
            # The last page that was begun may hold a secret further down.
            document.pages = max([1, *document.parts[-1].pages]) - 1

    def _check_members(self, document: Document) -> None:
        """The original holds its members too. This is a job of its own, so it may fail alone."""
        seconds = self.limits.convert_seconds * _SHARE_FOR_MEMBERS
        check = self._check_within(seconds)
        masking = Masking(self.redactor, check)
        try:
            outcome = run(self._job("audit", document), check)
            masking.search(outcome.unshown)
            for _ in masking.blocks(outcome.batches):
                if masking.has_found:
                    break
        except Unreadable as error:
            reason = self.redactor.text(str(error))
            document.unchecked = f"a file in {_UNCHECKED}, because {reason}"
        document.holds_secret = masking.has_found

    def _check_within(self, seconds: float) -> Callable[[], None]:
        deadline = time.monotonic() + seconds

        def check() -> None:
            self.check()
            if time.monotonic() > deadline:
                raise Unreadable.too_slow(self.limits)

        return check

    def _job(
        self, task: Task, document: Document, *, views: list[View] | None = None, member: int = 0
    ) -> Job:
        file = document.file
        kind = kind_of(file.media_type, file.data) or "text"
        return Job(
            task, kind, file.media_type, file.data, self.limits, document.depth, views or [], member
        )

    def _named(self, member: Unpacked) -> File:
        """Typed and named by the rules for a file that a server sends."""
        location = names.locate(f"file:///{quote(self.redactor.text(member.path))}", self.redactor)
        is_safe = self.redactor.text(member.media_type) == member.media_type
        media_type = identify(member.data, member.media_type * is_safe, location.extension)
        name = names.file_name(location.segment, media_type, self.redactor)
        return File(name or names.default_name(media_type), media_type, member.data)


def image_block(media_type: str, base64: str) -> Json:
    return {"type": "image", "mimeType": media_type, "data": base64}
