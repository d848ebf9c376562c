"""What one client was shown in place of credentials."""

from collections.abc import Iterable
from threading import Lock
from typing import NamedTuple

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.core.messages import Json
from mcp_gateway.rules.secrets import effort
from mcp_gateway.rules.secrets.masks import MASK, PLACEHOLDER, Masked

# In characters, with some for each entry's own size.
_CAPACITY = 16 << 20
_ENTRY_OVERHEAD = 512
# A result with more is a dump that nobody edits. Its masks are still refused by their names.
_MOST_MASKS = 2048
# Of one mask under one name. Each is compared with each mask that is written.
_MOST_SIGHTINGS = 64
_MOST_UNSAVED = 1 << 14
# The mark that stands for all those that there was no room for.
OVERFLOW = "overflow"

# A server, a mask and a name.
_Key = tuple[str, str, str]


class Sighting(NamedTuple):
    """What one run of masks stood for in one read."""

    place: dict[str, str]
    surroundings: tuple[str, str]
    dress: tuple[str, str]
    originals: tuple[str, ...]


class MaskMemory:
    """Real values, to restore masks by, and marks, to refuse them by.

    A mark is a mask's name, context or place. Marks wait here until they are saved in the store.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._sightings: BoundedTable[_Key, list[Sighting]] = BoundedTable(_CAPACITY)
        # By server and tagged mask.
        self._latest: BoundedTable[tuple[str, str], Sighting] = BoundedTable(_CAPACITY)
        self._unsaved: set[str] = set()
        self.has_unsaved = False

    def remember(self, text: str) -> None:
        """Note masks that cannot be restored, such as those of a converted document."""
        self._mark(Masked(text, ()), _MOST_MASKS, ())

    def remember_read(self, texts: Iterable[Masked], server: str, arguments: Json) -> None:
        """Note the masks of a result, and the arguments of the call that it answers."""
        from mcp_gateway.rules.secrets.write_back import places, sites

        place = dict(places.place_of(arguments))
        seen: dict[_Key, list[Sighting]] = {}
        room, place_marks = _MOST_MASKS, list(places.marks(place))
        for masked in texts:
            self._mark(masked, room, place_marks)
            room -= len(masked.originals)
            if room < 0:  # Nor the earlier ones, which may have the same names as these.
                seen.clear()
                continue
            spans = [mask.span() for mask in MASK.finditer(masked.text)]
            if len(spans) != len(masked.originals):
                continue
            originals = iter(masked.originals)
            for run in sites.runs(masked.text, spans, masked.name):
                dress = sites.dress(masked.text, run.spans[0][0])
                values = tuple(next(originals) for _ in run.spans)
                sighting = Sighting(place, run.surroundings, dress, values)
                seen.setdefault((server, run.mask, run.name), []).append(sighting)
        for key, sightings in seen.items():
            self._add(key, sightings)

    def sightings(self, server: str, mask: str, name: str) -> list[Sighting]:
        return self._sightings.get((server, mask, name)) or []

    def latest(self, server: str, mask: str) -> Sighting | None:
        return self._latest.get((server, mask))

    def unsaved(self) -> set[str]:
        with self._lock:
            return set(self._unsaved)

    def saved(self, marks: set[str]) -> None:
        with self._lock:
            self._unsaved -= marks
            self.has_unsaved = bool(self._unsaved)

    def _add(self, key: _Key, new: list[Sighting]) -> None:
        """A new read of a place supersedes an older one where it shows the same surroundings."""
        superseded = {each.surroundings for each in new}
        older = [
            each
            for each in self._sightings.get(key) or ()
            if each.place != new[0].place or each.surroundings not in superseded
        ]
        kept = older + new if len(older) + len(new) <= _MOST_SIGHTINGS else new
        if len(kept) > _MOST_SIGHTINGS:
            # Dropping only some could leave one value where there were several to choose from.
            is_one_value = len({each.originals for each in kept}) == 1
            kept = kept[:_MOST_SIGHTINGS] if is_one_value else []
        self._sightings.put(key, kept, sum(map(_weight, kept)) + 1)
        self._latest.put(key[:2], new[-1], _weight(new[-1]))

    def _mark(self, masked: Masked, most_contexts: int, place_marks: Iterable[str]) -> None:
        from mcp_gateway.rules.secrets.write_back import sites

        names, marks = set[str](), set[str]()
        for index, mask in enumerate(effort.checked(MASK.finditer(masked.text))):
            if index < len(masked.originals) and masked.originals[index] == mask[0]:
                continue
            name = sites.name_at(masked.text, mask.start(), masked.name)
            if name not in names:
                names.add(name)
                marks |= sites.name_marks(name)
            if mask[0] == PLACEHOLDER:
                marks.update(place_marks)
            # A field's whole value has a name, and no context but that of the word alone.
            if index < most_contexts and not (name and mask[0] == masked.text):
                marks.update(sites.context_marks(masked.text, *mask.span()))
            if len(marks) > _MOST_UNSAVED:
                break
        with self._lock:
            if len(self._unsaved) + len(marks) > _MOST_UNSAVED:
                marks = {OVERFLOW}
            self._unsaved |= marks
            self.has_unsaved = bool(self._unsaved)


def _weight(sighting: Sighting) -> int:
    return _ENTRY_OVERHEAD + sum(map(len, [*sighting.originals, *sighting.place.values()]))
