"""Guessing from a message's size what it will cost, in far less time than that."""

from typing import Any

# Of a message with more values, only the ones nearest its top are looked at.
_MOST_COUNTED = 4096


def measure(message: Any) -> tuple[int, int]:
    """How many characters its strings have, and how many values it has."""
    characters, values = 0, [message]
    for value in values:
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, (dict, list)):
            if len(values) + len(value) > _MOST_COUNTED:
                return characters, len(values) + len(value)
            values += value.values() if isinstance(value, dict) else value
    return characters, len(values)
