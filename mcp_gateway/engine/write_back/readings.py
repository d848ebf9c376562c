"""Lists a masked result's sightings: each mask, with its value and the place that it had."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from msgspec import Struct

from mcp_gateway.core import codec, lazy
from mcp_gateway.core.messages import Json, field, objects, strings
from mcp_gateway.engine.secrets.found import fields
from mcp_gateway.engine.secrets.masks import TAGGED, Masked, may_hold_mask
from mcp_gateway.engine.secrets.vocabulary import word_set
from mcp_gateway.engine.write_back import places, sites
from mcp_gateway.engine.write_back.places import FilePlace, Record
from mcp_gateway.engine.write_back.scopes import Scope
from mcp_gateway.engine.write_back.sites import Site

# A result with more is a dump that nobody edits. Its later masks are refused.
MAX_SIGHTINGS = 4096
_LONGEST_JSON = 1 << 20
_MAX_DEPTH = 32
# A value with these was changed on its way here: wrapped, coloured or not in UTF-8.
_ALTERED = lazy.regex(r"[\0\n\x1b\ufffd]")
_HEADING_WORDS = word_set("file path content contents of from")
_WORD = lazy.regex(r"[^\W\d_]+")


class Sighting(Struct, frozen=True):
    """One mask, as it was shown once."""

    site: Site
    # What stood there. It is the mask itself if the server sent that, and empty if it is not exact.
    spelling: str
    server: str
    tool: str
    file: FilePlace | None
    record: Record
    # The JSON field that holds its text, by its name and by its own key.
    field: str = ""
    key: str = ""
    # The key of the object that has this field, unless that is an item of a list.
    section: str = ""
    # Whether the call named a path, even one that is no file's.
    names_a_path: bool = False

    @property
    def is_literal(self) -> bool:
        return self.spelling == self.site.text


class Reading(Struct, frozen=True, tag=True):
    """What one result showed."""

    scope: Scope
    sightings: list[Sighting]
    # How often each mask stands in a file, by that file's path.
    counts: dict[str, dict[str, int]]
    # Whether these are all the masks that the scope's files now have, in the part that it read.
    is_complete: bool
    # The task whose whole result it is, if any.
    task_id: str = ""


class _Where(NamedTuple):
    """What the objects round a text say of it."""

    file: FilePlace | None
    record: Record
    field: str = ""
    key: str = ""
    section: str = ""
    depth: int = 0


def reading_of(payload: Json, masked: Mapping[str, Masked], scope: Scope, is_all: bool) -> Reading:
    """Read a payload, which is only a part unless `is_all`. `masked` has its strings' originals."""
    is_error = bool(payload.get("isError"))
    # An error quotes the call rather than the file.
    reader = _ResultReader(scope, {} if is_error else scope.files, masked)
    sightings = list(islice(reader.in_payload(payload), MAX_SIGHTINGS)) if masked else []
    is_complete = is_all and not (scope.writes or is_error)
    is_complete = is_complete and all(each.file or each.is_literal for each in sightings)
    return Reading(scope, sightings, reader.counts, is_complete)


