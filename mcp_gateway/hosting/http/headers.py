"""A request's headers, decoded once."""

from starlette.types import Scope

Headers = dict[str, str]


def headers_of(scope: Scope) -> Headers:
    """By lower-case name. Of a repeated header it has the first."""
    given = reversed(scope["headers"])
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in given}


def has_repeats(scope: Scope, prefix: bytes) -> bool:
    """Two readers could each take a different copy of such a header."""
    names = [name for name, _ in scope["headers"] if name.startswith(prefix)]
    return len(set(names)) < len(names)
