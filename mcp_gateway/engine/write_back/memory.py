"""Remembers the masks that one client was shown. Their values are held in memory only."""

from collections import Counter
from collections.abc import Callable, Iterable
from threading import RLock

from msgspec import Struct, field

from mcp_gateway.core import lazy
from mcp_gateway.core.bounded import BoundedTable
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.write_back.places import FilePlace, Scalars
from mcp_gateway.engine.write_back.readings import MAX_SIGHTINGS, Reading, Sighting
from mcp_gateway.engine.write_back.scopes import Scope
from mcp_gateway.engine.write_back.sites import SiteIndex, normal

# Of each table, in bytes, counting some for each sighting's own size.
_CAPACITY = 16 << 20
_OVERHEAD = 1024
_MAX_OF_ONE_MASK = 64
_MAX_OF_ONE_NAME = 512
_MAX_OF_ONE_FIELD = 1024
_MAX_TASKS = 1024
_ESCAPES_AND_SIGNS = lazy.regex(r"\\++(?:u[0-9a-fA-F]{4}|[bfnrt])?|[^A-Za-z0-9]")


class TaskBegun(Struct, frozen=True, tag=True):
    """A call became a task, whose result comes later."""

    task_id: str
    scope: Scope


class MaskRefused(Struct, frozen=True, tag=True):
    """Masks were refused, so the agent may next try a placeholder in their places."""

    files: list[FilePlace]
    # The places that are in no file.
    spots: list[str]


Event = Reading | TaskBegun | MaskRefused


class Seen(Struct):
    """A sighting in a file, and what later reads of that file have shown of it."""

    sighting: Sighting
    version: Scalars
    extent: Scalars
    # Whether only the result of a write showed it, which may have been a dry run.
    is_unconfirmed: bool = False
    is_gone: bool = False
    is_replaced: bool = False


class FileState(Struct):
    """What is known of one file."""

    file: FilePlace
    seen: list[Seen] = field(default_factory=list)
    # How often each mask stands in it.
    counts: Counter[str] = field(default_factory=Counter)
    has_refused_mask: bool = False
    weight: int = _OVERHEAD
    # The sightings that no later read has overtaken.
    current: list[Sighting] = field(default_factory=list)
    index: SiteIndex[Sighting] = field(default_factory=SiteIndex)
    # The masks whose every place in it a later read has shown another value in.
    replaced: set[str] = field(default_factory=set)