class _ResultReader:
    """Walks one result, and keeps track of whose each text is."""

    def __init__(self, scope: Scope, files: dict[str, FilePlace], masked: Mapping[str, Masked]):
        self._scope = scope
        self._files = files
        self._masked = masked
        self._headings: dict[str, list[tuple[int, FilePlace | None]]] = {}
        self._seen: set[tuple[str, str]] = set()
        self.counts: dict[str, dict[str, int]] = {}

    def in_payload(self, payload: Json) -> Iterator[Sighting]:
        only = next(iter(self._files.values())) if len(self._files) == 1 else None
        where = _Where(only, Record(self._scope.scalars))
        turns = [each.get("content") for each in objects(payload.get("messages"))]
        parts = [payload.get("content"), payload.get("contents"), *turns]
        blocks = list(chain(*(each if isinstance(each, list) else [each] for each in parts)))
        if len(self._files) > 1:
            self._find_headings([each.get("text") for each in objects(blocks)])
        for block in blocks:
            holder = (field(block, "resource") or block) if isinstance(block, dict) else {}
            own = where._replace(file=self._file_named([holder.get("uri")]) or only)
            for text in strings(block):
                yield from self._in_string(text, self._masked, own, is_block=True)
        yield from self._in_data(payload.get("structuredContent"), self._masked, where)

    def _in_data(
        self, value: Any, masked: Mapping[str, Masked], where: _Where, *, is_item: bool = False
    ) -> Iterator[Sighting]:
        if isinstance(value, str):
            yield from self._in_string(value, masked, where)
        elif where.depth > _MAX_DEPTH:
            return
        elif isinstance(value, list):
            for previous, item in pairwise([None, *value]):
                name = fields.name_of_item(previous, where.field)
                inner = where._replace(field=name, depth=where.depth + 1)
                yield from self._in_data(item, masked, inner, is_item=True)
        elif isinstance(value, dict) and any(map(may_hold_mask, strings(value))):
            file = self._file_named(places.paths_in(value)) or where.file
            record = _within(where.record, value, is_item=is_item)
            for key, item in value.items():
                name, own = fields.name_of(value, key, where.field), self._file_named([key])
                section = "" if is_item else where.key
                inner = _Where(own or file, record, name, key, section, where.depth + 1)
                yield from self._in_data(item, masked, inner)

    def _in_string(
        self, shown: str, masked: Mapping[str, Masked], where: _Where, *, is_block: bool = False
    ) -> Iterator[Sighting]:
        """Read a string as text and, if it is JSON, also as data: the agent may write either."""
        text = masked.get(shown)
        if text is None:
            return
        key = shown, where.file.path if where.file else ""
        if key in self._seen and not TAGGED.fullmatch(shown) and len(shown) > 64:
            return
        if is_block:
            self._seen.add(key)
        data = _as_json(text.text)
        if data is not None:
            yield from self._in_data(data, _originals_in(data, text), where)
        if data is None or where.file is not None:
            yield from self._in_text(text, where, is_json=data is not None)

    def _in_text(self, masked: Masked, where: _Where, *, is_json: bool) -> Iterator[Sighting]:
        scope, originals = self._scope, iter(masked.originals)
        counts: Counter[tuple[str, str]] = Counter()
        # JSON's fields have been read as data, each with the record that it is in.
        record = Record({}) if is_json else where.record
        for site in sites.sites_in(masked.text, where.field):
            spelling = next(originals, "") if site.kind == "tagged" else site.text
            file = where.file or self._file_under_heading(masked.text, site.start)
            # An echo of the call is no source, or one yes would last.
            is_echo = site.text in scope.masks and (scope.writes or file is None)
            if is_echo or (spelling == site.text and (scope.writes or site.text in scope.masks)):
                continue
            if file is not None and spelling != site.text:
                counts[file.path, site.text] += 1
                own = self.counts.setdefault(file.path, {})
                own[site.text] = max(own.get(site.text, 0), counts[file.path, site.text])
            exact = "" if _ALTERED.search(spelling) else spelling
            place = scope.server, scope.tool, file, record, where.field, where.key
            yield Sighting(site, exact, *place, where.section, scope.names_a_path)

    def _file_named(self, paths: Sequence[object]) -> FilePlace | None:
        """Find the file, among several that were asked for, that one of the paths means."""
        if len(self._files) < 2:
            return None
        for path in paths:
            if isinstance(path, str):
                own = places.normal_path(path)
                same = [each for each in self._files.values() if each.path == own]
                if file := self._files.get(path, same[0] if len(same) == 1 else None):
                    return file
        return None

    def _find_headings(self, texts: list[object]) -> None:
        """Record where each file begins, if the first line is a heading and the others are like it.

        A file could hold such a line itself. Then a path has two, and nothing is anybody's.
        """
        blocks = [each for each in texts if isinstance(each, str)]
        lines = [line for text in blocks for line in text.splitlines() if line.strip()]
        form = next(filter(None, map(self._heading_form, lines[: len(self._files) + 8])), None)
        if form is None:
            return
        headings = {f"{form[0]}{path}{form[1]}": file for path, file in self._files.items()}
        uses = Counter(line for line in lines if line in headings)
        if max(uses.values()) > 1:
            return
        current: FilePlace | None = None
        for text in blocks:
            starts, position = [(0, current)], 0
            for line in text.splitlines(keepends=True):
                if (heading := line.rstrip("\r\n")) in headings:
                    current = headings[heading]
                    starts.append((position, current))
                position += len(line)
            self._headings[text] = [(0, None)] if text in self._headings else starts

    def _heading_form(self, line: str) -> tuple[str, str] | None:
        """Split off what stands round a path, if that is only decoration."""
        for path in sorted(self._files, key=len, reverse=True):
            before, found, after = line.partition(path)
            if found and _HEADING_WORDS.issuperset(_WORD.findall(f"{before} {after}".lower())):
                return before, after
        return None

    def _file_under_heading(self, text: str, position: int) -> FilePlace | None:
        starts = self._headings.get(text) if self._headings else None
        if not starts:
            return None
        return starts[bisect_right(starts, position, key=lambda each: each[0]) - 1][1]


def _within(outer: Record, holder: Json, *, is_item: bool) -> Record:
    own = places.scalars_in(holder)
    is_pair = fields.is_pair(holder)
    if is_pair:
        own = {name: value for name, value in own.items() if name not in ("name", "key")}
    if is_item and not (is_pair and outer.item is not None):
        # An item's id is its own, and must not be taken from the object round the list.
        around = {"outer_id" if name == "id" else name: v for name, v in outer.fields.items()}
        return Record(outer.asked_by, (outer.fields if is_pair else around) | own, own, is_pair)
    return Record(outer.asked_by, own | outer.fields, outer.item, outer.is_pair)


def _as_json(text: str) -> object:
    if len(text) <= _LONGEST_JSON and text.lstrip()[:1] in ("{", "["):
        with suppress(ValueError):
            return codec.decode(text.encode(errors="replace"))
    return None


def _originals_in(data: object, outer: Masked) -> dict[str, Masked]:
    """Give each string of a JSON text the originals of its masks, without that text's escapes."""
    spellings: dict[str, str] = {}
    for mask, original in zip(TAGGED.findall(outer.text), outer.originals, strict=False):
        try:
            spelling = json.loads(f'"{original}"') if "\\" in original else original
        except ValueError:
            spelling = ""
        # A mask that stands for two spellings here is restored only from the text itself.
        spellings[mask] = spelling if spellings.get(mask, spelling) == spelling else ""
    return {
        text: Masked(text, [spellings.get(mask, "") for mask in TAGGED.findall(text)])
        for text in strings(data)
        if may_hold_mask(text)
    }
