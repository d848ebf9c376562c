"""Works out what a value in a JSON object is called, where that is not simply its key."""

import re

from mcp_gateway.core.messages import Json

_VALUES = ("value", "Value", "ParameterValue", "SecretString", "stringValue")
_NAMES = ("name", "key", "Name", "Key", "ParameterKey")
SECRET_DATA = "Secret.data.*.name"
# The keys for which `name_of` can give something else.
INDIRECT = frozenset({*_VALUES, "data", "stringData"})
_PUBLIC = re.compile(
    r"(?i)(?:user(?:name)?|login|host(?:name)?|port|database|db|name|namespace|region|bucket|email"
    r"|id|endpoint|type|env|crt|cert|pub)\Z"
)


def name_of(holder: Json, key: str, outer: str) -> str:
    """Return the name of `holder[key]`. `outer` is the name of the holder."""
    if outer == SECRET_DATA:
        return key if is_public_entry(key) else f"{key}.secret"
    if key in _VALUES:
        names = (holder.get(each) for each in _NAMES)
        return next((name for name in names if isinstance(name, str)), outer or key)
    if key in INDIRECT and holder.get("kind") == "Secret":
        return SECRET_DATA
    return key


def is_pair(holder: Json) -> bool:
    """Tell whether an object gives a value and its name as two fields."""
    has_name = any(isinstance(holder.get(each), str) for each in _NAMES)
    return has_name and any(each in holder for each in _VALUES)


def name_of_item(previous: object, outer: str) -> str:
    """Return the name of an item of a list: the flag before it, or else the list's."""
    is_flag = isinstance(previous, str) and previous.startswith("-") and "=" not in previous
    return str(previous) if is_flag else outer


def is_public_entry(key: str) -> bool:
    """Tell whether an entry is in a Kubernetes Secret only because it goes with a credential."""
    return _PUBLIC.search(key[-16:]) is not None
