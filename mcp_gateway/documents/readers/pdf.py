"""PDF: the text of each page, with its form fields, comments and links."""

import ctypes
import re
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from mcp_gateway.documents.jobs import Block, Extract, Image, Job, Unreadable, View
from mcp_gateway.documents.readers import image
from mcp_gateway.documents.readers.pictures import Pictures

_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 150
# A scan often has a little real text: a page number, a stamp, the scanner's name.
_STAMP_CHARACTERS = 120
# Smaller images are bullets and rules.
_SMALLEST_PICTURE = 16
# PDFium joins a line that ends in a hyphen to the next, and leaves one of these.
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
# What a font with no map to Unicode gives.
_GARBLED = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")


def read(job: Job) -> Extract:
    document, pictures = _open(job), Pictures()
    blocks: list[Block] = []
    for number in range(1, len(document) + 1):
        try:
            page = document[number - 1]
        except pypdfium2.PdfiumError:
            blocks.append(Block(label=f"## Page {number}\n\n[damaged page]", page=number))
            continue
        blocks += _page(document, page, number, pictures)
        page.close()
    remarks = [f"{len(document)} page{'s' * (len(document) != 1)}"]
    if attached := document.count_attachments():
        remarks.append(f"attached files left out: {attached}")
    properties = list(document.get_metadata_dict().values())
    return Extract(blocks, remarks, len(document), pictures.views, properties)


def count_pages(job: Job) -> int:
    return len(_open(job))


def draw(job: Job, view: View) -> Image:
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
    scale = min(_DOTS_PER_INCH / _POINTS_PER_INCH, image.DRAWN_SIDE / max(page.get_size()))
    return image.encode(page.render(scale=scale).to_pil())


def _open(job: Job) -> Any:
    try:
        document = pypdfium2.PdfDocument(job.data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is encrypted") from None
        raise Unreadable("it is damaged, or is not a PDF") from None
    document.init_forms()
    return document


def _page(document: Any, page: Any, number: int, pictures: Pictures) -> Iterator[Block]:
    text = _LINE_END_HYPHEN.sub("-\n", page.get_textpage().get_text_range()).strip()
    text = text.replace("\r\n", "\n")
    if len(_GARBLED.findall(text)) > len(text) / 3:
        text = ""
    images, notes = _images(page), list(_annotations(document, page))
    if not (text or raw.FPDFPage_CountObjects(page) or raw.FPDFPage_GetAnnotCount(page)):
        yield Block(label=f"## Page {number}\n\n[blank page]", page=number)
        return
    is_scan = sum(map(_area, images)) > page.get_width() * page.get_height() / 2
    is_drawn = not text or (is_scan and len(text) < _STAMP_CHARACTERS)
    yield Block(label=f"## Page {number}", page=number, is_drawn=is_drawn)
    yield from (Block(each, page=number) for each in (text, *notes) if each)
    numbers = [
        pictures.number(View(number, str(place)))
        for place, each in enumerate(images)
        if not is_drawn and min(each.get_px_size()) >= _SMALLEST_PICTURE
    ]
    if len(numbers) == 1:
        yield Block(label=f"[picture {numbers[0]} left out]", page=number)
    elif numbers:
        yield Block(label=f"[pictures {numbers[0]} to {numbers[-1]} left out]", page=number)


def _images(page: Any) -> list[Any]:
    return list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))


def _area(picture: Any) -> float:
    left, bottom, right, top = picture.get_bounds()
    return float((right - left) * (top - bottom))


def _annotations(document: Any, page: Any) -> Iterator[str]:
    """What a viewer shows on top of a page is not in the page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(note)
        if kind == raw.FPDF_ANNOT_WIDGET and document.formenv:
            if value := _wide(raw.FPDFAnnot_GetFormFieldValue, document.formenv, note):
                name = _wide(raw.FPDFAnnot_GetFormFieldName, document.formenv, note)
                yield f"[field {name}: {value}]"
        elif kind == raw.FPDF_ANNOT_LINK:
            action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))
            if address := _bytes(raw.FPDFAction_GetURIPath, document, action).rstrip(b"\0"):
                yield f"[link: {address.decode(errors='replace')} ]"
        elif kind != raw.FPDF_ANNOT_POPUP and (
            comment := _wide(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        ):
            yield f"[comment: {comment}]"
        raw.FPDFPage_CloseAnnot(note)


def _wide(getter: Callable[..., int], *arguments: object) -> str:
    return _bytes(getter, *arguments).decode("utf-16-le", "replace").rstrip("\0")


def _bytes(getter: Callable[..., int], *arguments: object) -> bytes:
    """PDFium's getters are called twice: for the size, then with a buffer."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw
