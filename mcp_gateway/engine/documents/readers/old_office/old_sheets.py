"""Reads Excel workbooks from before 2007."""

import io
from collections.abc import Callable
from typing import Any

import xlrd

from mcp_gateway.engine.documents.jobs import (
    Extract,
    UnreadableFileError,
    UnsupportedFileError,
)
from mcp_gateway.engine.documents.readers.new_office import sheet_drawings, sheets
from mcp_gateway.engine.documents.readers.new_office.cells import Formats
from mcp_gateway.engine.documents.readers.old_office import old_charts
from mcp_gateway.engine.documents.readers.shared.formatting import styled
from mcp_gateway.engine.documents.wording import counted

_CHART_VERSION = b"\x80\x06"
_EXCEL_97 = 80
_POSITIONS = {1: "superscript", 2: "subscript"}


def read(stream: bytes) -> Extract:
    if stream[4:6] == _CHART_VERSION:
        raise UnsupportedFileError(
            "it is a chart of Microsoft Graph, which the gateway cannot read"
        )
    try:
        book = xlrd.open_workbook(
            file_contents=stream, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnreadableFileError("it is encrypted") from None
        raise
    formats = Formats(counts_from_1904=bool(book.datemode))
    styles = {at: _style(book, formats, each.format_key) for at, each in enumerate(book.xf_list)}
    found = [_sheet(each, styles) for each in book.sheets()]
    by_name = {sheet.name.lower(): sheet for sheet in found}
    has_charts = book.biff_version >= _EXCEL_97
    for name, is_hidden, root in old_charts.find(stream) if has_charts else ():
        if name.lower() not in by_name:  # xlrd leaves out a sheet that is only a chart.
            found.append(by_name.setdefault(name.lower(), sheets.Sheet(name, is_hidden)))
        by_name[name.lower()].extras += sheet_drawings.chart(root, by_name)
    lost = f"any {'' if has_charts else 'charts, '}pictures and text boxes are left out"
    return Extract(sheets.blocks(found), [counted(len(found), "sheet"), lost])


def _style(book: Any, formats: Formats, number: int) -> Callable[[str], str]:
    code = getattr(book.format_map.get(number), "format_str", None)
    # xlrd fills in American codes for the built-in formats that a file leaves out.
    is_own = code and code != xlrd.formatting.std_format_strings.get(number)
    return formats.of(str(code)) if is_own else formats.built_in(number)


def _sheet(sheet: Any, styles: dict[int, Callable[[str], str]]) -> sheets.Sheet:
    read = sheets.Sheet(sheet.name, is_hidden=bool(sheet.visibility))
    rows = read.rows
    for number, cells in enumerate(sheet.get_rows(), 1):
        values = ((at, _value(cell, styles)) for at, cell in enumerate(cells, 1))
        if row := {at: value for at, value in values if value}:
            rows[number] = row
    for (down, across), runs in sheet.rich_text_runlist_map.items():
        if text := rows.get(down + 1, {}).get(across + 1):
            rows[down + 1][across + 1] = _with_positions(text, runs, sheet.book.font_list)
    read.merged = [
        f"{xlrd.cellname(top, left)}:{xlrd.cellname(bottom - 1, right - 1)}"
        for top, bottom, left, right in sheet.merged_cells
    ]
    read.hidden_rows = {at + 1 for at, row in sheet.rowinfo_map.items() if row.hidden}
    columns = sheet.colinfo_map.items()
    read.hidden_columns = {at + 1 for at, column in columns if column.hidden or not column.width}
    for link in sheet.hyperlink_list:
        if link.type == "url":
            read.add_link(xlrd.cellname(link.frowx, link.fcolx), link.url_or_path)
    for place, comment in sorted(sheet.cell_note_map.items()):
        read.add_comment(xlrd.cellname(*place), comment.text)
    return read


def _with_positions(text: str, runs: list[tuple[int, int]], fonts: list[Any]) -> str:
    end = len(text)
    for start, font in reversed(runs):
        if start < len(text) and font < len(fonts):
            position = _POSITIONS.get(fonts[font].escapement)
            text = text[:start] + styled(text[start:end], position) + text[end:]
        end = start
    return text


def _value(cell: Any, styles: dict[int, Callable[[str], str]]) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return styles.get(cell.xf_index, str)(repr(cell.value))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return "TRUE" if cell.value else "FALSE"
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#ERROR"))
    return str(cell.value)
