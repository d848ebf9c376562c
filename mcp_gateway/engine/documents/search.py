"""Finds words in a converted document. Only its parts are searched, and they are masked."""

import re
import string
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import log

from mcp_gateway.engine.documents.document import Document
from mcp_gateway.engine.documents.markdown import MAX_HEADER_LENGTH
from mcp_gateway.engine.documents.parts import Part
from mcp_gateway.engine.documents.subscripts import from_subscript

_MAX_WORDS = 12
_MAX_WORD_LENGTH = 200
# What a match needs of the best one's score.
_MIN_SCORE_SHARE = 0.6
# What the words gain by standing together in the order given.
_PHRASE_BONUS = 0.25
# Characters on each side of a match in prose, since a sentence may cross its edge.
_CONTEXT = 160
_TABLES_AS_TEXT = ("text/csv", "text/tab-separated-values")
_PUNCTUATION = string.punctuation + "“”‘’«»¿¡。、"  # noqa: RUF001
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")

# The index of a part, and where a match starts and ends in its text.
Span = tuple[int, int, int]
# How to find a word, and what it counts for.
Term = tuple[re.Pattern[str], float]


@dataclass(frozen=True, slots=True)
class Match:
    """A passage or a row, and where to find it."""

    where: str
    # For a row, its table's header.
    header: str
    text: str


class Search:
    """One document's text, ready to be searched. `check` ends the work by raising."""

    def __init__(self, document: Document, check: Callable[[], object] = lambda: None) -> None:
        self._parts = document.parts
        self._check = check
        self._texts = [part.text for part in document.parts]
        self._lowered = list(map(_lower, self._texts))
        self._is_table = document.file.essence in _TABLES_AS_TEXT
        self._is_plain = document.kind == "text"

    def find(self, query: str) -> list[Span]:
        """Return the best matches first. A rare word counts for more than a common one."""
        words = _words(query)
        terms = list(filter(None, map(self._term, dict.fromkeys(words))))
        terms.sort(key=lambda term: -term[1])
        scores: defaultdict[Span, float] = defaultdict(float)
        for at, (pattern, weight) in enumerate(terms):
            # Once the words that are left cannot make a good match alone, they only rank these.
            left = sum(each for _, each in terms[at:])
            is_ranking = left < _MIN_SCORE_SHARE * max(scores.values(), default=0)
            spans = self._among(scores, pattern) if is_ranking else self._spans(pattern)
            for span in spans:
                scores[span] += weight
        if len(words) > 1:
            phrase = re.compile(r"\W{1,8}+".join(map(_word_pattern, words)))
            for span in self._among(scores, phrase):
                scores[span] *= 1 + _PHRASE_BONUS
        least = _MIN_SCORE_SHARE * max(scores.values(), default=0)
        good = sorted(span for span, score in scores.items() if score >= least)
        return sorted(good, key=scores.__getitem__, reverse=True)

    def match(self, span: Span) -> Match:
        """Describe a span that `find` gave: its text, and where it stands."""
        index, start, end = span
        part, text = self._parts[index], self._texts[index]
        at = bisect_right(part.starts, start) - 1
        place, row = part.places[at], part.rows[at]
        where = [f"part {index + 1}"]
        if place.page:
            where.append(f"page {place.page}")
        if place.section not in ("", f"Page {place.page}"):
            where.append(place.section)
        if row:
            where.append(f"row {row}")
        if self._is_plain:
            earlier = sum(each.size.lines for each in self._parts[:index])
            line = earlier + text.count("\n", 0, start) + 1
            where.append(f"line {line}")
        header = place.header
        if self._is_table:
            header = self._texts[0][:MAX_HEADER_LENGTH].partition("\n")[0]
        elif not row:
            start, end = _with_context(part, at, text, start, end)
        return Match(", ".join(where), header.strip(), text[start:end].strip())

    def _term(self, word: str) -> Term | None:
        """Weigh a word, if it occurs. It is sought inside other words only if it starts none."""
        self._check()
        for pattern in map(re.compile, (_at_word_start(word), _word_pattern(word))):
            if any(map(pattern.search, self._lowered)):
                count = sum(text.count(word) for text in self._lowered)
                stretches = sum(len(part.starts) for part in self._parts)
                return pattern, log(1 + stretches / max(count, 1))
        return None

    def _among(self, spans: Iterable[Span], pattern: re.Pattern[str]) -> list[Span]:
        """Keep the spans in which a match starts. It may end in the next."""
        matching = []
        for index, start, end in spans:
            found = pattern.search(self._lowered[index], start, end + _MAX_WORD_LENGTH)
            if found and found.start() < end:
                matching.append((index, start, end))
        return matching

    def _spans(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """Yield each stretch in which a match starts, or in a table as text each line."""
        for index, (part, text) in enumerate(zip(self._parts, self._lowered, strict=True)):
            self._check()
            edges = [*part.starts, len(text)]
            end = edges[0]
            while found := pattern.search(text, end):
                at = bisect_right(edges, found.start())
                start, end = edges[at - 1], edges[at]
                if self._is_table:
                    start = text.rfind("\n", start, found.start()) + 1 or start
                    end = text.find("\n", found.start(), end) + 1 or end
                yield index, start, end


def page_text(document: Document, page: int) -> Iterator[tuple[int, str]]:
    """Yield a page's text in each part that has some, with that part's number."""
    for number, part in enumerate(document.parts, 1):
        if page in part.pages:
            text = part.text
            edges = [*part.starts, len(text)]
            own = (at for at, place in enumerate(part.places) if place.page == page)
            yield number, "".join(text[edges[at] : edges[at + 1]] for at in own).strip()


def _words(query: str) -> list[str]:
    words = _lower(query).split()[:_MAX_WORDS]
    return [(word.strip(_PUNCTUATION) or word)[:_MAX_WORD_LENGTH] for word in words]


def _lower(text: str) -> str:
    # The one letter whose lower case is longer, which would move every offset after it.
    return from_subscript(text).replace("İ", "i").lower()


def _word_pattern(word: str) -> str:
    return ",?".join(map(re.escape, _THOUSANDS.split(word)))


def _at_word_start(word: str) -> str:
    """Build a pattern by which "invoice" finds "invoices", but "207" not "41207" or "2071"."""
    # The look back comes second, because a pattern that opens with a literal is far faster.
    first = re.escape(word[0])
    alike = "0-9" if word[0].isdigit() else "a-z"
    end = "(?![0-9])" if word[-1].isdigit() else ""
    return f"{first}(?<![{alike}].){_word_pattern(word).removeprefix(first)}{end}"


def _with_context(part: Part, at: int, text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a match in stretch `at` by whole words, but not on to another page or into a table."""
    place = part.places[at]
    if at > 0 and part.places[at - 1] is place:
        earliest = start - _CONTEXT
        if earliest <= part.starts[at - 1]:
            start = part.starts[at - 1]
        else:
            start = text.find(" ", earliest, start) + 1 or earliest
    if at + 1 < len(part.places) and part.places[at + 1] is place:
        latest = end + _CONTEXT
        next_end = part.starts[at + 2] if at + 2 < len(part.starts) else len(text)
        if latest >= next_end:
            return start, next_end
        end = text.rfind(" ", end, latest) + 1 or latest
    return start, end
