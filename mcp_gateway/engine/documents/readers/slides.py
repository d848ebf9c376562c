"""Reads PowerPoint presentations: the slides in the order of the show, each with its notes."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block, Extract
from mcp_gateway.engine.documents.readers import drawings
from mcp_gateway.engine.documents.readers.formatting import counted, slide_heading
from mcp_gateway.engine.documents.readers.package import Package, attribute, outermost

_TITLES = ("title", "ctrTitle")
# Placeholders whose paragraphs have bullets unless they say otherwise.
_LISTS = ("body", "obj")


def read(package: Package, part: str, root: Element) -> Extract:
    targets = (package.target(part, each.get("r:id")) for each in root.iterfind("sldIdLst/sldId"))
    blocks: list[Block] = []
    number = 0
    for number, slide in enumerate(targets, 1):
        missing = [Block(label=f"## Slide {number}\n\n[missing slide]")]
        blocks += _slide(package, slide, number) if slide else missing
    return Extract(blocks, [counted(number, "slide")])


def _slide(package: Package, part: str, number: int) -> Iterator[Block]:
    root = package.xml(part)
    shapes = list(outermost(root, "sp", "pic", "graphicFrame"))
    titles = [shape for shape in shapes if _role(shape) in _TITLES]
    title = " ".join(drawings.shape_text(package, part, shape) for shape in titles).strip()
    yield slide_heading(number, title, is_hidden=root.get("show") in ("0", "false"))
    for shape in shapes:
        if _role(shape) not in (*_TITLES, "sldNum"):
            yield from drawings.graphics(package, part, shape)
            yield from _paragraphs(package, part, shape)
    for notes in package.related(part, "notesSlide"):
        for shape in package.xml(notes).iter("sp"):
            is_note = _role(shape) in ("body", None)
            if is_note and (text := drawings.shape_text(package, notes, shape)):
                yield Block(text, "Speaker notes: ")
    for comments in package.related(part, "comments"):
        for comment in package.xml(comments).iter("cm"):
            text = comment.findtext("text") or drawings.shape_text(package, comments, comment)
            yield Block(text, "Comment: ")


def _role(shape: Element) -> str | None:
    placeholder = shape.find("*/nvPr/ph")
    return None if placeholder is None else placeholder.get("type", "obj")


def _paragraphs(package: Package, part: str, shape: Element) -> Iterator[Block]:
    counts: dict[int, int] = {}
    for paragraph in shape.iterfind("txBody/p"):
        text = drawings.paragraph_text(package, part, paragraph)
        if not text:
            continue
        level = min(int(attribute(paragraph, "pPr", "lvl") or 0), 8)
        settings = {each.tag: each for each in paragraph.iterfind("pPr/*")}
        counts = {at: count for at, count in counts.items() if at <= level}
        if "buAutoNum" in settings:
            counts[level] = counts.get(level, int(settings["buAutoNum"].get("startAt", 1)) - 1) + 1
            yield Block(text, f"{'    ' * level}{counts[level]}. ", is_list_item=True)
        elif "buChar" in settings or (_role(shape) in _LISTS and "buNone" not in settings):
            yield Block(text, f"{'    ' * level}- ", is_list_item=True)
        else:
            yield Block(text)
