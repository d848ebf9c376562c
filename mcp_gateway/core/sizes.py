"""Estimates a message's size, in far less time than it takes to process."""

from typing import Any

# Of a message with more values, only the ones nearest its top are looked at.
_MAX_COUNTED = 4096


def measure(message: Any) -> tuple[int, int]:
    """Count the characters in a message's strings, and its values."""
    characters, values = 0, [message]
    for value in values:
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, (dict, list)):
            if len(values) + len(value) > _MAX_COUNTED:
                return characters, len(values) + len(value)
            values += value.values() if isinstance(value, dict) else value
    return characters, len(values)
