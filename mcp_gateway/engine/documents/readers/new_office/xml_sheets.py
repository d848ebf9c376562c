"""Reads Excel's XML workbooks.

An XML parser takes over a microsecond for each element, and a sheet has millions. So rows and
strings that are written as Excel writes them are matched by patterns, and only the rest is parsed.
"""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from xml.etree.ElementTree import Element, fromstring

from mcp_gateway.engine.documents.jobs import Extract
from mcp_gateway.engine.documents.readers.new_office import sheet_drawings, sheets
from mcp_gateway.engine.documents.readers.new_office.cells import Formats
from mcp_gateway.engine.documents.readers.new_office.package import (
    Package,
    attribute,
    is_true,
    outermost,
)
from mcp_gateway.engine.documents.readers.new_office.sheets import Sheet, column_number
from mcp_gateway.engine.documents.readers.shared.formatting import styled
from mcp_gateway.engine.documents.wording import counted

_ESCAPE = re.compile(r"_x(?![dD][89a-fA-F])([0-9a-fA-F]{4})_")
_ATTRIBUTES = r'((?: [\w:]++="[^"<&]*+")*+) ?'
_ATTRIBUTE = re.compile(r' ([\w:]+)="([^"]*)"')
_STRING = r'<t(?: xml:space="preserve")?>([^<]*+)</t>'
_SHARED_STRING = re.compile(f"<si>{_STRING}</si>")
_ROW = re.compile(r'<row r="(\d++)"')
_ROW_END = re.compile(rf"{_ATTRIBUTES}/?>\s*")
_CELL = re.compile(r'<c r="([A-Z]{1,3}+)\d++"')
# What follows a cell's place.
_CELL_END = re.compile(
    rf"{_ATTRIBUTES}(?:/>|>(?:(<f)(?: [\w:]++=\"[^\"<]*+\")*+ ?(?:/>|>([^<]*+)</f>))?"
    rf"(?:<v>([^<]*+)</v>|<v ?/>)?(?:<is>{_STRING}</is>)?</c>)\s*"
)
_OTHER_ENCODING = re.compile(rb"""[^>]*encoding\s*=\s*["'](?!utf-8)""", re.IGNORECASE)
_CHUNK_BYTES = 1 << 20


class _UnusualXmlError(ValueError):
    """The patterns do not cover this part, so it must be parsed."""


def read(package: Package, part: str, root: Element) -> Extract:
    gc.disable()  # Rows hold no cycles, and this process ends with its job.
    workbook = _Workbook(package, part, root)
    found: list[tuple[Sheet, str | None]] = []
    for listed in root.findall("sheets/sheet"):
        sheet = Sheet(listed.get("name", ""), listed.get("state", "visible") != "visible")
        if target := package.target(part, listed.get("r:id")):
            workbook.fill(sheet, target)
        found.append((sheet, target))
    blocks = sheets.blocks(sheet_drawings.with_drawings(package, found))
    blocks += sheet_drawings.pictures_in_cells(package, part)
    package.unshown += workbook.unused.values()
    return Extract(blocks, [counted(len(found), "sheet")])


class _Cache(dict[str, str]):
    """Calls a function once for each key. Looking one up again runs no Python."""

    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function

    def __missing__(self, key: str) -> str:
        value = self[key] = self._function(key)
        return value


