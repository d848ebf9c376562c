"""Reads Excel workbooks: a table for each sheet, with its column letters and row numbers.

Cells are streamed and empty rows and columns are left out, so that one far cell costs nothing.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block, Extract
from mcp_gateway.engine.documents.readers import drawings
from mcp_gateway.engine.documents.readers.cells import Formats
from mcp_gateway.engine.documents.readers.formatting import counted, styled
from mcp_gateway.engine.documents.readers.package import Package, attribute, is_true, outermost

EMPTY = "[empty sheet]"
_ESCAPE = re.compile(r"_x(?![dD][89a-fA-F])([0-9a-fA-F]{4})_")


def read(package: Package, part: str, root: Element) -> Extract:
    workbook = _Workbook(package, part, root)
    blocks: list[Block] = []
    sheets = root.findall("sheets/sheet")
    for sheet in sheets:
        is_hidden = sheet.get("state", "visible") != "visible"
        blocks.append(heading(sheet.get("name", ""), is_hidden=is_hidden))
        if target := package.target(part, sheet.get("r:id")):
            content = [*workbook.cells(target), *_comments(package, target)]
            blocks += [*content, *drawn_objects(package, target)] or [Block(label=EMPTY)]
    for listing in package.related(part, "richValueRel"):
        for place in package.related(listing, "image"):
            blocks.append(Block(package.pictures.placeholder(place), "From a cell: "))
    package.unshown += workbook.unused.values()
    return Extract(blocks, [counted(len(sheets), "sheet")])


def heading(name: str, *, is_hidden: bool) -> Block:
    return Block(name, "## Hidden sheet: " if is_hidden else "## Sheet: ")


def table(rows: dict[int, dict[int, str]], merged: list[str]) -> Iterator[Block]:
    """Lay out the cells that hold something, given by row and column from 1, and name merges."""
    if rows:
        columns = sorted({column for row in rows.values() for column in row})
        lines = ([str(at), *(row.get(each, "") for each in columns)] for at, row in rows.items())
        yield Block(rows=[["Row", *map(column_letters, columns)], *lines], is_sheet=True)
    if merged:
        yield Block(", ".join(merged), "Merged cells: ")


def column_letters(number: int) -> str:
    """Name a column: 1 is A, and 27 is AA."""
    before, last = divmod(number - 1, 26)
    return (column_letters(before) if before > 0 else "") + chr(ord("A") + last)


@cache
def _column_number(letters: str) -> int:
    return 26 * _column_number(letters[:-1]) + int(letters[-1], 36) - 9 if letters else 0


class _Workbook:
    """What a workbook's sheets share: its strings and its cells' formats."""

    def __init__(self, package: Package, part: str, root: Element) -> None:
        self._package = package
        self._strings: list[str] = []
        for strings in package.related(part, "sharedStrings"):
            for element in package.elements(strings):
                if element.tag == "si":
                    self._strings.append(_text(element))
                    element.clear()
        # Some may belong to cells that were deleted.
        self.unused = dict(enumerate(self._strings))
        formats = Formats(counts_from_1904=is_true(attribute(root, "workbookPr", "date1904")))
        self._general = formats.built_in(0)
        self._styles: dict[str, Callable[[str], str]] = {}
        for styles in map(package.xml, package.related(part, "styles")):
            codes = {e.get("numFmtId"): e.get("formatCode") for e in styles.iterfind("numFmts/*")}
            for at, style in enumerate(styles.iterfind("cellXfs/xf")):
                number = style.get("numFmtId", "0")
                code = codes.get(number)
                self._styles[str(at)] = formats.of(code) if code else formats.built_in(int(number))
        # Programs that cannot calculate ask for this, and store 0 or nothing for each formula.
        self._is_uncalculated = is_true(attribute(root, "calcPr", "fullCalcOnLoad"))

    def cells(self, sheet: str) -> Iterator[Block]:
        rows: dict[int, dict[int, str]] = {}
        merged: list[str] = []
        links: list[Block] = []
        number = 0
        for element in self._package.elements(sheet):
            if element.tag == "row":
                number = int(element.get("r", number + 1))
                if row := dict(self._row(element)):
                    rows[number] = row
                element.clear()
            elif element.tag == "mergeCell":
                merged.append(element.get("ref", ""))
            elif element.tag == "hyperlink":
                address = self._package.address(sheet, element.get("r:id"))
                if address:
                    label = f"Link in {element.get('ref')}: "
                    links.append(Block(address, label, is_list_item=True))
        yield from table(rows, merged)
        yield from links

    def _row(self, row: Element) -> Iterator[tuple[int, str]]:
        column = 0
        for cell in row.findall("c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = _column_number(letters) if letters else column + 1
            if len(cell) and (value := self._value(cell)):
                yield column, value

    def _value(self, cell: Element) -> str:
        kind, stored, formula = cell.get("t", "n"), cell.findtext("v"), cell.findtext("f")
        has_no_result = (not stored and kind != "str") or (stored == "0" and self._is_uncalculated)
        if formula is not None and has_no_result:
            return f"={formula}" if formula else "[formula, not calculated]"
        if stored == "#VALUE!" and "vm" in cell.attrib:  # What Excel leaves for older programs.
            return "[picture or linked data left out]"
        if kind == "inlineStr":
            return "".join(map(_text, cell.findall("is")))
        if not stored:
            return ""
        if kind == "s":
            self.unused.pop(int(stored), None)
            return self._strings[int(stored)]
        if kind == "b":
            return "TRUE" if is_true(stored) else "FALSE"
        if kind == "n":
            return self._styles.get(cell.get("s", "0"), self._general)(stored)
        return stored


def _text(holder: Element) -> str:
    return "".join(map(_run, outermost(holder, "r", "t", "rPh")))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


def _run(run: Element) -> str:
    if run.tag != "r":  # Phonetic guides (rPh) repeat the text.
        return _unescaped(run.text or "") if run.tag == "t" else ""
    return styled(_unescaped(run.findtext("t", "")), attribute(run, "rPr/vertAlign"))


def _comments(package: Package, sheet: str) -> Iterator[Block]:
    for comments in package.related(sheet, "comments"):
        for comment in package.xml(comments).iter("comment"):
            yield Block(_text(comment), f"Comment on {comment.get('ref')}: ", is_list_item=True)


def drawn_objects(package: Package, sheet: str) -> Iterator[Block]:
    """Yield a sheet's pictures, charts and text boxes."""
    for drawing in package.related(sheet, "drawing"):
        for shape in outermost(package.xml(drawing), "sp", "pic", "graphicFrame"):
            yield from drawings.graphics(package, drawing, shape)
            if text := drawings.shape_text(package, drawing, shape):
                yield Block(text, "[text box] ")
