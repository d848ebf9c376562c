"""Draws a document's pages and pictures. With OCR, each is checked before it is shown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import structs

from mcp_gateway.core.messages import Json, text_block
from mcp_gateway.engine.documents import recognition
from mcp_gateway.engine.documents.document import HOLDS_SECRET, UNCHECKED, Document
from mcp_gateway.engine.documents.jobs import Block, Image, UnreadableFileError, View
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.documents.parts import Part, Size
from mcp_gateway.engine.documents.recognition import Recognised
from mcp_gateway.engine.documents.running import run
from mcp_gateway.engine.files import blobs
from mcp_gateway.engine.secrets.redactor import Redactor

_NEEDS_OCR = (
    "scanned pages come as images, which are not checked for credentials "
    "(the gateway's ocr extra, mcp-file-gateway[ocr], reads and checks them)"
)
_DOES_NOT_FIT = "[Its text by OCR does not fit here. Ask for the page by itself.]"


@dataclass(frozen=True, slots=True)
class Drawing:
    """The half of `Conversion` that makes images."""

    redactor: Redactor
    limits: ConversionLimits
    # Called now and then. It ends the work by raising.
    check: Callable[[], object] = lambda: None
    # Told what is going on, before each step that is known to be slow.
    progress: Callable[[str], object] = lambda _message: None

    @property
    def uses_ocr(self) -> bool:
        return self.limits.ocr != "off" and recognition.is_installed()

    def check_first_images(self, document: Document) -> None:
        """Read the images that are shown first, since a secret there withholds the original."""
        if not self.uses_ocr:
            if document.scans and self.limits.ocr != "off":
                document.remarks.append(_NEEDS_OCR)
        elif not document.is_native_image:
            views = _views(document.parts[0])
            self._images(document, [view for view in views if self._needs_ocr(document, view)])
        elif self._needs_ocr(document, View(1)):
            self._recognise(document, View(1), Image(document.file.essence, document.file.data))
            if document.withheld:  # Showing its one page says why.
                document.is_native_image, document.pages = False, 1
                document.parts = document.cut([Block(page=1, is_drawn=True)])

    def show(self, document: Document, part: Part) -> list[Json]:
        """Turn a part into text and image blocks."""
        drawn = self._images(document, _views(part))
        spare = document.room.bytes - part.size.bytes
        blocks = []
        for item in part.items:
            if isinstance(item, str):
                blocks.append(text_block(item))
                continue
            blocks.append(self._block(drawn[View(item)]))
            if words := self._ocr_text(document, View(item)):
                spare -= Size.of(words).bytes
                blocks.append(text_block(words if spare >= 0 else _DOES_NOT_FIT))
        return blocks

    def draw(self, document: Document, views: list[View]) -> Iterator[Json]:
        """Yield for each view an image block, or why there is none, and then any text from OCR."""
        for view, image in self._images(document, views).items():
            yield self._block(image)
            if words := self._ocr_text(document, view):
                yield text_block(words)

    def _images(self, document: Document, views: list[View]) -> dict[View, Image | str]:
        """Draw each view, or say why it cannot be shown."""
        drawn: dict[View, Image | str] = dict.fromkeys(views, HOLDS_SECRET)
        allowed = [view for view in views if view.place or view.page not in document.masked_pages]
        try:
            job = structs.replace(document.job("draw", self.limits), views=allowed)
            images = run(job, self.check).images if allowed else []
        except UnreadableFileError as error:
            images = [str(error)] * len(allowed)
        for view, image in zip(allowed, images, strict=True):
            drawn[view] = image
            if isinstance(image, Image) and self._needs_ocr(document, view):
                found = self._recognise(document, view, image)
                if found.problem:
                    drawn[view] = f"{UNCHECKED}, because {found.problem}"
                elif found.holds_secret:
                    drawn[view] = HOLDS_SECRET
        return drawn

    def _needs_ocr(self, document: Document, view: View) -> bool:
        return self.uses_ocr and (self.limits.ocr == "all" or _is_scan(document, view))

    def _recognise(self, document: Document, view: View, image: Image) -> Recognised:
        if view not in document.recognised:
            what = "a picture" if view.place else f"page {view.page}"
            self.progress(f"Reading {what} of {document.file.name} by OCR")
            found = recognition.recognise(image, self.redactor, self.limits, self.check)
            document.recognised[view] = found
            document.holds_secret |= found.holds_secret
            if found.problem:
                document.unchecked = f"{UNCHECKED}, because {found.problem}"
        return document.recognised[view]

    def _ocr_text(self, document: Document, view: View) -> str | None:
        """Return what OCR read, if it stands in for a page's text or for a withheld image."""
        found = document.recognised.get(view)
        if found and found.text and (found.holds_secret or _is_scan(document, view)):
            return f"\n\n[Read by OCR, which can be wrong:]\n{found.text}"
        return None

    def _block(self, image: Image | str) -> Json:
        if isinstance(image, Image):
            return image_block(image.media_type, blobs.encode(image.data))
        return text_block(f"[The image cannot be shown: {self.redactor.redact(image)}.]")


def image_block(media_type: str, base64: str) -> Json:
    """Build an MCP image block."""
    return {"type": "image", "mimeType": media_type, "data": base64}


def _views(part: Part) -> list[View]:
    return [View(item) for item in part.items if isinstance(item, int)]


def _is_scan(document: Document, view: View) -> bool:
    is_fax = document.file.essence == "image/tiff"
    return not view.place and (view.page in document.scans or is_fax)
