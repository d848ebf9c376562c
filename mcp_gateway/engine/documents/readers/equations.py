"""Writes equations on one line, from Office's notation and from MathML."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# How each construct reads, and its pieces.
_OFFICE = {
    "f": ("({})/({})", "num", "den"),
    "sSup": ("{}^({})", "e", "sup"),
    "sSub": ("{}_({})", "e", "sub"),
    "sSubSup": ("{}_({})^({})", "e", "sub", "sup"),
    "sPre": (" _({})^({}){}", "sub", "sup", "e"),
    "limLow": ("{}_({})", "e", "lim"),
    "limUpp": ("{}^({})", "e", "lim"),
    "rad": ("root{}({})", "deg", "e"),
    "borderBox": ("boxed({})", "e"),
}
_MATHML = {
    "mfrac": "({})/({})",
    "msup": "{}^({})",
    "mover": "{}^({})",
    "msub": "{}_({})",
    "munder": "{}_({})",
    "msubsup": "{}_({})^({})",
    "munderover": "{}_({})^({})",
    "mroot": "root{1}({0})",
}
_MATHML_JOINTS = {"mtable": "; ", "mtr": ", ", "mfenced": ", "}
_MATHML_WRAPS = {"mtable": "[{}]", "mfenced": "({})", "msqrt": "root({})"}


def equation(element: Element) -> str:
    """Write an element of Office's notation, OMML."""

    def part(name: str) -> str:
        return "".join(map(equation, element.findall(name)))

    def setting(name: str, default: str = "") -> str:
        """An empty value is not the default: it means no bracket at all."""
        found = element.find(f"{element.tag}Pr/{name}")
        return default if found is None else found.get("val", default)

    match element.tag:
        case "t":
            return element.text or ""
        case "del":
            return ""
        case "f" if setting("type") == "noBar":
            return f"{part('num')} atop {part('den')}"
        case "d":
            inner = setting("sepChr", "|").join(map(equation, element.findall("e")))
            brackets = setting("begChr", "("), setting("endChr", ")")
            if brackets == ("(", ")") and element.find("e/f/fPr/type[@val='noBar']") is not None:
                inner = inner.replace(" atop ", " choose ", 1)
            return inner.join(brackets)
        case "nary":
            limits = _without_blanks(f"_({part('sub')})^({part('sup')})")
            return f"{setting('chr', '∫')}{limits} {part('e')}"
        case "func":
            argument = part("e")
            is_bracketed = [e.tag for e in element.iterfind("e/*") if e.tag != "ctrlPr"] == ["d"]
            return " " + part("fName") + (argument if is_bracketed else f"({argument})")
        case "acc":
            base, accent = part("e"), setting("chr", "\u0302")
            return base + accent if len(base) == 1 else f"({base}){accent}"
        case "bar":
            return f"{'overline' if setting('pos') == 'top' else 'underline'}({part('e')})"
        case "m":
            rows = (", ".join(map(equation, row.findall("e"))) for row in element.findall("mr"))
            return "; ".join(rows)
        case "eqArr":
            return "; ".join(equation(row).replace("&", "") for row in element.findall("e"))
        case tag if tag in _OFFICE:
            form, *names = _OFFICE[tag]
            return _without_blanks(form.format(*map(part, names)))
    return "".join(map(equation, element))


def _without_blanks(text: str) -> str:
    return re.sub(r"[_^]\(\s*\)", "", text)


def mathml(node: LexborNode) -> str:
    """Write an element of MathML."""
    tag = node.tag or ""
    if tag.startswith("annotation"):
        return ""
    pieces = [mathml(child) for child in node.iter() if child.is_element_node]
    if not pieces:
        return node.text().strip()
    if tag == "mfrac" and (node.attrs.get("linethickness") or "1").rstrip("ptxem.") == "0":
        return " atop ".join(pieces)
    if tag in _MATHML and len(pieces) == _MATHML[tag].count("{"):
        return _MATHML[tag].format(*pieces)
    return _MATHML_WRAPS.get(tag, "{}").format(_MATHML_JOINTS.get(tag, "").join(pieces))