class Credential(Struct):
    """What is known of one mask."""

    # The latest, without those in which the server itself sent the mask.
    sightings: list[Sighting] = field(default_factory=list)
    # What its value is in any spelling.
    outline: str = ""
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
        # By the last part of the path.
        self._files: BoundedTable[str, list[FileState]] = BoundedTable(_CAPACITY)
        # By server and field: what each result showed there, the latest first.
        self._fields: BoundedTable[tuple[str, str], list[list[Sighting]]] = BoundedTable(_CAPACITY)
        self._tasks: BoundedTable[tuple[str, str], Scope] = BoundedTable(_MAX_TASKS)
        self._finished_tasks: BoundedTable[tuple[str, str], bool] = BoundedTable(_MAX_TASKS)
        self._refused_spots: BoundedTable[str, bool] = BoundedTable(_CAPACITY)

    @property
    def knows_files(self) -> bool:
        return len(self._files) > 0

    @property
    def knows_places(self) -> bool:
        return self.knows_files or len(self._fields) > 0

    def record(self, event: Event) -> None:
        if isinstance(event, Reading) and not event.sightings:
            scope = event.scope
            rereads = not scope.writes and any(map(self.file, scope.files.values()))
            if not (rereads or scope.switches_context):
                return
        with self.lock:
            self.apply(event)
            if self._on_event is not None:
                self._on_event(event)

    def apply(self, event: Event) -> None:
        with self.lock:
            if isinstance(event, TaskBegun):
                self._tasks.put((event.scope.server, event.task_id), event.scope)
            elif isinstance(event, MaskRefused):
                self._add_refusal(event)
            else:
                self._add_reading(event)

    def credential(self, mask: str) -> Credential | None:
        return self._credentials.get(mask)

    def file(self, file: FilePlace) -> FileState | None:
        states = self._files.get(file.name) or ()
        return next((each for each in states if each.file.is_same(file)), None)

    def files_like(self, file: FilePlace, server: str) -> list[FileState]:
        """List the files that one may be, where a relative path leaves that open."""
        states = self._files.get(file.name) or ()
        return [each for each in states if each.file.may_be(file, server)]

    def has_refused(self, spot: str) -> bool:
        return bool(self._refused_spots.get(spot))

    def in_record(
        self, server: str, name: str, scalars: Iterable[tuple[str, str]]
    ) -> list[Sighting]:
        """Return what the latest result to show this field of this record had there.

        One that showed only some of an earlier one's values read a part, and replaces nothing.
        """
        given = frozenset(scalars)
        values = {value for _, value in given}
        latest: list[Sighting] = []
        for sightings in self._fields.get((server, normal(name))) or ():
            likely = (each for each in sightings if each.record.may_be_named_by(values))
            same = [each for each in effort.checked(likely) if each.record.is_named_by(given)]
            if same and latest:
                is_part = len(latest) < len(same) and _masks(latest) < _masks(same)
                return same if is_part else latest
            latest = latest or same
        return latest

    def task(self, server: str, task_id: str) -> Scope | None:
        return self._tasks.get((server, task_id))

    def _add_reading(self, reading: Reading) -> None:
        scope = reading.scope
        if reading.task_id:
            if self._finished_tasks.get((scope.server, reading.task_id)):
                return  # Fetching a result again does not make it the latest.
            self._finished_tasks.put((scope.server, reading.task_id), True)
        if scope.switches_context:
            self._forget_relative_places(scope.server)
        self._add_to_credentials(reading.sightings)
        self._add_to_fields(reading.sightings)
        for file in scope.files.values():
            self._update_file_state(file, reading)

    def _add_refusal(self, refusal: MaskRefused) -> None:
        for file in refusal.files:
            state = self.file(file) or FileState(file)
            state.has_refused_mask = True
            self._keep(state)
        for spot in refusal.spots:
            self._refused_spots.put(spot, True, _OVERHEAD + len(spot))

    def _forget_relative_places(self, server: str) -> None:
        """Forget that values stand at a server's relative paths, or in its records."""
        for key in [each for each in self._fields if each[0] == server]:
            self._fields.put(key, [])
        for state in [each for name in self._files for each in self._files.get(name) or ()]:
            if state.file.server == server and state.file.is_relative and not state.file.scope:
                state.seen, state.current, state.index = [], [], SiteIndex()

    def _add_to_credentials(self, sightings: list[Sighting]) -> None:
        for sighting in sightings:
            if sighting.is_literal:
                continue
            mask = sighting.site.text
            credential = self._credentials.get(mask) or Credential()
            if outline := _ESCAPES_AND_SIGNS.sub("", sighting.spelling):
                credential.is_shared_by_two_values |= credential.outline not in ("", outline)
                credential.outline = outline
            # One of each name and place is enough, and a log must not push the others out.
            likeness = _likeness(sighting)
            others = [each for each in credential.sightings if _likeness(each) != likeness]
            credential.sightings = [sighting, *others][:_MAX_OF_ONE_MASK]
            self._credentials.put(mask, credential, len(credential.sightings) * _weight(sighting))

    def _add_to_fields(self, sightings: list[Sighting]) -> None:
        by_field: dict[tuple[str, str], list[Sighting]] = {}
        for each in sightings:
            if name := _field_name(each):
                by_field.setdefault((each.server, normal(name)), []).append(each)
        for key, new in by_field.items():
            kept, room = [new], _MAX_OF_ONE_FIELD - len(new)
            for earlier in self._fields.get(key) or ():
                if len(earlier) <= room and earlier != new:
                    kept.append(earlier)
                    room -= len(earlier)
            self._fields.put(key, kept, sum(_weight(each) for group in kept for each in group))

    def _update_file_state(self, file: FilePlace, reading: Reading) -> None:
        """Merge what a read or a write showed of a file with what earlier ones did."""
        scope, state = reading.scope, self.file(file) or FileState(file)
        new = [each for each in reading.sightings if each.file == file]
        counts = Counter(reading.counts.get(file.path, {}))
        if scope.writes:  # Its result is a diff, with the old lines and the new.
            known = {each.sighting.site.text for each in state.seen}
            new = [each for each in new if each.site.text not in known]
            counts = Counter(counts.keys() - known)
        else:
            state.has_refused_mask = False
            _compare(state.seen, new, reading)
        is_whole = reading.is_complete and not scope.extent
        state.counts = Counter({**state.counts, **counts}) if is_whole else state.counts | counts
        fresh = {
            _position(each): Seen(each, scope.version, scope.extent, scope.writes) for each in new
        }
        older = {_position(each.sighting): each for each in state.seen}
        kept = [each for position, each in older.items() if position not in fresh]
        state.seen = [*fresh.values(), *kept][:MAX_SIGHTINGS]
        state.current = [x.sighting for x in state.seen if not (x.is_gone or x.is_replaced)]
        state.index = SiteIndex((each.site, each) for each in state.current)
        standing = {each.sighting.site.text for each in state.seen if not each.is_replaced}
        state.replaced = {each.sighting.site.text for each in state.seen} - standing
        state.weight = _OVERHEAD + sum(_weight(each.sighting) for each in state.seen)
        self._keep(state)

    def _keep(self, state: FileState) -> None:
        others = [each for each in self._files.get(state.file.name) or () if each is not state]
        states, weight = [], 0
        for each in [state, *others][:_MAX_OF_ONE_NAME]:
            if weight + each.weight <= _CAPACITY:
                states.append(each)
                weight += each.weight
        self._files.put(state.file.name, states, weight)


