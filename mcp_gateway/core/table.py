"""Defines the base class of every table in gateway.toml."""

from typing import Any, dataclass_transform

from msgspec import Struct, StructMeta, field


class _KeywordOnly(StructMeta):
    """Makes every subclass keyword-only, which msgspec does not inherit as it does `frozen`."""

    def __new__(cls, *args: Any, **options: Any) -> "_KeywordOnly":
        return super().__new__(cls, *args, kw_only=True, **options)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class SettingsTable(Struct, metaclass=_KeywordOnly, frozen=True):
    """A frozen table of settings. Its fields are its keys, and a number must be positive."""

    def __repr__(self) -> str:
        """Show no value, since one may be a secret."""
        return f"<{type(self).__name__}>"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return []
