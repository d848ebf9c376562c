"""What to do with each mask in a call's arguments. The first row that fits decides.

    same server, same place, same name                               restore
    same server, tagged, a whole argument with a credential's name   restore
    the tool is read-only                                            pass
    tagged, or under a name, in a context or at a place that had one refuse
    anything else: it is only the word                               pass

The last three rows need the server's tools and the store, so they are left to the caller.
"""

import json
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from mcp_gateway.core.messages import Json
from mcp_gateway.rules.files import blobs
from mcp_gateway.rules.secrets import vocabulary
from mcp_gateway.rules.secrets.found import fields
from mcp_gateway.rules.secrets.masks import MASK, PLACEHOLDER, TAG_DIGITS
from mcp_gateway.rules.secrets.write_back import places, sites
from mcp_gateway.rules.secrets.write_back.memory import OVERFLOW, MaskMemory, Sighting
from mcp_gateway.rules.secrets.write_back.places import Place
from mcp_gateway.rules.secrets.write_back.sites import Run

_TAG = rf"(?::|%3[Aa])[0-9a-f]{{{TAG_DIGITS}}}"
# Also as a URL, Markdown or a YAML parser leaves it.
_ANY_SPELLING = re.compile(rf"(?:\\?\[|%5[Bb])REDACTED({_TAG})?(?:\\?\]|%5[Dd])|REDACTED({_TAG})\b")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{12,}+={0,2}\s*")
# In either alphabet, and on one line: what is wrapped inside other text is read a line at a time.
_RUN_OF_BASE64 = re.compile(r"[\w+/-]{12,}+", re.ASCII)
# Such a value means the same in any quotes, or in none.
_NEEDS_NO_QUOTES = re.compile(r"[\w+/=.@:,~%-]+")
# A value with these was changed on its way here: wrapped, coloured or not in UTF-8.
_ALTERED = re.compile(r"[\0\n\x1b\ufffd]")
_LONGEST_NAME = 80
# A call with more is refused unexamined, since examining it would hold up every other call.
_MOST_MASKS = 4096


