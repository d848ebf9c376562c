"""Says what the shapes of a drawing are and which ones its arrows join. They cannot be drawn."""

import cmath
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block
from mcp_gateway.engine.documents.readers.new_office.package import attribute, outermost
from mcp_gateway.engine.documents.wording import counted

_DRAWING_ML = ("sp", "wsp", "cxnSp", "pic")
_GROUPS = ("grpSp", "wgp", "wpc")
_VML = ("shape", "rect", "roundrect", "oval", "line", "polyline", "curve", "arc")
_LINE = re.compile("line$|curve|connector", re.IGNORECASE)
# VML's numbers for block arrows, and for lines and connectors.
_VML_ARROWS = {13, 15, 55, *range(66, 71), *range(76, 84), *range(89, 95), *range(99, 106)}
_VML_PICTURE = 75
_VML_LINES = {20, *range(32, 41)}
# A line that ends this near a shape, in EMU, points at it. It is 6 points.
_REACH = 76_200
# A block arrow stands further off. It is 30 points.
_BLOCK_REACH = 381_000
# Which way each block arrow points, where y grows downwards.
_BLOCK_ARROWS = {"rightArrow": 1, "leftArrow": -1, "downArrow": 1j, "upArrow": -1j}
_BLOCK_ARROWS |= {"notchedRightArrow": 1, "stripedRightArrow": 1}
_BLOCK_ARROWS |= {"leftRightArrow": 1, "upDownArrow": 1j}
_TWO_HEADED = ("leftRightArrow", "upDownArrow")
# The outlines that only frame a text.
_FRAME = re.compile("$|.*rect|.*callout", re.IGNORECASE)
_ANGLE_UNITS = 60_000
_MAX_SHAPES_BY_POSITION = 500
_ARROWS = {(False, False): "—", (False, True): "→", (True, False): "←", (True, True): "↔"}


@dataclass(eq=False, slots=True)
class Shape:
    """One shape or line."""

    # "shape", "line", "arrow", or "picture", which has a mark of its own.
    kind: str
    text: str = ""
    # For a line: the shapes at its start and end, and whether it has a head at each.
    ends: tuple["Shape | None", "Shape | None"] = (None, None)
    heads: tuple[bool, bool] = (False, False)
    is_glued: bool = True
    # Whether its outline may mean something, as a diamond's or a circle's does.
    has_outline: bool = False


def kind_of(geometry: str, *, has_head: bool = False) -> str:
    """Classify a shape by the name of its outline, such as "bentConnector3" or "right-arrow"."""
    if _LINE.search(geometry) and not re.match("flow-?chart|curved.*arrow", geometry, re.I):
        return "arrow" if has_head else "line"
    return "arrow" if has_head or re.search("arrow|chevron", geometry, re.IGNORECASE) else "shape"


def numbered_kind(outline: int, *, has_head: bool) -> str:
    """Classify a shape by the number that its outline has in VML and the formats before it."""
    if outline == _VML_PICTURE:
        return "picture"
    return kind_of(
        "line" if outline in _VML_LINES else "", has_head=has_head or outline in _VML_ARROWS
    )


def describe(shapes: Iterable[Shape]) -> Iterator[Block]:
    """Mark a drawing and list its links, unless it is only text boxes and a rule or a frame."""
    drawn = [s for s in shapes if s.kind != "picture"]
    drawn = [s for s in drawn if s.kind != "shape" or s.has_outline or not s.text]
    links = [each for each in drawn if all(end and end.text for end in each.ends)]
    kinds = Counter(each.kind for each in drawn)
    if not (links or kinds["arrow"] or len(drawn) > 1):
        return
    listed = ", ".join(counted(count, kind) for kind, count in sorted(kinds.items()))
    joined = f". Of those, {len(links)} join these:" if links else ""
    yield Block(label=f"[drawing left out: {listed}{joined}]")
    for link in links:
        start, end = (" ".join(each.text.split()) for each in link.ends if each)
        text = f"{start} {_ARROWS[link.heads]} {end}"
        note = f" ({link.text})" if link.text else ""
        label = "- " if link.is_glued else "- [judged by position] "
        yield Block(text + note, label, is_list_item=True)


def office_shapes(holder: Element, text_of: Callable[[Element], str]) -> list[Shape]:
    """Find the shapes in an element of a Word, Excel or PowerPoint file."""
    shapes: dict[Element, Shape] = {}
    groups = list(_groups(holder))
    for element in (each for group in groups for each in group):
        shapes[element] = _drawing_ml(element, text_of(element))
    by_id = {attribute(element, ".//cNvPr", "id"): shape for element, shape in shapes.items()}
    by_id.pop(None, None)
    for group in groups:
        for line in group:
            outline = _geometry(line)
            if not (_LINE.search(outline) or outline in _BLOCK_ARROWS):
                continue
            glued = [by_id.get(attribute(line, f".//{e}", "id")) for e in ("stCxn", "endCxn")]
            near = [_shape_at(point, line, group, shapes) for point in _end_points(line)]
            start, end = (known or guess for known, guess in zip(glued, near, strict=True))
            # A loose, straight line without a head may be only a rule.
            is_link = any(glued) or shapes[line].kind == "arrow" or outline.startswith("bent")
            if start is not end and is_link:
                shapes[line].ends, shapes[line].is_glued = (start, end), all(glued)
    # An empty placeholder is not drawn.
    drawn = [s for e, s in shapes.items() if s.text or e.find("*/nvPr/ph") is None]
    return drawn + [_vml(each, text_of(each)) for each in outermost(holder, *_VML)]


