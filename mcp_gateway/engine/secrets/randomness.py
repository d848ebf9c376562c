"""Tells a generated token from a name that a person chose.

Used only on URL segments, settings and values that have a name, never on running text.
"""

import re
from functools import cache, lru_cache
from itertools import pairwise

from mcp_gateway.core import lazy

_MIN_TOKEN_LENGTH = 20

_TOKEN_CHARACTERS = lazy.regex(r"[A-Za-z0-9_.~+/=:-]+")
_EXTENSION = lazy.regex(r"\.[A-Za-z0-9]{1,8}\Z")
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_IDENTIFIER = lazy.regex(rf"{UUID}|(?<![0-9a-z])(?:[0-9a-f]{{64}}|[0-9a-f]{{40}})\b", re.I)
_HEX = lazy.regex(r"(?=\d*[a-f])[0-9a-f]{20,}", re.I)
_SEPARATORS = lazy.regex(r"[^A-Za-z0-9]+")
_PIECES = lazy.regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = lazy.regex(r"\A[^aeiouy]+\Z|[^aeiouy]{6}|q[^ul]|j[^aeious]|[vx][bfgjkvwz]", re.I)
_TIMESTAMP = lazy.regex(r"(?:19|20)\d\d-?\d\d-?\d\d(?:T[\d:.-]+Z?)?")
# Versions, years and the like: v2, 2026, k8s, oauth2.
_LABEL = lazy.regex(r"\d{1,4}|[A-Za-z]{1,6}\d[a-z]?|[a-z]\d\d[a-z]{1,4}|v\d+(?:alpha|beta)\d*")
_HEX_OR_UUID = lazy.regex(rf"{UUID}|(?<![0-9a-z])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{{16}}", re.I)
_WORD_SEPARATORS = "_./: -"
# Each letter, and those that follow it in 95% of the words of Python's standard library.
_FOLLOWERS = (
    "abcdgiklmnprstuvy baeijlorsu cacehiklortu dadeilosu eacdefgilmnpqrstvxy faefilortu gehilnrsu "
    "haeiot iabcdefglmnoprstvz keis ladeilostuy mabeimopsu nacdefgiklnostuv obcdgiklmnoprstuvw "
    "paeiloprtuy qu racdegikmnorstuy sacehilopstuy tacehilorstuy uabcegilmnprst vaei waehior "
    "xcipt ypst ze"
)
_USUAL_PAIRS = frozenset(
    in_case(row[0] + each)
    for row in _FOLLOWERS.split()
    for each in row[1:]
    for in_case in (str.lower, str.title, str.upper)
)

_MIN_GENERATED_LENGTH = 12
_MAX_SAMPLE_LENGTH = 64
_MIN_SCRAMBLED_LENGTH = 20
_MIN_SCRAMBLED_SYMBOLS = 4
# How many fragments that are not words make a name random. `Q3Report2026FinalV2` has five.
_MIN_NOISE = 6
# A name made of short codes, such as FY24Q3_10Q_AAPL, is not random.
_MAX_LABEL_LENGTH = 7
_MORE_THAN_A_LABEL = lazy.regex(rf"[^_./:-]{{{_MAX_LABEL_LENGTH}}}")


def looks_random(text: str) -> bool:
    """Tell whether a text is long and random enough to be a token, whatever it is called."""
    if len(text) < _MIN_TOKEN_LENGTH or not _TOKEN_CHARACTERS.fullmatch(text):
        return False
    noise, chunks = 0, _SEPARATORS.split(_TIMESTAMP.sub("-", text))
    if max(map(len, chunks)) < _MAX_LABEL_LENGTH:
        return False
    for chunk in chunks:
        if _HEX.fullmatch(chunk):
            return True
        pieces = _PIECES.findall(chunk)
        if len(pieces) > 2 or len(chunk) >= _MIN_TOKEN_LENGTH:
            noise += sum(map(_noise, pieces))
    return noise >= _MIN_NOISE


def is_scrambled(text: str) -> bool:
    """Tell whether a text is drawn from the whole keyboard, so that any syntax in it is chance."""
    sample = text[:_MAX_SAMPLE_LENGTH]
    if len(sample) < _MIN_SCRAMBLED_LENGTH or sample.isalnum() or not sample.isascii():
        return False
    if "a-z" in sample or "0-9" in sample:  # A regular expression.
        return False
    distinct = set(sample)
    symbols = sum(not each.isalnum() for each in distinct)
    is_varied = len(distinct) >= min(len(sample) * 0.7, 32) and symbols >= _MIN_SCRAMBLED_SYMBOLS
    return is_varied and not reads_as_words(_SEPARATORS.sub(" ", sample))


def looks_generated(text: str) -> bool:
    """Tell whether a value beside a credential's name is random. It may be short, with symbols."""
    return _looks_generated(text[:_MAX_SAMPLE_LENGTH])


@lru_cache(maxsize=256)  # Several rules ask about each value, and a log repeats its values.
def _looks_generated(sample: str) -> bool:
    if len(sample) < _MIN_GENERATED_LENGTH or not sample.isascii():
        return False
    if " " in sample:
        return is_scrambled(sample)
    if _MORE_THAN_A_LABEL.search(sample) and not reads_as_words(_TIMESTAMP.sub("-", sample)):
        return True
    return _HEX_OR_UUID.search(sample) is not None


def reads_as_words(text: str) -> bool:
    """Tell whether at least half of the neighbouring characters could be neighbours in a word."""
    scores, data = _pair_scores(), text[:_MAX_SAMPLE_LENGTH].encode("ascii", "replace")
    return sum([scores[first][second] for first, second in pairwise(data)]) >= 0


@cache
def _pair_scores() -> list[list[int]]:
    characters = list(map(chr, range(128)))
    return [[_pair_score(first, second) for second in characters] for first in characters]


def _pair_score(first: str, second: str) -> int:
    """Return 1 for neighbours that words have, -1 for others, and 0 for those that say nothing."""
    pair = first + second
    if pair.isdecimal() or first in _WORD_SEPARATORS or second in _WORD_SEPARATORS:
        return 0
    return 1 if pair in _USUAL_PAIRS else -1


def _noise(piece: str) -> int:
    """Count the fragments of a piece of a name that are not words."""
    if piece.isdigit() or len(piece) < 3:
        return 1
    return (len(piece) + 1) // 2 if _UNPRONOUNCEABLE.search(piece) else 0


def is_token_segment(segment: str, previous: str) -> bool:
    """Tell whether a segment of a URL's path is a token. Ids and hashes are so only after /sse/."""
    if _EXTENSION.search(segment):
        return False
    if previous == "sse" and _IDENTIFIER.search(segment):
        return True
    return looks_random(_IDENTIFIER.sub("", segment))


def is_plain_words(text: str) -> bool:
    """Tell whether a text is words and labels, such as `checkout-service-v2`."""
    return not looks_random(text) and all(
        _LABEL.fullmatch(chunk) or _is_words(chunk[:-1] if chunk[-1].isdigit() else chunk)
        for chunk in filter(None, _SEPARATORS.split(text))
    )


def _is_words(letters: str) -> bool:
    is_sayable = len(letters) < 7 or sum(map(_noise, _PIECES.findall(letters))) < 4
    return letters.isalpha() and is_sayable
