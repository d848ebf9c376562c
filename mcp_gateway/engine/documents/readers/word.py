"""Reads Word documents: the body, then footnotes, comments, headers and footers."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block, Extract
from mcp_gateway.engine.documents.readers import drawings
from mcp_gateway.engine.documents.readers.equations import equation
from mcp_gateway.engine.documents.readers.formatting import (
    Cell,
    flatten,
    grid,
    linked,
    styled,
    symbol,
)
from mcp_gateway.engine.documents.readers.package import Package, attribute, outermost
from mcp_gateway.engine.documents.readers.word_styles import Styles

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Each kind of note, and what its number starts with.
_NOTES = {"footnote": "", "endnote": "end", "comment": "comment"}
_CHANGES = ("ins", "del", "moveFrom", "moveTo")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')


def read(package: Package, part: str, root: Element) -> Extract:
    styles = Styles(package, part)
    blocks = list(_Story(package, part, styles).blocks(root))
    for kind, prefix in _NOTES.items():
        for notes in package.related(part, f"{kind}s"):
            for note in package.xml(notes).findall(kind):
                if text := _Story(package, notes, styles).plain_text(note):
                    author = f"{note.get('author')}: " if note.get("author") else ""
                    blocks.append(Block(author + text, f"[^{prefix}{note.get('id')}]: "))
    for kind in ("header", "footer"):
        margins = package.related(part, kind)
        texts = (_Story(package, each, styles).plain_text(package.xml(each)) for each in margins)
        blocks += (Block(text, f"Page {kind}: ") for text in dict.fromkeys(texts) if text)
    is_tracked = any(each.tag in _CHANGES for each in root.iter())
    return Extract(blocks, ["tracked changes are shown as accepted"] if is_tracked else [])


class _Story:
    """The text of one part."""

    def __init__(self, package: Package, part: str, styles: Styles) -> None:
        self._package = package
        self._part = part
        self._styles = styles
        # For each field that has begun, its code.
        self._fields: list[str] = []

    def blocks(self, holder: Element) -> Iterator[Block]:
        for element in outermost(holder, "p", "tbl", "altChunk"):
            if element.tag == "p":
                yield from self._paragraph(element)
            elif element.tag == "tbl":
                rows = (each for each in outermost(element, "tr") if each.find("trPr/del") is None)
                yield Block(rows=grid([list(self._cells(row)) for row in rows], keeps_blanks=True))
            else:
                embedded = self._package.target(self._part, element.get("r:id"))
                yield Block(self._package.placeholder(embedded))

    def plain_text(self, holder: Element) -> str:
        return flatten(self.blocks(holder))

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        floating: list[Block] = []
        text = self._inline(paragraph, floating).replace("~~~~", "").rstrip()
        if text:
            level = min(self._styles.heading_level(paragraph), 6)
            depth, number = self._styles.number(paragraph)
            if level:
                yield Block(text.strip(), f"{'#' * level} {number}".rstrip(" -") + " ")
            elif number:
                yield Block(text.strip(), f"{'    ' * depth}{number} ", is_list_item=True)
            else:
                yield Block(text)
        yield from floating

    def _inline(self, holder: Element, floating: list[Block]) -> str:
        return "".join(self._piece(element, floating) for element in holder)

    def _piece(self, element: Element, floating: list[Block]) -> str:
        match tag := element.tag:
            case "t":
                return element.text or ""
            case "pPr" | "rPr" | "sdtPr" | "del" | "moveFrom" | "rt":
                return ""
            case "r":
                return _styled(element, self._inline(element, floating))
            case "hyperlink":
                address = self._package.address(self._part, element.get("r:id"))
                return linked(self._inline(element, floating), address)
            case "fldChar" | "instrText":
                return self._field(element)
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return f"[^{_NOTES[tag.removesuffix('Reference')]}{element.get('id')}]"
            case "oMath":
                return equation(element)
            case "sym":
                font = element.get("font", "Wingdings")
                return symbol(font, int(element.get("char", "0"), 16)) or "[symbol]"
            case "drawing" | "pict" | "object":
                floating += drawings.graphics(self._package, self._part, element)
                for box in outermost(element, "txbxContent"):
                    floating += self.blocks(box)
                return ""
        return _CHARACTERS.get(tag) or self._inline(element, floating)

    def _field(self, element: Element) -> str:
        """Follow a field, and return what it adds to its result, which is ordinary text."""
        if element.get("fldCharType") == "begin":
            self._fields.append("")
            box = element.find("ffData/checkBox")
            if box is not None:
                state = "checked" if box.find("checked") is not None else "default"
                return "☒" if _is_on(box, state) else "☐"
        elif self._fields and element.tag == "instrText":
            self._fields[-1] += element.text or ""
        elif self._fields and element.get("fldCharType") == "end":
            code = self._fields.pop()
            self._package.unshown.append(code)
            if link := _LINK_FIELD.match(code):
                return f" <{link[1]}>"
        return ""

    def _cells(self, row: Element) -> Iterator[Cell]:
        if skipped := int(attribute(row, "trPr/gridBefore") or 0):
            yield Cell("", skipped)
        for cell in outermost(row, "tc"):
            merge, across = cell.find("tcPr/vMerge"), int(attribute(cell, "tcPr/gridSpan") or 1)
            continues = merge is not None and merge.get("val") != "restart"
            yield Cell(self.plain_text(cell), across, continues=continues)


def _styled(run: Element, text: str) -> str:
    if not text.strip() or text.startswith("[^") or run.find("rPr") is None:
        return text
    is_struck = _is_on(run, "rPr/strike") or _is_on(run, "rPr/dstrike")
    return styled(text, attribute(run, "rPr/vertAlign"), is_struck=is_struck)


def _is_on(holder: Element, path: str) -> bool:
    switch = holder.find(path)
    return switch is not None and switch.get("val") not in ("0", "false", "off")
