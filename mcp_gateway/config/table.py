"""The base of every table in gateway.toml."""

from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True, kw_only=True)
class Table:
    """A plain dataclass, so that pydantic is imported only when there is a file to validate.

    Every number in a table must be positive.
    """

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}
