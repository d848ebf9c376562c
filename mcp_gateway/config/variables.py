"""Expands ${NAME} and ${NAME:-default} in settings. $${ is a literal ${."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from msgspec.structs import asdict, replace

from mcp_gateway.core import lazy
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.table import SettingsTable
from mcp_gateway.system.processes import variable_name

T = TypeVar("T")

_REFERENCE = lazy.regex(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\})?", re.ASCII)


class Expander:
    """Expands settings, and keeps the variables that it used and the problems that it met."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self.used: dict[str, str] = {}
        self.problems: list[str] = []

    def expand(self, place: str, value: T) -> T:
        """Expand every string inside a setting, recording each problem and going on."""
        result: Any = value
        if isinstance(value, str):
            result = _REFERENCE.sub(lambda reference: self._look_up(place, reference), value)
        elif isinstance(value, tuple):
            result = tuple(self.expand(f"{place}[{at}]", each) for at, each in enumerate(value))
        elif isinstance(value, dict):
            result = {key: self.expand(f"{place}.{key}", each) for key, each in value.items()}
        elif isinstance(value, SettingsTable):
            result = replace(value, **self.expand(place, asdict(value)))
        return cast(T, result)

    def check(self) -> None:
        """Raise ConfigError with all the problems so far, if there are any."""
        if self.problems:
            raise ConfigError("\n".join(self.problems))

    def _look_up(self, place: str, reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if reference[0] == "$${":
            return "${"
        place = place.lstrip(".")
        if name is None:
            self.problems.append(
                f"{place}: ${{ must start ${{NAME}} or ${{NAME:-default}}, unnested. "
                "Write $${ for a literal ${."
            )
            return reference[0]
        value = self._variables.get(variable_name(name))
        if value is None and default is None:
            self.problems.append(
                f"{place}: the variable {name} is not set. Export it, put it in the env_file, "
                f"or give a default with ${{{name}:-value}}."
            )
            return reference[0]
        if value:
            self.used[name] = value
        return value or default or ""
