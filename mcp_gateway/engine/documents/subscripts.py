"""Writes subscripts in Unicode's own characters for them: log₂8 is not log28."""

import re

_DIGITS = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True))
# Unicode has no others.
_ALL = _DIGITS | dict(zip("+-=()aehijklmnoprstuvx", "₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True))
PLAIN = {low: plain for plain, low in _ALL.items()}
_LOWERED = re.compile(f"[{''.join(PLAIN)}]")


def to_subscript(text: str) -> str:
    """Lower all of a text if Unicode can, or else its digits. Its length stays the same."""
    hyphenated = text.replace("\N{MINUS SIGN}", "-")
    if all(each in _ALL or each.isspace() for each in hyphenated):
        return hyphenated.translate(str.maketrans(_ALL))
    return text.translate(str.maketrans(_DIGITS))


def from_subscript(text: str) -> str:
    """Write a text's subscripts as they would be typed. Its length stays the same."""
    if text.isascii():
        return text
    return _LOWERED.sub(lambda found: PLAIN[found[0]], text)
