"""Reads Excel's binary workbooks. Records are numbered as in [MS-XLSB]."""

import struct
from collections.abc import Callable, Iterator

from mcp_gateway.engine.documents.jobs import Extract
from mcp_gateway.engine.documents.readers.new_office import sheet_drawings, sheets
from mcp_gateway.engine.documents.readers.new_office.cells import Formats
from mcp_gateway.engine.documents.readers.new_office.package import Package
from mcp_gateway.engine.documents.readers.new_office.sheets import Sheet
from mcp_gateway.engine.documents.wording import counted

_ROW, _SHARED_STRING, _FORMAT, _STYLE, _PROPERTIES, _SHEET, _MERGE = 0, 19, 44, 47, 153, 156, 176
_COLUMNS, _LINK, _CELL_STYLES, _COMMENT, _COMMENT_TEXT = 60, 494, 617, 635, 637
# A formula's record starts like that of its result.
_PACKED, _SHARED, _RICH = 2, 7, 62
_ERRORS, _BOOLEANS, _REALS, _TEXTS = (3, 11), (4, 10), (5, 9), (6, 8)
_CELLS = (_PACKED, _SHARED, _RICH, *_ERRORS, *_BOOLEANS, *_REALS, *_TEXTS)
# Some programs leave out the column of a cell that follows another, and add this to its type.
_SHORT_CELLS, _SHORT = range(12, 19), 11
_ERROR_NAMES = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}
_IS_ROW_HIDDEN = 0x10
_NO_TEXT = 0xFFFFFFFF


def read(package: Package, part: str) -> Extract:
    records = list(_records(package, part))
    is_1904 = any(kind == _PROPERTIES and data[0] & 1 for kind, data in records)
    workbook = _BinaryWorkbook(package, part, Formats(counts_from_1904=is_1904))
    found: list[tuple[Sheet, str | None]] = []
    for data in (data for kind, data in records if kind == _SHEET):
        reference, end = _text(data, 8)
        sheet = Sheet(_text(data, end)[0], is_hidden=bool(data[0]))
        if target := package.target(part, reference):
            workbook.fill(sheet, target)
        found.append((sheet, target))
    blocks = sheets.blocks(sheet_drawings.with_drawings(package, found))
    return Extract(blocks, [counted(len(found), "sheet")])


class _BinaryWorkbook:
    """What the sheets share: their strings and their numbers' formats."""

    def __init__(self, package: Package, part: str, formats: Formats) -> None:
        self._package = package
        self._strings = [
            _text(data, 1)[0]
            for kind, data in self._related(part, "sharedStrings")
            if kind == _SHARED_STRING
        ]
        package.unshown += self._strings  # Some may belong to cells that were deleted.
        self._general = formats.built_in(0)
        self._styles: dict[int, Callable[[str], str]] = {}
        codes: dict[bytes, str] = {}
        for kind, data in self._related(part, "styles"):
            if kind == _FORMAT:
                codes[data[:2]] = _text(data, 2)[0]
            elif kind == _CELL_STYLES:  # Those before belong to named styles.
                self._styles.clear()
            elif kind == _STYLE:
                code, number = codes.get(data[2:4]), int.from_bytes(data[2:4], "little")
                style = formats.of(code) if code else formats.built_in(number)
                self._styles[len(self._styles)] = style

    def fill(self, sheet: Sheet, part: str) -> None:
        """Read a sheet's part, and its comments."""
        row = column = 0
        for kind, data in _records(self._package, part):
            if kind in _SHORT_CELLS:
                kind, data = kind - _SHORT, column.to_bytes(4, "little") + data
            if kind == _ROW:
                row, column = _uint32(data, 0) + 1, 0
                if _uint32(data, 11) & _IS_ROW_HIDDEN:
                    sheet.hidden_rows.add(row)
            elif kind < _SHORT_CELLS.start or kind == _RICH:
                column = _uint32(data, 0) + 1
                if kind in _CELLS and (value := self._value(kind, data)):
                    sheet.rows.setdefault(row, {})[column] = value
            elif kind == _COLUMNS and (_uint32(data, 16) & 1 or not _uint32(data, 8)):
                sheet.hide_columns(_uint32(data, 0) + 1, _uint32(data, 4) + 1)
            elif kind == _MERGE:
                sheet.merged.append(f"{_cell(data, 0)}:{_cell(data, 4)}")
            elif kind == _LINK and (address := self._package.address(part, _text(data, 16)[0])):
                sheet.add_link(_cell(data, 0), address)
        place = ""
        for kind, data in self._related(part, "comments"):
            if kind == _COMMENT:
                place = _cell(data, 4)
            elif kind == _COMMENT_TEXT:
                sheet.add_comment(place, _text(data, 1)[0])

    def _value(self, kind: int, data: bytes) -> str:
        if kind == _SHARED:
            return self._strings[_uint32(data, 8)]
        if kind in _TEXTS or kind == _RICH:
            return _text(data, 9 if kind == _RICH else 8)[0]
        if kind in _BOOLEANS:
            return "TRUE" if data[8] else "FALSE"
        if kind in _ERRORS:
            return _ERROR_NAMES.get(data[8], "#N/A")
        if kind == _PACKED:
            number = _rk_number(data[8:12])
        else:
            (number,) = struct.unpack_from("<d", data, 8)
        return self._styles.get(_uint32(data, 4) & 0xFFFFFF, self._general)(repr(number))

    def _related(self, part: str, kind: str) -> Iterator[tuple[int, bytes]]:
        for each in self._package.related(part, kind):
            yield from _records(self._package, each)


def _records(package: Package, part: str) -> Iterator[tuple[int, bytes]]:
    data, at = package.open(part).read(), 0
    while at < len(data):
        kind, at = _varint(data, at)
        length, at = _varint(data, at)
        at += length
        if at > len(data):
            raise EOFError
        yield kind, data[at - length : at]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in (0, 7, 14, 21):
        number |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            break
    return number, at


def _uint32(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 4], "little")


def _text(data: bytes, at: int) -> tuple[str, int]:
    """Read a string, and return it with where it ends."""
    length = _uint32(data, at)
    end = at + 4 + (0 if length == _NO_TEXT else 2 * length)
    return data[at + 4 : end].decode("utf-16-le", "replace"), end


def _cell(area: bytes, at: int) -> str:
    """Name a corner of an area, which is stored as its first and last row, then its columns."""
    return f"{sheets.column_letters(_uint32(area, at + 8) + 1)}{_uint32(area, at) + 1}"


def _rk_number(packed: bytes) -> float:
    """Decode an RK number: thirty bits of an integer or of a double, and two flags."""
    (bits,) = struct.unpack("<i", packed)
    (real,) = struct.unpack("<d", struct.pack("<4xi", bits & ~3))
    number = float(bits >> 2 if bits & 2 else real)
    return number / 100 if bits & 1 else number
