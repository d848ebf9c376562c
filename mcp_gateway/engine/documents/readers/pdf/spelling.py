"""Telling words from what a font with a wrong character map makes of them."""

import re
import unicodedata

_SHORTEST_WORD = 4
_FEWEST_LETTERS = 100
# Languages in the Latin alphabet have a third or more, and letters taken at random under a quarter.
_FEWEST_VOWELS = 0.22
_VOWEL = re.compile("[aeiouyAEIOUY]")
# A font that numbers its shapes as it meets them starts with the marks after the space.
_LETTER_OR_MARK = re.compile(r"""[A-Za-z!"#&;<=>?@\\^`{|}~]""")
_PLAIN_LETTER = re.compile("[A-Za-z]")
# Where Windows' code pages keep the Cyrillic, Greek, Hebrew and Arabic alphabets.
_ACCENTED_LETTER = re.compile("[\xc0-\xd6\xd8-\xf6\xf8-\xff]")


def is_gibberish(text: str) -> bool:
    """Each word counts once, so that a table's repeated codes do not decide it."""
    words = "".join({word for word in text.split() if len(word) >= _SHORTEST_WORD})
    if _count(_ACCENTED_LETTER, words) > max(_FEWEST_LETTERS, _count(_PLAIN_LETTER, words)):
        return True
    unaccented = unicodedata.normalize("NFD", words)
    letters = _count(_LETTER_OR_MARK, unaccented)
    return letters >= _FEWEST_LETTERS and _count(_VOWEL, unaccented) < letters * _FEWEST_VOWELS


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(text))
