"""Reads PowerPoint presentations: the slides in the order of the show, each with its notes."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block, Extract
from mcp_gateway.engine.documents.readers.new_office import drawings
from mcp_gateway.engine.documents.readers.new_office.package import (
    Package,
    attribute,
    is_true,
    outermost,
)
from mcp_gateway.engine.documents.readers.new_office.shapes import describe, office_shapes
from mcp_gateway.engine.documents.readers.shared.formatting import paragraph, slide_heading
from mcp_gateway.engine.documents.readers.shared.numbering import BULLET, numeral
from mcp_gateway.engine.documents.readers.shared.revisions import HIDDEN_LABEL
from mcp_gateway.engine.documents.wording import counted

_TITLES = ("title", "ctrTitle")
# Placeholders whose paragraphs have bullets unless they say otherwise.
_LISTS = ("body", "obj")
_BULLETS = ("buNone", "buAutoNum", "buChar", "buBlip")
# The name of a numbering, such as "alphaLcParenR", is that of its numerals and then their ending.
_SCHEME = re.compile("(.*?)(ParenBoth|ParenR|Period|Minus|Plain)?")
_NUMERALS = {"arabic": "decimal", "alphaLc": "lowerLetter", "alphaUc": "upperLetter"}
_NUMERALS |= {"romanLc": "lowerRoman", "romanUc": "upperRoman", "ea1Chs": "chineseCounting"}
_NUMERALS |= {"arabicDb": "decimalFullWidth", "circleNumDb": "decimalEnclosedCircle"}
_ENDINGS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}.", "Minus": "{} -"}


def read(package: Package, part: str, root: Element) -> Extract:
    targets = (package.target(part, each.get("r:id")) for each in root.iterfind("sldIdLst/sldId"))
    blocks: list[Block] = []
    number = 0
    layout = cache(partial(package.template, wanted=b"buAutoNum"))
    for number, slide in enumerate(targets, 1):
        missing = [Block(label=f"## Slide {number}\n\n[missing slide]")]
        blocks += _slide(package, slide, number, layout) if slide else missing
    return Extract(blocks, [counted(number, "slide")])


def _slide(
    package: Package, part: str, number: int, layout: Callable[[str], Element]
) -> Iterator[Block]:
    root = package.xml(part)
    shapes = list(outermost(root, "sp", "pic", "graphicFrame"))
    titles = [shape for shape in shapes if _role(shape) in _TITLES]
    title = " ".join(drawings.shape_text(package, part, shape) for shape in titles).strip()
    yield slide_heading(number, title, is_hidden=root.get("show") in ("0", "false"))
    groups = (each for each in root.iter("grpSp") if _is_hidden(each))
    hidden = {each for group in groups for each in group.iter()}
    layouts = list(map(layout, package.related(part, "slideLayout")))
    for shape in shapes:
        if _role(shape) not in (*_TITLES, "sldNum"):
            paragraphs = _paragraphs(package, part, shape, layouts)
            for block in (*drawings.graphics(package, part, shape), *paragraphs):
                if shape in hidden or _is_hidden(shape):
                    if block.rows:
                        yield Block(label="[The next table is hidden.]")
                    else:
                        block.label += HIDDEN_LABEL
                yield block
    yield from describe(office_shapes(root, partial(drawings.shape_text, package, part)))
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


def _is_hidden(shape: Element) -> bool:
    return is_true(attribute(shape, "*/cNvPr", "hidden"))


def _paragraphs(
    package: Package, part: str, shape: Element, layouts: list[Element]
) -> Iterator[Block]:
    # For each level, its numbering and the number that this has reached.
    counts: dict[int, tuple[tuple[str, int], int]] = {}
    index = attribute(shape, "*/nvPr/ph", "idx")
    placeholders = (each for layout in layouts if index for each in layout.iter("sp"))
    sources = [shape, *(e for e in placeholders if attribute(e, "*/nvPr/ph", "idx") == index)]
    for element in shape.iterfind("txBody/p"):
        text = drawings.paragraph_text(package, part, element)
        if not text:
            continue
        level = min(int(attribute(element, "pPr", "lvl") or 0), 8)
        inherited = (e for s in sources for e in s.iterfind(f"txBody/lstStyle/lvl{level + 1}pPr/*"))
        settings = (*element.iterfind("pPr/*"), *inherited)
        default = Element("buChar" if _role(shape) in _LISTS else "buNone")
        bullet = next((each for each in settings if each.tag in _BULLETS), default)
        earlier, count = counts.get(level, (None, 0))
        counts = {at: each for at, each in counts.items() if at < level}
        number = "" if bullet.tag == "buNone" else BULLET
        if bullet.tag == "buAutoNum":
            scheme = bullet.get("type", "arabicPeriod"), int(bullet.get("startAt", 1))
            counts[level] = scheme, count + 1 if scheme == earlier else scheme[1]
            number = _number(scheme[0], counts[level][1])
        yield paragraph(text, 0, number, level)


def _number(scheme: str, count: int) -> str:
    named = _SCHEME.fullmatch(scheme)
    numerals, ending = named.groups() if named else ("", "")
    return _ENDINGS.get(ending, "{}").format(numeral(count, _NUMERALS.get(numerals, "")))
