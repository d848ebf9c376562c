"""Reads OpenDocument text, spreadsheets and presentations, which LibreOffice saves."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block, Extract, UnreadableFileError
from mcp_gateway.engine.documents.readers import sheets
from mcp_gateway.engine.documents.readers.formatting import flatten, linked, slide_heading, styled
from mcp_gateway.engine.documents.readers.package import Package, attribute, outermost

MANIFEST = "META-INF/manifest.xml"

_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_DRAWN = ("frame", "custom-shape", "g", "rect", "ellipse")
_UNREAD = ("tracked-changes", "notes", "forms")
_CELLS = ("table-cell", "covered-table-cell")
_COLUMNS_REPEATED = "number-columns-repeated"
_MAX_SPACES = 200


def read(package: Package) -> Extract:
    if package.xml(MANIFEST).find(".//encryption-data") is not None:
        raise UnreadableFileError("it is encrypted")
    content, styles = package.xml("content.xml"), package.xml("styles.xml")
    reader = _BodyReader(package, [content, styles])
    blocks: list[Block] = []
    for body in content.iterfind("body/text"):
        blocks += reader.blocks(body)
        for kind in ("header", "footer"):
            texts = map(reader.plain_text, styles.iterfind(f".//master-page/{kind}"))
            blocks += (Block(text, f"Page {kind}: ") for text in dict.fromkeys(texts) if text)
    for sheet in content.iterfind("body/spreadsheet/table"):
        blocks += reader.sheet(sheet)
    for number, slide in enumerate(content.iterfind("body/presentation/page"), 1):
        blocks += reader.slide(slide, number)
    changes = content.findall(".//tracked-changes/*")
    package.unshown += (text for each in changes for text in each.itertext())
    package.unshown += (each.get("formula", "") for each in content.iterfind(".//*[@formula]"))
    if package.has("meta.xml"):
        package.unshown += package.xml("meta.xml").itertext()
    return Extract(blocks, ["tracked changes are shown as accepted"] if changes else [])


class _BodyReader:
    """Walks one document's body, with its styles and the counts of its lists."""

    def __init__(self, package: Package, roots: list[Element]) -> None:
        self._package = package
        self._styles = {e.get("name"): e for root in roots for e in root.iter("style")}
        self._lists = {e.get("name"): e for root in roots for e in root.iter("list-style")}
        self._counts: dict[tuple[str | None, int], int] = {}

    def blocks(
        self, holder: Iterable[Element], depth: int = 0, style: str | None = None
    ) -> Iterator[Block]:
        for element in holder:
            if element.tag in ("p", "h"):
                yield from self._paragraph(element)
            elif element.tag == "list":
                yield from self._list(element, depth, element.get("style-name", style))
            elif element.tag == "table":
                rows = [outermost(r, *_CELLS) for r in outermost(element, "table-row")]
                yield Block(rows=[list(map(self.plain_text, cells)) for cells in rows])
            elif element.tag == "annotation":
                yield Block(self.plain_text(element), "Comment: ")
            elif element.tag == "frame":
                yield from self._frame(element)
            elif element.tag not in _UNREAD:
                yield from self.blocks(element, depth, style)

    def plain_text(self, holder: Element) -> str:
        return flatten(self.blocks(holder))

    def slide(self, slide: Element, number: int) -> Iterator[Block]:
        titles = slide.findall("*[@class='title']")
        for each in titles:
            slide.remove(each)
        is_hidden = self._setting(slide, "drawing-page-properties", "visibility") == "hidden"
        yield slide_heading(number, " ".join(map(self.plain_text, titles)), is_hidden=is_hidden)
        yield from self.blocks(slide)
        for text in filter(None, map(self.plain_text, slide.findall("notes"))):
            yield Block(text, "Speaker notes: ")

    def sheet(self, sheet: Element) -> Iterator[Block]:
        is_hidden = self._setting(sheet, "table-properties", "display") == "false"
        yield sheets.heading(sheet.get("name", ""), is_hidden=is_hidden)
        rows: dict[int, dict[int, str]] = {}
        for numbers, row in _repeats(outermost(sheet, "table-row"), "number-rows-repeated"):
            cells: dict[int, str] = {}
            for columns, cell in _repeats(outermost(row, *_CELLS), _COLUMNS_REPEATED):
                if value := self._value(cell):
                    cells |= dict.fromkeys(columns, value)
            if cells:
                rows |= dict.fromkeys(numbers, cells)
        yield from sheets.table(rows, []) if rows else [Block(label=sheets.EMPTY)]
        for shapes in sheet.findall("shapes"):
            yield from self.blocks(shapes)

    def _value(self, cell: Element) -> str:
        """Show a cell as displayed, except that a date is unambiguous and a number not rounded."""
        lines = list(self.blocks(each for each in cell if each.tag != "p"))
        shown = flatten(self.blocks(cell.findall("p")))
        exact = cell.get("date-value") or cell.get("value", "")
        if exact and cell.get("value-type") in ("date", "float", "currency"):
            exact = f"{exact.replace('T', ' ')} {cell.get('currency', '')}".rstrip()
            # TRUE and a postcode are stored as numbers too.
            if not (shown.isalpha() or shown.lstrip("0") == exact):
                shown = exact
        return flatten([Block(shown), *lines])

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        floating: list[Block] = []
        if text := self._inline(paragraph, floating).strip():
            level = min(int(paragraph.get("outline-level", 1)), 6)
            yield Block(text, "#" * level + " " if paragraph.tag == "h" else "")
        yield from floating

    def _inline(self, holder: Element, floating: list[Block]) -> str:
        pieces = [holder.text or ""]
        for element in holder:
            pieces += (self._piece(element, floating), element.tail or "")
        return "".join(pieces)

    def _piece(self, element: Element, floating: list[Block]) -> str:
        if element.tag == "s":
            return " " * min(int(element.get("c", 1)), _MAX_SPACES)
        if element.tag == "page-number":
            return ""
        if element.tag == "note":
            citation = f"[^{element.findtext('note-citation')}]"
            floating.append(Block(self.plain_text(element), f"{citation}: "))
            return citation
        if element.tag in _DRAWN or element.tag == "annotation":
            floating += self.blocks([element])
            return ""
        text = _CHARACTERS.get(element.tag) or self._inline(element, floating)
        height = self._setting(element, "text-properties", "text-position") or ""
        position = "superscript" if re.match("super|[1-9]", height) else None
        position = "subscript" if re.match("sub|-[1-9]", height) else position
        is_struck = self._setting(element, "text-properties", "text-line-through-style") == "solid"
        return linked(styled(text, position, is_struck=is_struck), element.get("href"))

    def _list(self, element: Element, depth: int, style: str | None) -> Iterator[Block]:
        path = f"list-level-style-number[@level='{depth + 1}']"
        is_numbered = attribute(self._lists.get(style), path, "num-format")
        if not (element.get("continue-list") or element.get("continue-numbering") == "true"):
            self._counts[style, depth] = 0
        for item in element:
            blocks = list(self.blocks(item, depth + 1, style))
            if blocks and blocks[0].text and not blocks[0].label:
                count = int(item.get("start-value", self._counts.get((style, depth), 0) + 1))
                self._counts[style, depth] = count
                blocks[0].label = "    " * depth + (f"{count}. " if is_numbered else "- ")
                blocks[0].is_list_item = True
            yield from blocks

    def _frame(self, frame: Element) -> Iterator[Block]:
        """Read a frame's first child, which is its content. Any others are previews of that."""
        first = frame[0] if len(frame) else frame
        place = first.get("href", "").removeprefix("./")
        if first.tag == "image" and self._package.has(place):
            yield Block(self._package.pictures.placeholder(place, frame.findtext("desc", "")))
        elif first.tag == "object" and self._package.has(part := f"{place}/content.xml"):
            embedded = self._package.xml(part)
            if formula := embedded.findtext("semantics/annotation"):
                yield Block(formula)
            else:
                yield from self.blocks(embedded.findall("body"))
        elif first.tag in ("image", "object", "object-ole", "plugin"):
            yield Block(self._package.placeholder(place))
        else:
            yield from self.blocks(frame)

    def _setting(self, element: Element, group: str, name: str) -> str | None:
        style = element.get("style-name")
        return attribute(self._styles.get(style), group, name) if style else None


def _repeats(elements: Iterator[Element], key: str) -> Iterator[tuple[range, Element]]:
    """Yield each row or cell, with the numbers from 1 of all those that it stands for."""
    start = 1
    for element in elements:
        end = start + int(element.get(key, 1))
        yield range(start, end), element
        start = end
