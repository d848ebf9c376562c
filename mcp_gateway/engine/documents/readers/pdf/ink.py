"""Finds what is drawn on a page besides its words: rules, small boxes and pictures."""

import ctypes
from collections.abc import Iterable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from mcp_gateway.engine.documents.readers.pdf.geometry import Box, upright

_MAX_RULE_WIDTH = 3
# A map has far more than any table.
_MAX_PATHS = 20_000
_MAX_POINTS = 2_000
_RECTANGLE_POINTS = 5
_BOX_SIDES = 5.5, 17
_MAX_FORM_DEPTH = 15


class Ink:
    """What is drawn on one page."""

    def __init__(self, page: Any, turns: int) -> None:
        self._turns = turns
        self._paths = 0
        self._bounds = [ctypes.c_float() for _ in range(4)]
        self.rules: list[Box] = []
        # Outlines of the size of a tick box.
        self.squares: list[Box] = []
        self.pictures: list[Box] = []
        self.visible_texts = self.unseen_texts = 0
        self._whole_page = page.get_width() * page.get_height() * 0.85
        count = raw.FPDFPage_CountObjects(page)
        self._add_objects((raw.FPDFPage_GetObject(page.raw, at) for at in range(count)), None, 0)

    def _add_objects(self, objects: Iterable[Any], matrix: Any, depth: int) -> None:
        for each in objects:
            kind = raw.FPDFPageObj_GetType(each)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                if raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                    self.unseen_texts += 1
                else:
                    self.visible_texts += 1
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self._add_picture(self._box(each, matrix))
            elif kind == raw.FPDF_PAGEOBJ_PATH and self._paths < _MAX_PATHS:
                self._paths += 1
                self._add_path(each, matrix)
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _MAX_FORM_DEPTH:
                places = range(raw.FPDFFormObj_CountObjects(each))
                inner = [raw.FPDFFormObj_GetObject(each, at) for at in places]
                self._add_objects(inner, _matrix(each, matrix), depth + 1)

    def _add_picture(self, box: Box) -> None:
        self.pictures.append(box)
        if box.width * box.height > self._whole_page:  # It covers what was drawn before it.
            self.unseen_texts += self.visible_texts
            self.visible_texts = 0

    def _add_path(self, path: Any, matrix: Any) -> None:
        box = self._box(path, matrix)
        thin, long = sorted((box.width, box.height))
        if thin <= _MAX_RULE_WIDTH:
            if long > max(2 * thin, _MAX_RULE_WIDTH):
                self.rules.append(box)
            return
        fill, is_stroked = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(path, fill, is_stroked)
        count = raw.FPDFPath_CountSegments(path)
        if long < _BOX_SIDES[1]:
            if is_stroked.value and thin > max(_BOX_SIDES[0], long * 0.85):
                self.squares.append(box)
        # One filled rectangle is shading. A grid may be filled as a single shape.
        elif (is_stroked.value or count > _RECTANGLE_POINTS) and count <= _MAX_POINTS:
            self.rules += self._straight_edges(path, count, _matrix(path, matrix))

    def _straight_edges(self, path: Any, count: int, matrix: Any) -> Iterator[Box]:
        x, y = ctypes.c_float(), ctypes.c_float()
        last = 0.0, 0.0
        for at in range(count):
            segment = raw.FPDFPath_GetPathSegment(path, at)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            point = matrix.on_point(x.value, y.value)
            if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO:
                (left, right), (bottom, top) = map(sorted, zip(last, point, strict=True))
                thin, long = sorted((right - left, top - bottom))
                if thin < 1 and long > _MAX_RULE_WIDTH:
                    yield upright(left, bottom, right, top, self._turns)
            last = point

    def _box(self, drawn: Any, matrix: Any) -> Box:
        raw.FPDFPageObj_GetBounds(drawn, *self._bounds)
        left, bottom, right, top = (each.value for each in self._bounds)
        if matrix is not None:
            left, bottom, right, top = matrix.on_rect(left, bottom, right, top)
        return upright(left, bottom, right, top, self._turns)


def _matrix(drawn: Any, outer: Any) -> Any:
    """Return the matrix from an object's own coordinates to the page's."""
    own = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(drawn, own)
    matrix = pypdfium2.PdfMatrix.from_raw(own)
    return matrix if outer is None else matrix.multiply(outer)