class Decision:
    """The arguments with what can be restored in place, and what is known of the other masks."""

    def __init__(self, memory: MaskMemory, server: str, arguments: Json) -> None:
        self._memory = memory
        self._server = server
        # Whether a mask that is left is harmful whatever the client was shown.
        self.is_harmful = False
        self._room = _MOST_MASKS
        # If a client was shown any of these marks, a plain mask here is more than the word.
        self.marks: set[str] = set()
        issued = {name: self._issued(name, value) for name, value in arguments.items()}
        rest = {name: value for name, value in arguments.items() if issued[name] is None}
        restored = self._in_object(rest, "", {})
        self.arguments = {name: restored.get(name, issued[name]) for name in arguments}

    def _issued(self, name: str, value: object) -> str | None:
        """The value for a tagged mask that is a whole argument with a credential's name."""
        if not isinstance(value, str) or value == PLACEHOLDER or not MASK.fullmatch(value):
            return None
        sighting = self._memory.latest(self._server, value)
        if sighting is None or not vocabulary.is_certainly_credential(name):
            return None
        (original,) = sighting.originals
        if "\\" in original and sighting.dress[0] == '"':
            with suppress(ValueError):
                return str(json.loads(f'"{original}"'))
        return original if _is_intact(original) else None

    def _in_object(self, holder: Json, outer: str, place: Place) -> Json:
        place = places.within(place, holder)
        restored = {}
        for key, value in holder.items():
            self._in_text(key, "", {})
            restored[key] = self._in_value(value, fields.name_of(holder, key, outer), place)
        if PLACEHOLDER in restored.values():
            self._note_names(list(holder.values()))
        return restored

    def _in_value(self, value: Any, name: str, place: Place) -> Any:
        if isinstance(value, dict):
            return self._in_object(value, name, place)
        if isinstance(value, list):
            items = [
                self._in_value(item, fields.name_of_item(previous, name), place)
                for previous, item in pairwise([None, *value])
            ]
            if PLACEHOLDER in items or items == ["REDACTED"]:  # As YAML reads a plain mask.
                self._note_names([name, *value])
            return items
        if not isinstance(value, str):
            return value
        if _BASE64.fullmatch(value):
            return self._in_base64(value, name, place)
        for run in _RUN_OF_BASE64.finditer(value):
            if "REDACTED" in (text := _decoded(run[0]).replace("\0", "")):
                self._in_text(text, sites.name_at(value, run.start(), name), {})
        return self._in_text(value, name, place)

    def _in_base64(self, encoded: str, name: str, place: Place) -> str:
        """A whole file has its masks restored, unless it is in UTF-16."""
        text = _decoded(encoded)
        # A mask that is encoded on its own may stand for a value that was encoded already.
        if "\0" in text or MASK.fullmatch(text.strip()):
            self._in_text(text.replace("\0", ""), name, {})
            return encoded
        restored = self._in_text(text, "", place)
        if restored == text:
            return encoded
        return blobs.encode(restored.encode(errors="surrogateescape"))

    def _in_text(self, text: str, field: str, place: Place) -> str:
        masks = list(_ANY_SPELLING.finditer(text)) if "REDACTED" in text else []
        self._room -= len(masks)
        if self._room < 0:
            self.is_harmful = True
            return text
        tagged = {mask.start() for mask in masks if mask.lastindex}
        pieces, done = [], 0
        for run in sites.runs(text, [mask.span() for mask in masks], field):
            originals = self._originals(run, sites.dress(text, run.spans[0][0]), place)
            for (start, end), original in zip(run.spans, originals, strict=False):
                pieces += [text[done:start], original]
                done = end
            if not originals:
                self.is_harmful |= run.spans[0][0] in tagged
                self.marks |= {OVERFLOW, *sites.name_marks(run.name)}
                if run.name or not sites.is_in_sentence(text, run.spans[0][0]):
                    self.marks.update(places.marks(place))
                for span in run.spans:
                    self.marks.update(sites.context_marks(text, *span))
        return "".join([*pieces, text[done:]])

    def _originals(self, run: Run, dress: tuple[str, str], place: Place) -> tuple[str, ...]:
        """What a run stood for, if there is no doubt of it."""
        sightings = self._memory.sightings(self._server, run.mask, run.name)
        sightings = [each for each in sightings if places.is_same(each.place, place)]
        if sightings and all(set(each.originals) == {run.mask} for each in sightings):
            return (run.mask,) * len(run.spans)  # The place itself holds these characters.
        if len({each.originals for each in sightings}) > 1:
            sightings = [each for each in sightings if each.surroundings == run.surroundings]
        elif not run.name:
            sightings = [each for each in sightings if _stands_alike(each, run, dress)]
        if len({each.originals for each in sightings}) != 1:
            return ()
        originals = sightings[0].originals
        if len(originals) != len(run.spans) or not all(map(_is_intact, originals)):
            return ()
        return originals if any(_fits(each, dress) for each in sightings) else ()

    def _note_names(self, values: list[object]) -> None:
        """In {"variable": "API_TOKEN", "to": "[REDACTED]"}, any other string may be the name."""
        for value in values:
            if isinstance(value, str) and len(value) <= _LONGEST_NAME:
                self.marks |= sites.name_marks(value)


def _decoded(encoded: str) -> str:
    try:
        return blobs.decode(encoded)[0].decode(errors="surrogateescape")
    except ValueError:
        return ""


def _stands_alike(sighting: Sighting, run: Run, dress: tuple[str, str]) -> bool:
    """Where a mask has no name, the start of its line serves as one."""
    line_start = sites.without_layout(sighting.dress[1])
    if line_start and sites.without_layout(dress[1]).endswith(line_start):
        return True
    return sighting.surroundings == run.surroundings


def _is_intact(original: str) -> bool:
    return original != "" and not _ALTERED.search(original)


def _fits(sighting: Sighting, dress: tuple[str, str]) -> bool:
    """Whether the value, spelt as it was, means the same where the mask now stands."""
    value = "".join(sighting.originals)
    if _NEEDS_NO_QUOTES.fullmatch(value) or MASK.fullmatch(value):
        return True
    return sighting.dress == dress if "\\" in value else sighting.dress[0] == dress[0]
