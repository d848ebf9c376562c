"""Makes JSON that a database gives back as it was stored."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

# PostgreSQL's jsonb refuses NUL, and half of a surrogate pair.
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def storable(result: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a result, a block or a message so that any JSON column accepts it.

    NUL and lone surrogates become U+FFFD, and numbers that JSON lacks become null.
    """
    if not isinstance(result, Mapping):
        raise TypeError("expected a JSON object; call model_dump on an SDK object first")
    stored: dict[str, Any] = {}
    for key, value in result.items():
        name = storable_text(str(key))
        while name != key and (name in result or name in stored):  # Two keys must not become one.
            name += "\ufffd"
        stored[name] = _value(value)
    return stored


def storable_text(text: str) -> str:
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def _value(value: object) -> object:
    if isinstance(value, str):
        return storable_text(value)
    if isinstance(value, Mapping):
        return storable(value)
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))  # jsonb gives 1e+22 back as an integer, and -0.0 as 0.0.
    return value
