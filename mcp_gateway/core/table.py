"""The base of every table in gateway.toml."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Table:
    """Its fields are its keys, and their types what each may hold. A number must be positive."""