def _compare(earlier: list[Seen], new: list[Sighting], reading: Reading) -> None:
    """Mark the values that a new read shows to be gone from their file, or replaced there."""
    scope, shown = reading.scope, {each.site.text for each in new}
    read = (each.sighting for each in earlier if not each.is_unconfirmed)
    known = {(each.site.text, _slot(each)) for each in read}
    replaced = {each.sighting.site.text for each in earlier if each.is_replaced}
    refilled = {
        _slot(each)
        for each in new
        if (each.site.text, _slot(each)) not in known or each.site.text in replaced
    }
    if scope.extent:  # A part does not say which of two settings of one name it shows.
        settled = shown | replaced
        rivals = Counter(slot for mask, slot in known if mask not in settled)
        refilled = {slot for slot in refilled if rivals[slot] == 1}
    for seen in earlier:
        is_shown = seen.sighting.site.text in shown
        if not (is_shown or seen.is_unconfirmed or seen.version == scope.version):
            continue
        # Another tool, such as one that lists a file's problems, may show none of its text.
        shows_text = scope.reads_text or seen.sighting.tool == scope.tool
        seen.is_gone |= reading.is_complete and shows_text and seen.extent == scope.extent
        if is_shown:
            seen.is_replaced = False
        elif scope.overlaps(seen.extent):  # Two parts may have settings of the same name.
            seen.is_replaced |= _slot(seen.sighting) in refilled


def _field_name(sighting: Sighting) -> str:
    """Name the field that showed a value. A bare answer is called what it was asked for by."""
    site, asked_by = sighting.site, sighting.record.asked_by
    asked_for = asked_by.get("name", asked_by.get("key", "")) if site.is_whole else ""
    return sighting.field or (site.name if site.is_setting else asked_for)


def _masks(sightings: list[Sighting]) -> set[str]:
    return {each.site.text for each in sightings}


def _slot(sighting: Sighting) -> object:
    return normal(sighting.site.name) or sighting.site.line


def _position(sighting: Sighting) -> object:
    site = sighting.site
    return site.text, site.name, site.line, site.quotes, sighting.spelling


def _likeness(sighting: Sighting) -> object:
    site = sighting.site
    return site.name, site.quotes, sighting.spelling, sighting.key, sighting.server, sighting.file


def _weight(sighting: Sighting) -> int:
    return _OVERHEAD + len(sighting.spelling)
