"""Works out whether a Word paragraph is a heading or a numbered item. Its text does not say."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mcp_gateway.engine.documents.readers.formatting import numeral
from mcp_gateway.engine.documents.readers.package import Package, attribute

_LEVELS = 9


class Styles:
    """A document's styles and numbering, which say what is a heading or a list item."""

    def __init__(self, package: Package, part: str) -> None:
        roots = [package.xml(each) for each in package.related(part, "styles", "numbering")]

        def by(tag: str, key: str) -> dict[str | None, Element]:
            return {each.get(key): each for root in roots for each in root.findall(tag)}

        self._styles = by("style", "styleId")
        self._lists = by("num", "numId")
        self._definitions = by("abstractNum", "abstractNumId")
        self._counts: dict[str | None, dict[int, int]] = {}
        self._begun: set[tuple[str | None, int]] = set()

    def heading_level(self, paragraph: Element) -> int:
        """Return a heading's level from 1, or 0 for body text."""
        for source in self._sources(paragraph):
            # A style's id is translated with the program, but a built-in name is not.
            name = (attribute(source, "name") or "").lower()
            if named := re.fullmatch(r"heading ?([1-9])|title", name):
                return int(named[1] or 1)
            if outline := attribute(source, "pPr/outlineLvl"):
                return int(outline) + 1 if int(outline) < _LEVELS else 0
        return 0

    def number(self, paragraph: Element) -> tuple[int, str]:
        """Count a paragraph, and return its depth and any bullet or number. Call it only once."""
        list_id = self._setting(paragraph, "pPr/numPr/numId")
        instance = self._lists.get(list_id)
        if instance is None:
            return 0, ""
        depth = min(max(int(self._setting(paragraph, "pPr/numPr/ilvl") or 0), 0), _LEVELS - 1)
        level = self._level(instance, depth)
        if attribute(level, "numFmt") == "bullet" or level is None:
            return depth, "-"
        # Lists with one definition count on from each other, unless one restarts.
        counts = self._counts.setdefault(attribute(instance, "abstractNumId"), {})
        restart = attribute(instance, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts.get(depth, int(attribute(level, "start") or 1) - 1) + 1
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def spell(slot: re.Match[str]) -> str:
            at = int(slot[1]) - 1
            outer = self._level(instance, at)
            count = counts.get(at, int(attribute(outer, "start") or 1))
            return numeral(count, attribute(outer, "numFmt") or "")

        return depth, re.sub(r"%([1-9])", spell, attribute(level, "lvlText") or "")

    def _level(self, instance: Element, depth: int) -> Element | None:
        definition = self._definitions.get(attribute(instance, "abstractNumId"))
        if link := attribute(definition, "numStyleLink"):
            linked = (d for d in self._definitions.values() if attribute(d, "styleLink") == link)
            definition = next(linked, None)
        path = f".//lvl[@ilvl='{depth}']"
        levels = instance.findall(path)
        if definition is not None:
            levels += definition.findall(path)
        return levels[0] if levels else None

    def _setting(self, paragraph: Element, path: str) -> str | None:
        return next(filter(None, (attribute(s, path) for s in self._sources(paragraph))), None)

    def _sources(self, paragraph: Element) -> Iterator[Element]:
        """Yield the paragraph, its style, and the styles that this is based on."""
        yield paragraph
        name, seen = attribute(paragraph, "pPr/pStyle"), set()
        while name is not None and name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = attribute(self._styles[name], "basedOn")
