"""Reads what the Office formats share: shapes, pictures, charts and diagrams."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.jobs import Block
from mcp_gateway.engine.documents.readers.cells import Formats
from mcp_gateway.engine.documents.readers.equations import equation
from mcp_gateway.engine.documents.readers.formatting import Cell, grid, linked, styled
from mcp_gateway.engine.documents.readers.package import Package, attribute, is_true, outermost

_OBJECTS = ("OLEObject", "objectEmbed", "oleObj")


def graphics(package: Package, part: str, holder: Element) -> Iterator[Block]:
    """Yield the pictures, tables, charts and diagrams in a shape."""
    objects = outermost(holder, *_OBJECTS, "txbxContent")
    places = [package.target(part, each.get("r:id")) for each in objects if each.tag in _OBJECTS]
    yield from (Block(package.placeholder(place)) for place in places)
    if places:  # Its picture is only an icon or a preview.
        return
    description = next(filter(None, (each.get("descr") for each in holder.iter())), "")
    for each in outermost(holder, "blip", "imagedata", "tbl", "chart", "relIds", "txbxContent"):
        if each.tag in ("blip", "imagedata"):
            place = package.target(part, each.get("r:embed") or each.get("r:id"))
            placeholder = place and package.pictures.placeholder(place, description)
            yield Block(placeholder or "[linked picture left out]")
        elif each.tag == "tbl":
            rows = [list(_cells(package, part, row)) for row in each.findall("tr")]
            yield Block(rows=grid(rows, keeps_blanks=True))
        elif each.tag == "chart" and (chart := package.target(part, each.get("r:id"))):
            yield from _chart(package.xml(chart))
        elif each.tag == "relIds" and (diagram := package.target(part, each.get("r:dm"))):
            for paragraph in package.xml(diagram).iter("p"):
                if text := paragraph_text(package, diagram, paragraph):
                    yield Block(text, "- ", is_list_item=True)


def paragraph_text(package: Package, part: str, paragraph: Element) -> str:
    runs = outermost(paragraph, "r", "fld", "br", "oMath")
    return "".join(_run_text(package, part, run) for run in runs).strip()


def _run_text(package: Package, part: str, run: Element) -> str:
    if run.tag == "br":
        return "\n"
    if run.tag == "oMath":
        return equation(run)
    baseline = attribute(run, "rPr", "baseline") or "0"
    position = {"-": "subscript", "0": None}.get(baseline[0], "superscript")
    is_struck = attribute(run, "rPr", "strike") in ("sngStrike", "dblStrike")
    text = styled(run.findtext("t", ""), position, is_struck=is_struck)
    return linked(text, package.address(part, attribute(run, "rPr/hlinkClick", "r:id")))


def shape_text(package: Package, part: str, shape: Element) -> str:
    return "\n".join(filter(None, (paragraph_text(package, part, p) for p in shape.iter("p"))))


def _cells(package: Package, part: str, row: Element) -> Iterator[Cell]:
    for cell in row.findall("tc"):
        yield Cell(shape_text(package, part, cell), continues=is_true(cell.get("vMerge")))


def _chart(chart: Element) -> Iterator[Block]:
    """Tabulate a chart, from the copy that it keeps of the numbers that it plots."""
    titles = ("".join(t.text or "" for t in title.iter("t")) for title in chart.iter("title"))
    yield Block(f"[chart] {' / '.join(filter(None, titles))}".rstrip())
    rows: list[list[str]] = []
    header: list[str] | None = None
    for series in chart.iter("ser"):
        names = _points(series, "cat", "xVal")
        values = _points(series, "val", "yVal")
        places = sorted(names.keys() | values.keys())
        earlier, header = header, ["", *(names.get(at, str(at + 1)) for at in places)]
        if header != earlier:
            rows.append(header)
        rows.append([series.findtext("tx//v", ""), *(values.get(at, "") for at in places)])
    if rows:
        yield Block(rows=rows)


def _points(series: Element, *tags: str) -> dict[int, str]:
    points: dict[int, str] = {}
    for axis in outermost(series, *tags):
        code = axis.findtext(".//formatCode")
        shown: Callable[[str], str] = Formats().of(code) if code else str
        for point in axis.iter("pt"):
            points.setdefault(int(point.get("idx", 0)), shown(point.findtext("v", "")))
    return points