class _Workbook:
    """What a workbook's sheets share: its strings and its cells' formats."""

    def __init__(self, package: Package, part: str, root: Element) -> None:
        self._package = package
        listings = package.related(part, "sharedStrings")
        self._strings = [text for each in listings for text in self._shared_strings(each)]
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

    def fill(self, sheet: Sheet, part: str) -> None:
        """Read a sheet's part, and its comments."""
        data = self._package.open(part).read()
        with suppress(_UnusualXmlError):
            data = self._match_rows(sheet, data)
        number = 0
        for element in self._package.elements(part, data):
            if element.tag == "row":
                number = int(element.get("r", number + 1))
                if row := dict(self._parse_row(element)):
                    sheet.rows[number] = row
                if _is_hidden(element.attrib, "ht"):
                    sheet.hidden_rows.add(number)
                element.clear()
            elif element.tag == "col" and _is_hidden(element.attrib, "width"):
                sheet.hide_columns(int(element.get("min", 0)), int(element.get("max", 0)))
            elif element.tag == "mergeCell":
                sheet.merged.append(element.get("ref", ""))
            elif element.tag == "hyperlink" and (
                address := self._package.address(part, element.get("r:id"))
            ):
                sheet.add_link(element.get("ref", ""), address)
        for comments in self._package.related(part, "comments"):
            for comment in self._package.xml(comments).iter("comment"):
                sheet.add_comment(comment.get("ref", ""), _text(comment))

    def _shared_strings(self, part: str) -> Iterator[str]:
        data = self._package.open(part).read()
        texts = _SHARED_STRING.findall(data.decode()) if _is_plain(data) else []
        if texts and len(texts) == data.count(b"<si") + data.count(b":si>"):
            yield from map(_unescaped, map(_character_data, texts))
            return
        for element in self._package.elements(part, data):
            if element.tag == "si":
                yield _text(element)
                element.clear()

    def _match_rows(self, sheet: Sheet, data: bytes) -> bytes:
        """Add a sheet's rows, and return its XML without them. If it raises, it has added none."""
        first, last = data.find(b"<sheetData>") + len(b"<sheetData>"), data.rfind(b"</sheetData>")
        if not (len(b"<sheetData>") <= first <= last and _is_plain(data)):
            raise _UnusualXmlError
        rows, hidden, start = {}, set(), first
        value_of = _Cache(self._match_cell).__getitem__
        while start < last:
            end = data.find(b"<row ", start + _CHUNK_BYTES, last)
            end = last if end == -1 else end
            before, *pieces = _ROW.split(data[start:end].decode().replace("</row>", ""))
            if before.strip():
                raise _UnusualXmlError
            for number, xml in zip(map(int, pieces[::2]), pieces[1::2], strict=True):
                cells = _CELL.split(xml)
                row = dict(
                    zip(map(column_number, cells[1::2]), map(value_of, cells[2::2]), strict=True)
                )
                if "" in row.values():
                    row = {column: value for column, value in row.items() if value}
                if row:
                    rows[number] = row
                if _is_row_hidden(cells[0]):
                    hidden.add(number)
            start = end
        sheet.rows, sheet.hidden_rows = rows, hidden
        return data[:first] + data[last:]

    def _match_cell(self, xml: str) -> str:
        if not (found := _CELL_END.fullmatch(xml)):
            raise _UnusualXmlError
        attributes, has_formula, formula, stored, inline = found.groups("")
        if "&" in xml or "\r" in xml:
            formula, stored, inline = map(_character_data, (formula, stored, inline))
        if formula:
            self._package.unshown.append(formula)
        inline = inline and _unescaped(inline)
        return self._value(
            _attributes(attributes), stored, formula if has_formula else None, inline
        )

    def _parse_row(self, row: Element) -> Iterator[tuple[int, str]]:
        column = 0
        for cell in row.findall("c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_number(letters) if letters else column + 1
            inline = "".join(map(_text, cell.findall("is")))
            if value := self._value(
                cell.attrib, cell.findtext("v", ""), cell.findtext("f"), inline
            ):
                yield column, value

    def _value(self, cell: dict[str, str], stored: str, formula: str | None, inline: str) -> str:
        kind = cell.get("t", "n")
        if formula is not None:
            is_missing = (not stored and kind != "str") or (stored == "0" and self._is_uncalculated)
            if is_missing:
                return f"={formula}" if formula else "[formula, not calculated]"
        if kind == "inlineStr":
            return inline
        if not stored:
            return ""
        if kind == "n":
            return self._styles.get(cell.get("s", "0"), self._general)(stored)
        if kind == "s":
            self.unused.pop(int(stored), None)
            return self._strings[int(stored)]
        if kind == "b":
            return "TRUE" if is_true(stored) else "FALSE"
        if stored == "#VALUE!" and "vm" in cell:  # What Excel leaves for older programs.
            return "[picture or linked data left out]"
        return stored


def _is_plain(data: bytes) -> bool:
    """Tell whether XML is in UTF-8, with no comments, entities of its own or CDATA."""
    return not (_OTHER_ENCODING.match(data) or b"\0" in data[:4] or b"<!" in data)


@cache
def _attributes(xml: str) -> dict[str, str]:
    return dict(_ATTRIBUTE.findall(xml))


@cache
def _is_row_hidden(xml: str) -> bool:
    if not (found := _ROW_END.fullmatch(xml)):
        raise _UnusualXmlError
    return _is_hidden(_attributes(found[1]), "ht")


def _is_hidden(attributes: dict[str, str], size: str) -> bool:
    return is_true(attributes.get("hidden")) or attributes.get(size) in ("0", "0.0")


def _character_data(xml: str) -> str:
    if "&" not in xml and "\r" not in xml:
        return xml
    return fromstring(f"<t>{xml}</t>").text or ""


def _text(holder: Element) -> str:
    return "".join(map(_run, outermost(holder, "r", "t", "rPh")))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def _run(run: Element) -> str:
    if run.tag != "r":  # Phonetic guides (rPh) repeat the text.
        return _unescaped(run.text or "") if run.tag == "t" else ""
    return styled(_unescaped(run.findtext("t", "")), attribute(run, "rPr/vertAlign"))