def anchored_shapes(drawings: list[Element], text_of: Callable[[Element], str]) -> list[Shape]:
    """Find the shapes of a Word paragraph, where each loose one is a drawing by itself."""
    # The shapes whose places are measured from the same edges.
    sheets: dict[object, Element] = defaultdict(lambda: Element("drawing"))
    for drawing in drawings:
        axes = [*drawing.iterfind("anchor/positionH"), *drawing.iterfind("anchor/positionV")]
        offsets = [text for each in axes if (text := each.findtext("posOffset"))]
        corner = drawing.find("anchor/graphic/graphicData/wsp/spPr/xfrm/off")
        if corner is None or len(offsets) != 2:
            sheets[drawing].append(drawing)
        else:
            corner.attrib = dict(zip("xy", offsets, strict=True))
            sheets[tuple(each.get("relativeFrom") for each in axes)].append(drawing)
    return [shape for sheet in sheets.values() for shape in office_shapes(sheet, text_of)]


def _groups(holder: Element) -> Iterator[list[Element]]:
    """Yield the shapes of each group, which share a system of coordinates."""
    found = list(outermost(holder, *_DRAWING_ML, *_GROUPS, "txbxContent"))
    yield [each for each in found if each.tag in _DRAWING_ML]
    for group in (each for each in found if each.tag in _GROUPS):
        yield from _groups(group)


def _geometry(element: Element) -> str:
    return attribute(element, "spPr/prstGeom", "prst") or ("line" if element.tag == "cxnSp" else "")


def _drawing_ml(element: Element, text: str) -> Shape:
    if element.tag == "pic":
        return Shape("picture", attribute(element, ".//cNvPr", "descr") or "[a picture]")
    at_start, at_end = (
        attribute(element, f"spPr/ln/{end}", "type") not in (None, "none")
        for end in ("headEnd", "tailEnd")
    )
    outline = _geometry(element)
    if outline in _BLOCK_ARROWS:
        return Shape("arrow", text, heads=(outline in _TWO_HEADED, True))
    is_open = _LINE.search(outline) or outline in ("", "arc")
    kind = kind_of(outline, has_head=bool(is_open) and (at_start or at_end))
    return Shape(kind, text, heads=(at_start, at_end), has_outline=not _FRAME.match(outline))


def _vml(element: Element, text: str) -> Shape:
    if element.find("imagedata") is not None:
        return Shape("picture")
    numbered = re.search("_t([0-9]{1,3})$", element.get("type", ""))
    heads = (attribute(element, "stroke", name) for name in ("startarrow", "endarrow"))
    has_head = any(each not in (None, "none") for each in heads)
    text = text or attribute(element, "textpath", "string") or ""
    if numbered:
        return Shape(numbered_kind(int(numbered[1]), has_head=has_head), text)
    return Shape(kind_of(element.tag, has_head=has_head), text)


def _bounds(element: Element) -> tuple[complex, complex] | None:
    """Return a shape's centre, and the way from there to its lower right corner."""
    corner, size = element.find("spPr/xfrm/off"), element.find("spPr/xfrm/ext")
    if corner is None or size is None:
        return None
    half = complex(float(size.get("cx", 0)), float(size.get("cy", 0))) / 2
    return complex(float(corner.get("x", 0)), float(corner.get("y", 0))) + half, half


def _end_points(line: Element) -> list[complex | None]:
    bounds, transform = _bounds(line), line.find("spPr/xfrm")
    if bounds is None or transform is None:
        return [None, None]
    centre, half = bounds
    across, down = (-1 if transform.get(f"flip{axis}") in ("1", "true") else 1 for axis in "HV")
    turn = cmath.rect(1, math.radians(float(transform.get("rot", 0)) / _ANGLE_UNITS))
    if way := _BLOCK_ARROWS.get(_geometry(line)):
        half = complex(half.real * way.real, half.imag * way.imag)
    half = complex(half.real * across, half.imag * down) * turn
    return [centre - half, centre + half]


def _shape_at(
    point: complex | None, line: Element, group: list[Element], shapes: dict[Element, Shape]
) -> Shape | None:
    """Return the one shape with text whose edge is at an end of a line, if there is just one."""
    if point is None or len(group) > _MAX_SHAPES_BY_POSITION:
        return None
    reach = _BLOCK_REACH if _geometry(line) in _BLOCK_ARROWS else _REACH
    found = []
    for element in group:
        if element is not line and shapes[element].text and (bounds := _bounds(element)):
            way, half = point - bounds[0], bounds[1]
            gaps = abs(way.real) - half.real, abs(way.imag) - half.imag
            if -_REACH < max(gaps) < reach and min(gaps) < _REACH:
                found.append(shapes[element])
    return found[0] if len(found) == 1 else None
