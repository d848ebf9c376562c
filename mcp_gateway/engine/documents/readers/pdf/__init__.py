"""Reads PDF: the text of each page with its tables, form answers, comments and links.

Where the text may not say what the page does, a remark says why and the page's image is sent too.
"""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import pypdfium2
from pypdfium2 import raw

from mcp_gateway.engine.documents.jobs import Block, Extract, Image, Job, UnreadableFileError, View
from mcp_gateway.engine.documents.readers import image
from mcp_gateway.engine.documents.readers.pdf.annotations import get_bytes
from mcp_gateway.engine.documents.readers.pdf.page import PdfPage
from mcp_gateway.engine.documents.readers.shared.formatting import Pictures
from mcp_gateway.engine.documents.readers.shared.members import MemberFile
from mcp_gateway.engine.documents.wording import counted

_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 150
# Smaller images are bullets and rules.
_MIN_PICTURE_SIDE = 16
_BOOKMARK_LEVELS = 2
_MIN_PAGES_FOR_BOOKMARKS = 8


def read(job: Job) -> Extract:
    document, pictures = _open(job), Pictures()
    count = len(document)
    extract = Extract(remarks=[counted(count, "page")], pages=count)
    bookmarks = _bookmarks(document)
    # For each drawing, the first page that has it.
    drawings: dict[int, int] = {}
    for number in range(1, count + 1):
        try:
            page = document[number - 1]
        except pypdfium2.PdfiumError:
            extract.blocks.append(Block(label=f"## Page {number}\n\n[damaged page]", page=number))
            extract.unchecked = "a page is damaged"
            continue
        start = len(extract.blocks)
        _add_page(extract, document, page, number, pictures, drawings)
        extract.blocks[start + 1 : start + 1] = bookmarks[number]
        page.close()
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        extract.remarks.append("an XFA form, of which only the stored answers can be shown")
        extract.blocks += [Block(label="## Stored answers"), *_stored_answers(document)]
    else:
        extract.unshown += (each.text for each in _stored_answers(document))
    extract.unshown += document.get_metadata_dict().values()
    extract.pictures = pictures.views
    return extract


def members(job: Job) -> Iterator[MemberFile]:
    """Yield the files that are attached to the document or to its pages."""
    document = _open(job, with_forms=False)
    attachments = [document.get_attachment(at) for at in range(document.count_attachments())]
    yield from (MemberFile.of(each.get_name(), bytes(each.get_data())) for each in attachments)
    # Loading every page again is slow, and a file that is pinned to one leaves these traces.
    if re.search(rb"/EmbeddedFile\b|/FileAttachment|/Params\b", job.data):
        for page in document:
            yield from _pinned_files(document, page)
            page.close()


def draw(job: Job, view: View) -> Image:
    """Draw a page, or one picture on it."""
    document = _open(job)
    page = document[view.page - 1]
    # Drawing decodes each of the page's images whole.
    pictures = _images(page)
    if view.place:
        picture = pictures[int(view.place)]
        image.check_pixels(picture.get_px_size(), job.limits)
        return image.encode(picture.get_bitmap(render=True).to_pil())
    for picture in pictures:
        image.check_pixels(picture.get_px_size(), job.limits)
    scale = min(_DOTS_PER_INCH / _POINTS_PER_INCH, image.MAX_SIDE / max(page.get_size()))
    return image.encode(page.render(scale=scale).to_pil())


def _open(job: Job, *, with_forms: bool = True) -> Any:
    try:
        document = pypdfium2.PdfDocument(job.data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableFileError("it is encrypted") from None
        raise UnreadableFileError("it is damaged, or is not a PDF") from None
    if with_forms:
        document.init_forms()
    return document


def _add_page(
    extract: Extract,
    document: Any,
    page: Any,
    number: int,
    pictures: Pictures,
    drawings: dict[int, int],
) -> None:
    label = f"## Page {number}"
    if not (raw.FPDFPage_CountObjects(page) or raw.FPDFPage_GetAnnotCount(page)):
        extract.blocks.append(Block(label=f"{label}\n\n[blank page]", page=number))
        return
    content = PdfPage(document, page)
    if doubt := content.doubt():
        label += f"\n\n[The text below may be wrong: {doubt}. Go by the page's image.]"
    firsts = {each: drawings.setdefault(each.fingerprint, number) for each in content.figures}
    marks = {each: f"drawing: see the image of page {first}." for each, first in firsts.items()}
    is_drawn = content.is_scan or doubt is not None or number in firsts.values()
    if content.is_scan:
        extract.scans.append(number)
    extract.blocks += [
        Block(label=label, page=number, is_drawn=is_drawn),
        *content.blocks(number, marks),
    ]
    numbers = [
        pictures.number(View(number, str(place)))
        for place, each in enumerate(_images(page) if content.has_pictures else ())
        if not content.is_scan and min(each.get_px_size()) >= _MIN_PICTURE_SIDE
    ]
    if numbers:
        which = f"pictures {numbers[0]} to" if len(numbers) > 1 else "picture"
        extract.blocks.append(Block(label=f"[{which} {numbers[-1]} left out]", page=number))


def _bookmarks(document: Any) -> dict[int, list[Block]]:
    """Turn the chapters and sections into headings for each page."""
    found: dict[int, list[Block]] = defaultdict(list)
    if len(document) < _MIN_PAGES_FOR_BOOKMARKS:
        return found
    for each in document.get_toc(max_depth=_BOOKMARK_LEVELS):
        target = each.get_dest()
        index = target.get_index() if target else None
        if index is not None and each.get_title().strip():
            label = "#" * (3 + each.level) + " "
            found[index + 1].append(Block(each.get_title().strip(), label, page=index + 1))
    return found


def _images(page: Any) -> list[Any]:
    return list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))


def _pinned_files(document: Any, page: Any) -> Iterator[MemberFile]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if attached := raw.FPDFAnnot_GetFileAttachment(annotation):
            file = pypdfium2.PdfAttachment(attached, document)
            yield MemberFile.of(file.get_name(), bytes(file.get_data()))
        raw.FPDFPage_CloseAnnot(annotation)


def _stored_answers(document: Any) -> Iterator[Block]:
    """Read an XFA form's answers, which it keeps in XML apart from its pages."""
    for index in range(raw.FPDF_GetXFAPacketCount(document)):
        if get_bytes(raw.FPDF_GetXFAPacketName, document, index) not in (b"datasets\0", b"\0"):
            continue
        size = ctypes.c_ulong()
        raw.FPDF_GetXFAPacketContent(document, index, None, 0, size)
        packet = ctypes.create_string_buffer(size.value)
        raw.FPDF_GetXFAPacketContent(document, index, packet, size.value, size)
        try:
            fields = ElementTree.fromstring(packet.raw).iterfind(".//{*}data//*")
        except ElementTree.ParseError:
            yield Block(packet.raw.decode(errors="replace"))
            continue
        for field in fields:
            if text := (field.text or "").strip():
                yield Block(f"[field {field.tag.rpartition('}')[2]}: {text}]")
