"""What one client was shown in place of credentials. The values are held in memory only."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import RLock

from msgspec import Struct

from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.rules.secrets.tags import unescaped
from mcp_gateway.rules.secrets.write_back.origins import Origin
from mcp_gateway.rules.secrets.write_back.places import File, Scalars
from mcp_gateway.rules.secrets.write_back.readings import MAX_SIGHTINGS, Reading, Sighting
from mcp_gateway.rules.secrets.write_back.sites import normal

# Of each table, in bytes, counting some for each sighting's own size.
_CAPACITY = 16 << 20
_OVERHEAD = 1024
_MAX_OF_ONE_MASK = 64
_MAX_OF_ONE_FIELD = 1024
_MAX_TASKS = 1024


class TaskBegun(Struct, frozen=True, tag=True):
    """A call became a task, whose result comes later."""

    task_id: str
    origin: Origin


class MaskRefused(Struct, frozen=True, tag=True):
    """A mask was refused in a file, so the agent may next try a placeholder there."""

    file: File


Event = Reading | TaskBegun | MaskRefused


@dataclass(slots=True)
class Seen:
    """A sighting in a file, and what later reads of that file have shown of it."""

    sighting: Sighting
    version: Scalars
    extent: Scalars
    is_gone: bool = False
    is_replaced: bool = False


@dataclass(slots=True)
class FileState:
    """What is known of one file."""

    file: File
    seen: list[Seen] = field(default_factory=list)
    # How often each mask stands in it.
    counts: Counter[str] = field(default_factory=Counter)
    has_refused_mask: bool = False
    # The sightings that no later read has overtaken, by their masks.
    current_by_mask: dict[str, list[Sighting]] = field(default_factory=dict)

    @property
    def current(self) -> list[Sighting]:
        return [each for same in self.current_by_mask.values() for each in same]


@dataclass(slots=True)
class Credential:
    """What is known of one mask."""

    # The latest, without those in which the server itself sent the mask.
    sightings: list[Sighting] = field(default_factory=list)
    value: bytes = b""
    is_shared_by_two_values: bool = False


class MaskMemory:
    """Indexes sightings by mask, by file and by field. It changes only by `apply`.

    So replicas that apply the same events agree. `on_event` is told of this one's own.
    """

    def __init__(self, on_event: Callable[[Event], None] | None = None) -> None:
        self._on_event = on_event
        # Whoever reads holds it too, since large results are recorded on other threads.
        self.lock = RLock()
        self._credentials: BoundedTable[str, Credential] = BoundedTable(_CAPACITY)
        self._files: BoundedTable[str, list[FileState]] = BoundedTable(_CAPACITY)
        # By server and field: what each result showed there, the latest first.
        self._fields: BoundedTable[tuple[str, str], list[list[Sighting]]] = BoundedTable(_CAPACITY)
        self._tasks: BoundedTable[tuple[str, str], Origin] = BoundedTable(_MAX_TASKS)

    @property
    def knows_files(self) -> bool:
        return len(self._files) > 0

    def record(self, event: Event) -> None:
        if isinstance(event, Reading) and not event.sightings:
            files = event.origin.files.values()
            if event.origin.writes or not any(map(self.file, files)):
                return
        with self.lock:
            self.apply(event)
            if self._on_event is not None:
                self._on_event(event)

    def apply(self, event: Event) -> None:
        with self.lock:
            if isinstance(event, TaskBegun):
                self._tasks.put((event.origin.server, event.task_id), event.origin)
            elif isinstance(event, MaskRefused):
                state = self.file(event.file) or FileState(event.file)
                state.has_refused_mask = True
                self._keep(state)
            else:
                self._add_to_credentials(event.sightings)
                self._add_to_fields(event.sightings)
                for file in event.origin.files.values():
                    self._add_to_file(file, event)

    def credential(self, mask: str) -> Credential | None:
        return self._credentials.get(mask)

    def file(self, file: File) -> FileState | None:
        states = self._files.get(file.path) or ()
        return next((each for each in states if each.file.is_same(file)), None)

    def in_record(
        self, server: str, name: str, scalars: Iterable[tuple[str, str]]
    ) -> list[Sighting]:
        """Return what the latest result to show this field of this record had there."""
        given = frozenset(scalars)
        for sightings in self._fields.get((server, normal(name))) or ():
            if same := [each for each in sightings if each.record.is_named_by(given)]:
                return same
        return []

    def task(self, server: str, task_id: str) -> Origin | None:
        return self._tasks.get((server, task_id))

    def _add_to_credentials(self, sightings: list[Sighting]) -> None:
        for sighting in sightings:
            if sighting.is_literal:
                continue
            mask = sighting.site.text
            credential = self._credentials.get(mask) or Credential()
            if value := unescaped(sighting.spelling.encode(errors="surrogatepass")):
                credential.is_shared_by_two_values |= credential.value not in (b"", value)
                credential.value = value
            # One of each name and place is enough, and a log must not push the others out.
            others = [each for each in credential.sightings if not _is_alike(each, sighting)]
            credential.sightings = [sighting, *others][:_MAX_OF_ONE_MASK]
            self._credentials.put(mask, credential, len(credential.sightings) * _weight(sighting))

    def _add_to_fields(self, sightings: list[Sighting]) -> None:
        by_field: dict[tuple[str, str], list[Sighting]] = {}
        for each in sightings:
            name = each.field or (each.site.name if each.site.is_setting else "")
            if name:
                by_field.setdefault((each.server, normal(name)), []).append(each)
        for key, new in by_field.items():
            kept, room = [new], _MAX_OF_ONE_FIELD - len(new)
            for earlier in self._fields.get(key) or ():
                if len(earlier) <= room and earlier != new:
                    kept.append(earlier)
                    room -= len(earlier)
            self._fields.put(key, kept, sum(_weight(each) for group in kept for each in group))

    def _add_to_file(self, file: File, reading: Reading) -> None:
        origin, state = reading.origin, self.file(file) or FileState(file)
        new = [each for each in reading.sightings if each.file == file]
        counts = Counter(reading.counts.get(file.path, {}))
        if origin.writes:  # Its result is a diff, with the old lines and the new.
            counts = Counter(counts.keys() - {each.sighting.site.text for each in state.seen})
        else:
            state.has_refused_mask = False
            _compare(state.seen, new, reading)
        state.counts = counts if reading.is_complete else state.counts | counts
        fresh = {_position(each): Seen(each, origin.version, origin.extent) for each in new}
        older = {_position(each.sighting): each for each in state.seen}
        kept = [each for position, each in older.items() if position not in fresh]
        state.seen = [*fresh.values(), *kept][:MAX_SIGHTINGS]
        state.current_by_mask = {}
        for seen in state.seen:
            if not (seen.is_gone or seen.is_replaced):
                state.current_by_mask.setdefault(seen.sighting.site.text, []).append(seen.sighting)
        self._keep(state)

    def _keep(self, state: FileState) -> None:
        others = [each for each in self._files.get(state.file.path) or () if each is not state]
        states = [state, *others][:_MAX_OF_ONE_MASK]
        weight = sum(_OVERHEAD + sum(_weight(x.sighting) for x in each.seen) for each in states)
        self._files.put(state.file.path, states, weight)


def _compare(earlier: list[Seen], new: list[Sighting], reading: Reading) -> None:
    """Mark the values that a new read shows to be gone from their file, or replaced there."""
    origin, shown = reading.origin, {each.site.text for each in new}
    known = {(each.sighting.site.text, _slot(each.sighting)) for each in earlier}
    replaced = {each.sighting.site.text for each in earlier if each.is_replaced}
    refilled = {
        _slot(each)
        for each in new
        if (each.site.text, _slot(each)) not in known or each.site.text in replaced
    }
    for seen in earlier:
        if seen.sighting.site.text in shown:
            seen.is_gone = seen.is_gone or reading.is_complete
            seen.is_replaced = False
        elif seen.version == origin.version:
            # Two different parts of a file may well have settings of the same name.
            is_comparable = seen.extent == origin.extent or not (seen.extent and origin.extent)
            seen.is_gone |= reading.is_complete
            seen.is_replaced |= is_comparable and _slot(seen.sighting) in refilled


def _slot(sighting: Sighting) -> object:
    return normal(sighting.site.name) or sighting.site.line


def _position(sighting: Sighting) -> object:
    site = sighting.site
    return site.text, site.name, site.line, site.quotes, sighting.spelling


def _is_alike(one: Sighting, other: Sighting) -> bool:
    return (one.site.name, one.site.quotes, one.spelling, one.key, one.server, one.file) == (
        *(other.site.name, other.site.quotes, other.spelling, other.key, other.server, other.file),
    )


def _weight(sighting: Sighting) -> int:
    return _OVERHEAD + len(sighting.spelling)
