"""Whether a write goes to where a read came from, judged by the arguments of the two calls."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from mcp_gateway.core.messages import Json
from mcp_gateway.rules.secrets.vocabulary import name_words, word_set

# A call's short, simple arguments.
Place: TypeAlias = Mapping[str, str]

_LONGEST_ARGUMENT = 1024
_MOST_ARGUMENTS = 32
# These say where. One that only one of two calls has makes them different places.
_LOCATING = word_set(
    "path paths file files filename filepath uri url dir directory folder owner repo repository "
    "org project workspace namespace bucket table collection database host id number key name "
    "query sql command pattern source destination target to channel"
)
# These say how much to read, or how to write.
_MANNER = word_set("head tail offset limit length line lines encoding mode format run message sha")

# Beside a value, these say which entry of the place it is, as a line's name does.
_ENTRY = frozenset({"key", "name"})


def place_of(arguments: Json) -> Place:
    """A long or compound argument counts only by being there, if it says where."""
    place = {}
    for name, value in list(arguments.items())[:_MOST_ARGUMENTS]:
        if value is None or _last_word(name) in _MANNER:
            continue
        if isinstance(value, (str, int)):
            text = str(value)
            place[name] = text if len(text) <= _LONGEST_ARGUMENT else f"#{hash(text)}"
        elif _last_word(name) in _LOCATING and not _holds_objects(value):
            place[name] = f"#{hash(repr(value))}"
    return place


def within(outer: Place, holder: Json) -> Place:
    """The place of an object in a call. It can narrow the call's place, but not change it."""
    inner = place_of(holder)
    contested = {name for name in inner if outer.get(name, inner[name]) != inner[name]}
    if "value" in inner:
        contested -= _ENTRY
    return {**inner, **outer, **dict.fromkeys(contested, "#several")}


def marks(place: Place) -> Iterator[str]:
    """What stands for a place in the store: the arguments that say where."""
    where = {name for name in place if _last_word(name) in _LOCATING}
    for names in (where, where - _ENTRY) if "value" in place else (where,):
        if names:
            yield f"at\n{sorted((name, place[name]) for name in names)}"


def is_same(read: Place, write: Place) -> bool:
    """Sharing an owner and a repository does not make an issue the place of a file."""
    shared, unshared = read.keys() & write.keys(), read.keys() ^ write.keys()
    if "value" in write:
        unshared -= write.keys() & _ENTRY
    if any(_last_word(name) in _LOCATING for name in unshared):
        return False
    return bool(shared) and all(read[name] == write[name] for name in shared)


def _last_word(name: str) -> str:
    return ["", *name_words(name[-64:])][-1]


def _holds_objects(value: object) -> bool:
    """As `files` does in a call that writes several, each of which then says where."""
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
