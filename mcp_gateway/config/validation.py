"""Builds the tables of a parsed gateway.toml, naming every mistake and quoting no value."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec.structs import fields

from mcp_gateway.core.table import SettingsTable

T = TypeVar("T", bound=SettingsTable)

# For each type of a field: what TOML has for it, and what to call that.
_KINDS: dict[object, tuple[tuple[type, ...], str]] = {
    str: ((str,), "text in quotes"),
    bool: ((bool,), "true or false, without quotes"),
    int: ((int,), "a whole number, without quotes"),
    float: ((int, float), "a number, without quotes"),
    tuple: ((list,), 'a list, such as ["a", "b"]'),
    dict: ((dict,), 'a table, such as { NAME = "value" }'),
    SettingsTable: ((dict,), "a table"),
}


class Validator:
    """Builds tables by their fields' types, and collects the `problems`.

    `msgspec.convert` would stop at the first mistake, and name neither the server nor the likely
    key.
    """

    def __init__(self) -> None:
        self.problems: list[str] = []

    def build(self, place: str, written: Mapping[str, Any], table: type[T]) -> T | None:
        """Build one table, or return None if it has a mistake."""
        keys = {each.name: each for each in fields(table)}
        earlier = len(self.problems)
        values = {}
        for key, each in keys.items():
            if key in written:
                values[key] = self._value(_within(place, key), written[key], each.type)
            elif each.required:
                self.problems.append(f"{_within(place, key)}: is missing.")
        for key in written:
            if key not in keys:
                self.problems.append(f"{_within(place, key)}: unknown key. {_hint(key, [*keys])}")
        return table(**values) if len(self.problems) == earlier else None

    def _value(self, place: str, value: Any, annotation: Any) -> Any:
        choices = _choices(annotation)
        wanted = next((each for each in choices if _matches(value, each)), None)
        if wanted is None:
            self.problems.append(f"{place}: must be {' or '.join(map(_describe, choices))}.")
            return None
        kind = _kind(wanted)
        if kind is SettingsTable:
            return self.build(place, value, wanted)
        if kind is tuple:
            item = get_args(wanted)[0]
            return tuple(self._value(f"{place}[{at}]", each, item) for at, each in enumerate(value))
        if kind is dict:
            item = get_args(wanted)[1]
            return {key: self._value(f"{place}.{key}", each, item) for key, each in value.items()}
        return float(value) if kind is float else value


def _choices(annotation: Any) -> list[Any]:
    """List a union's types but None, which in TOML is a key that is left out."""
    if isinstance(annotation, UnionType) or NoneType in get_args(annotation):
        return [each for each in get_args(annotation) if each is not NoneType]
    return [annotation]


def _kind(annotation: Any) -> object:
    kind = get_origin(annotation) or annotation
    return SettingsTable if isinstance(kind, type) and issubclass(kind, SettingsTable) else kind


def _matches(value: object, annotation: Any) -> bool:
    if _kind(annotation) is Literal:
        return value in get_args(annotation)
    return type(value) in _KINDS[_kind(annotation)][0]


def _describe(annotation: Any) -> str:
    if _kind(annotation) is Literal:
        *others, last = map(repr, get_args(annotation))
        return f"{', '.join(others)} or {last}"
    return _KINDS[_kind(annotation)][1]


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


def _hint(unknown: str, keys: list[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(unknown.lower(), keys, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"The keys here: {', '.join(keys)}."
