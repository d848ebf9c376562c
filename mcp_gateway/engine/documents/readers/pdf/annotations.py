"""Reads what a viewer shows on top of a page: answers, comments and links."""

import ctypes
from collections.abc import Callable
from typing import Any

from pypdfium2 import raw

from mcp_gateway.engine.documents.readers.pdf.geometry import Box, upright

_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


class PageAnnotations:
    """The annotations of one page."""

    def __init__(self, document: Any, page: Any, turns: int) -> None:
        self._form = document.formenv
        # A form's answers, where they stand.
        self.fields: list[Box] = []
        self.notes: list[str] = []
        # Whether one of them changes what the text says in a way that only the image shows.
        self.has_markings = False
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            annot = raw.FPDFPage_GetAnnot(page, index)
            kind = raw.FPDFAnnot_GetSubtype(annot)
            if kind == raw.FPDF_ANNOT_WIDGET:
                self._add_field(annot, turns)
            elif kind == raw.FPDF_ANNOT_LINK:
                action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annot))
                if address := get_bytes(raw.FPDFAction_GetURIPath, document, action).rstrip(b"\0"):
                    self.notes.append(f"[link: {address.decode(errors='replace')} ]")
            elif kind != raw.FPDF_ANNOT_POPUP:
                drawn = (raw.FPDF_ANNOT_STRIKEOUT, raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_STAMP)
                self.has_markings |= kind in drawn
                if comment := get_text(raw.FPDFAnnot_GetStringValue, annot, b"Contents"):
                    self.notes.append(f"[comment: {comment}]")
            raw.FPDFPage_CloseAnnot(annot)

    def _add_field(self, annot: Any, turns: int) -> None:
        answer = self._answer(annot)
        if not answer:
            return
        name = get_text(raw.FPDFAnnot_GetFormFieldName, self._form, annot) if self._form else ""
        name = name.rpartition("].")[2].removesuffix("[0]")  # Adobe's designer gives a whole path.
        area = raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(annot, area)
        box = upright(area.left, area.bottom, area.right, area.top, turns)
        box.text = f"[field {name}: {answer}]"
        self.fields.append(box)

    def _answer(self, annot: Any) -> str:
        kind = raw.FPDFAnnot_GetFormFieldType(self._form, annot) if self._form else -1
        state = get_text(raw.FPDFAnnot_GetStringValue, annot, b"AS")
        if kind == -1:  # Tools that merge files drop the list of fields, and keep the fields.
            if state:
                return "☐" if state == "Off" else "☒"
            return get_text(raw.FPDFAnnot_GetStringValue, annot, b"V")
        if kind in _TICKED:
            return "☒" if raw.FPDFAnnot_IsChecked(self._form, annot) else "☐"
        options = range(raw.FPDFAnnot_GetOptionCount(self._form, annot)) if kind in _CHOSEN else ()
        chosen = (at for at in options if raw.FPDFAnnot_IsOptionSelected(self._form, annot, at))
        labels = [get_text(raw.FPDFAnnot_GetOptionLabel, self._form, annot, at) for at in chosen]
        return ", ".join(labels) or get_text(raw.FPDFAnnot_GetFormFieldValue, self._form, annot)


def get_text(getter: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's getters of UTF-16 text."""
    return get_bytes(getter, *arguments).decode("utf-16-le", "replace").rstrip("\0")


def get_bytes(getter: Callable[..., int], *arguments: object) -> bytes:
    """Call one of PDFium's getters twice: for the size, then with a buffer."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw
