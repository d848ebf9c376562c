"""Lists what differs between the tables of two files, wherever each row now stands."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from operator import eq
from typing import NamedTuple

from mcp_gateway.engine.documents.comparison.alignment import differences

Cells = tuple[str, ...]
# A column can tell rows apart if at least this share of its cells differ.
_MIN_DISTINCT_SHARE = 0.9
# The product of two numbers of rows, up to which every pair of them is tried.
_MAX_PAIRS_TRIED = 40_000
# A filter may hide every other row of a long sheet.
_MAX_RANGES = 50


class TextTable(NamedTuple):
    """A table as text."""

    title: str
    columns: Cells
    rows: Sequence[Cells]
    # Each row's number, as its file has it.
    numbers: Sequence[int]
    # Of a sheet: rows by those numbers, and columns by their indexes.
    hidden_rows: Collection[int] = ()
    hidden_columns: Collection[int] = ()


def compare(
    old: list[TextTable], new: list[TextTable], check: Callable[[], object]
) -> Iterator[str]:
    """Describe each difference in a line, with [-what went-] and {+what came+}."""
    for before, after in _pair_tables(old, new):
        check()
        if before and after:
            yield from _TablePair(before, after, check).describe()
        elif before:
            yield f"[-{_summary(before)}-]"
        elif after:
            yield f"{{+{_summary(after)}+}}"


def _summary(table: TextTable) -> str:
    return f"{table.title or 'A table'}: {len(table.rows):,} rows of {', '.join(table.columns)}"


def _pair_tables(
    old: list[TextTable], new: list[TextTable]
) -> list[tuple[TextTable | None, TextTable | None]]:
    """Pair tables by title and columns, then by either, and then the last one left on each side."""
    old, new = list(old), list(new)
    pairs: list[tuple[TextTable | None, TextTable | None]] = []
    for same in (slice(0, 2), slice(0, 1), slice(1, 2)):
        for before in list(old):
            at = next((n for n, each in enumerate(new) if each[same] == before[same]), None)
            if at is not None:
                old = [each for each in old if each is not before]
                pairs.append((before, new.pop(at)))
    if len(old) == len(new) == 1:
        return [*pairs, (old[0], new[0])]
    return [*pairs, *((each, None) for each in old), *((None, each) for each in new)]


class _TablePair:
    """Two versions of a table, cut down to the columns that both have."""

    def __init__(self, old: TextTable, new: TextTable, check: Callable[[], object]) -> None:
        self._old, self._new, self._check = old, new, check
        # Each shared column's index in the old table and in the new.
        self._columns = _pair_columns(old.columns, new.columns)
        self._before = [tuple(row[at] for at, _ in self._columns) for row in old.rows]
        self._after = [tuple(row[at] for _, at in self._columns) for row in new.rows]
        self._names = [new.columns[at] for _, at in self._columns]

    def describe(self) -> Iterator[str]:
        place = f"[{self._new.title or 'columns'}]"
        yield from (f"{place} {each}" for each in self._describe_columns())
        is_renumbered = self._drop_counter()
        gone, come, is_reordered = _unmatched(self._before, self._after)
        pairs = self._pair_rows(gone, come)
        for at in come:
            self._check()
            if at in pairs:
                yield self._describe_edit(pairs[at], at)
            else:
                yield f"[{_where(self._new, at)}] {{+{' | '.join(self._new.rows[at])}+}}"
        paired = set(pairs.values())
        for at in gone:
            if at not in paired:
                yield f"[was {_where(self._old, at)}] [-{' | '.join(self._old.rows[at])}-]"
        yield from (f"{place} {each}" for each in self._describe_hiding(pairs))
        if is_renumbered:
            yield f"[{self._new.title or 'rows'}] The first column is renumbered."
        if is_reordered:
            yield f"[{self._new.title or 'rows'}] The rows are in another order."

    def _describe_columns(self) -> Iterator[str]:
        old, new = self._old.columns, self._new.columns
        old_ats, new_ats = {x for x, _ in self._columns}, {x for _, x in self._columns}
        yield from (f"Column [-{x}-]" for at, x in enumerate(old) if at not in old_ats)
        yield from (f"Column {{+{x}+}}" for at, x in enumerate(new) if at not in new_ats)
        if self._columns != sorted(self._columns):
            yield "The columns are in another order."
        for before, after in self._columns:
            if old[before] != new[after]:
                yield f"Column [-{old[before]}-] {{+{new[after]}+}}"

    def _describe_hiding(self, edited: dict[int, int]) -> Iterator[str]:
        """Name the columns and rows that were hidden or shown, wherever they now stand."""
        old, new = self._old, self._new
        was_hidden = {now for was, now in self._columns if was in old.hidden_columns}
        for at, name in enumerate(new.columns):
            if (at in was_hidden) != (at in new.hidden_columns):
                yield f"Column {name}: {'[-hidden-]' if at in was_hidden else '{+hidden+}'}"
        if not (old.hidden_rows or new.hidden_rows):
            return
        pairs = dict(enumerate(_matches(self._before, self._after))) | edited
        before = {
            new.numbers[now]
            for now, was in pairs.items()
            if was is not None and old.numbers[was] in old.hidden_rows
        }
        if hidden := set(new.hidden_rows) - before:
            yield f"{_ranges(hidden)}: {{+hidden+}}"
        if shown := before.difference(new.hidden_rows):
            yield f"{_ranges(shown)}: [-hidden-]"

    def _drop_counter(self) -> bool:
        """Leave out a first column that only counts the rows, if more rows match without it."""
        if len(self._names) < 2 or not (_counts(self._before) and _counts(self._after)):
            return False
        before, after = ([row[1:] for row in rows] for rows in (self._before, self._after))
        # Rows must match in their order, or values that moved between ids would go unreported.
        changed = sum(len(gap.new) for gap in differences(before, after, self._check))
        is_reordered = _unmatched(before, after)[2]
        if is_reordered or 2 * changed >= len(_unmatched(self._before, self._after)[1]):
            return False
        self._before, self._after, self._names = before, after, self._names[1:]
        return True

    def _pair_rows(self, gone: list[int], come: list[int]) -> dict[int, int]:
        """Map each new row that is an edit of an old one to that: by a key, or else by likeness."""
        pairs: dict[int, int] = {}
        key = self._key_column()
        if key is not None:
            by_key = {self._before[at][key]: at for at in gone}
            pairs = {at: by_key.pop(self._after[at][key], -1) for at in come}
            pairs = {new: old for new, old in pairs.items() if old >= 0}
        left = set(gone) - set(pairs.values())
        come = [at for at in come if at not in pairs]
        for at in come if len(left) * len(come) <= _MAX_PAIRS_TRIED else ():
            alike = {old: sum(map(eq, self._before[old], self._after[at])) for old in sorted(left)}
            best = max(alike, key=alike.__getitem__, default=None)
            if best is not None and 2 * alike[best] > len(self._names):
                pairs[at] = best
                left.remove(best)
        return pairs

    def _key_column(self) -> int | None:
        """Find the first column that tells rows apart, and mostly has the same values as before."""
        for at in range(len(self._names)):
            before, after = ({row[at] for row in rows} for rows in (self._before, self._after))
            is_distinct = len(after) >= _MIN_DISTINCT_SHARE * len(self._after)
            if is_distinct and 2 * len(before & after) > min(len(before), len(after)):
                return at
        return None

    def _describe_edit(self, old: int, new: int) -> str:
        cells = list(zip(self._names, self._before[old], self._after[new], strict=True))
        same = [f"{name}: {now}" for name, was, now in cells if was == now and now][:2]
        changed = [f"{name}: [-{was}-] {{+{now}+}}" for name, was, now in cells if was != now]
        return f"[{_where(self._new, new)}] {'; '.join(same + changed)}"


def _pair_columns(old: Cells, new: Cells) -> list[tuple[int, int]]:
    """Pair columns by name. Between those, as many on each side are taken to be renamed."""
    pairs: dict[int, int] = {}
    for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        is_renamed = j - i == m - k and not ({*old[i:j]} & {*new} or {*new[k:m]} & {*old})
        if tag == "equal" or is_renamed:
            pairs.update(zip(range(k, m), range(i, j), strict=True))
    moved = {name: at for at, name in enumerate(old) if at not in pairs.values()}
    pairs |= {at: moved.pop(x) for at, x in enumerate(new) if at not in pairs and x in moved}
    return [(before, after) for after, before in sorted(pairs.items())]


def _matches(old: list[Cells], new: list[Cells]) -> list[int | None]:
    """Return the index of the old row that each new one equals, if any."""
    # Where a row stands more often than before, the copy that is reported is the last.
    waiting: defaultdict[Cells, deque[int]] = defaultdict(deque)
    for at, row in enumerate(old):
        waiting[row].append(at)
    return [waiting[row].popleft() if waiting.get(row) else None for row in new]


def _unmatched(old: list[Cells], new: list[Cells]) -> tuple[list[int], list[int], bool]:
    """Return the rows that only each side has, and whether the others changed their order."""
    matches = _matches(old, new)
    counts = Counter(old) + Counter(new)
    order = [x for x, row in zip(matches, new, strict=True) if x is not None and counts[row] == 2]
    gone = sorted(set(range(len(old))).difference(matches))
    return gone, [at for at, x in enumerate(matches) if x is None], order != sorted(order)


def _counts(rows: list[Cells]) -> bool:
    """Tell whether the first column is 1, 2, 3 and so on, or the same from 0."""
    first = [row[0].rstrip(".") for row in rows]
    return any(first == list(map(str, range(n, n + len(rows)))) for n in (1, 0))


def _ranges(numbers: set[int]) -> str:
    """Name rows, as in "Rows 3, 7 to 9"."""
    groups = groupby(enumerate(sorted(numbers)), key=lambda each: each[1] - each[0])
    runs = [[number for _, number in group] for _, group in groups]
    named = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs[:_MAX_RANGES]]
    if rest := sum(map(len, runs[_MAX_RANGES:])):
        named.append(f"and {rest:,} more")
    return f"{'Rows' if len(numbers) > 1 else 'Row'} {', '.join(named)}"


def _where(table: TextTable, at: int) -> str:
    return ", ".join(filter(None, [table.title, f"row {table.numbers[at]}"]))
