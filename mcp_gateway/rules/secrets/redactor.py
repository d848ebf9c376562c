"""Masking secrets in text and bytes.

Nearly everything holds no secret, so one pass of one automaton decides that, in time linear in the
input whatever it holds. Only after a hit does each rule run on its own.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import cache, cached_property
from itertools import chain
from typing import Any

import msgspec
import re2

from mcp_gateway.rules.secrets import private_keys, spellings
from mcp_gateway.rules.secrets.patterns import VENDOR_FORMATS, is_real_token
from mcp_gateway.rules.secrets.spans import Span, merged

PLACEHOLDER = "[REDACTED]"

_MASK = PLACEHOLDER.encode()
# For a match in UTF-16 of either byte order, which lacks the outer NUL as this does.
_WIDE_MASK = PLACEHOLDER.encode("utf-16-le")[:-1]
# RE2 takes this only as it needs it; when it runs out, matching gets slower but stays linear.
_AUTOMATON_BYTES = 256 << 20
# Session ids and OAuth tokens are replaced now and then, and the old ones are void.
_MAX_LEARNED = 8
_LONG_TEXT = 1 << 16
# A large file is searched in two halves, cut at a byte that no match can span.
_WORTH_TWO_CORES = 2 << 20
_DIVIDER = b"\x02"


def _compile(alternatives: Iterable[str]) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.longest_match = True
    options.max_mem = _AUTOMATON_BYTES
    options.log_errors = False  # RE2 would print the pattern, which spells out the secrets.
    try:
        return re2.compile("|".join(alternatives).encode(), options)
    except re2.error:
        raise ValueError(
            "there are too many secrets, or they are too long, to search for"
        ) from None


def _utf8(text: str) -> bytes:
    if len(text) > _LONG_TEXT and not text.isascii():
        # Unlike str.encode, msgspec leaves the UTF-8 on the string, where writing the message
        # finds it. MessagePack puts five bytes before a long string.
        with suppress(UnicodeEncodeError):
            return msgspec.msgpack.encode(text)[5:]
    return text.encode(errors="surrogatepass")


def _mask_for(found: bytes) -> bytes:
    """The placeholder in the encoding of what it replaces, so that what follows stays aligned."""
    if b"\0" not in found:
        return _MASK
    if len(found) % 2:
        return b"\0" + _WIDE_MASK + b"\0" if found[0] == found[-1] == 0 else _WIDE_MASK
    return b"\0" + _WIDE_MASK if found[::2].count(0) > found[1::2].count(0) else _WIDE_MASK + b"\0"


@cache
def _vendor_tokens() -> Any:
    return _compile(f"({each})" for each in VENDOR_FORMATS.values())


class KnownValues:
    """Finds a fixed set of values in any of their spellings."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = tuple(dict.fromkeys(filter(None, values)))

    @cached_property
    def patterns(self) -> list[str]:
        return [spellings.pattern(value) for value in self.values]

    @cached_property
    def _regex(self) -> Any:
        return _compile(self.patterns)

    def found_in(self, data: bytes) -> bool:
        if not self.values:
            return False
        cut = data.find(_DIVIDER, len(data) // 2) if len(data) > _WORTH_TWO_CORES else -1
        if cut == -1 or any(spellings.can_hold(each, _DIVIDER) for each in self.patterns):
            return self._regex.search(data) is not None
        with ThreadPoolExecutor(1) as other_core:  # RE2 lets go of the interpreter.
            second_half = other_core.submit(self._regex.search, data, cut)
            return bool(self._regex.search(data, 0, cut) or second_half.result())

    def spans(self, data: bytes) -> Iterator[Span]:
        position = 0
        while self.values and (match := self._regex.search(data, position)):
            yield match.span()
            position = match.start() + 1  # Another value may begin inside this one.


class Redactor:
    """Masks known values and, with `patterns`, vendor tokens and private keys."""

    def __init__(self, values: Iterable[str] = (), *, patterns: bool = True) -> None:
        self._known = KnownValues(values)
        self._learned = KnownValues(())
        self._by_source: dict[object, tuple[str, ...]] = {}
        self._patterns = patterns
        rules = [*VENDOR_FORMATS.values(), private_keys.MARKER] if patterns else []
        rules += self._known.patterns
        self._any_rule = _compile(rules) if rules else None
        self._shortest = min(map(len, [PLACEHOLDER, *self._known.values]))

    def fork(self, *values: str) -> "Redactor":
        """A redactor that also knows `values`, and keeps what it learns to itself."""
        fork = copy(self)
        fork.learn(*values, source=object())
        return fork

    def learn(self, *values: str, source: object = None) -> None:
        """Also mask values that came up while running. Only its own source can push one out."""
        earlier = self._by_source.get(source, ())
        if new := [value for value in values if value and value not in earlier]:
            self._by_source = {**self._by_source, source: (*earlier[-_MAX_LEARNED:], *new)}
            self._learned = KnownValues(chain(*self._by_source.values()))
            self._shortest = min(self._shortest, *map(len, new))

    def text(self, text: str, tally: Counter[str] | None = None) -> str:
        """The text with its secrets masked; the same object if it has none."""
        if len(text) < self._shortest:
            return text
        data = _utf8(text)
        masked = self.data(data, tally)
        return (
            text
            if masked is data
            else masked.decode(errors="replace").replace(_WIDE_MASK.decode(), PLACEHOLDER)
        )

    def data(self, data: bytes, tally: Counter[str] | None = None) -> bytes:
        """The bytes with their secrets masked; the same object if they have none.

        `tally` counts the masks by the name of the rule that made them.
        """
        if not self._may_hold_secret(data):
            return data
        matches = sorted(self._matches(data), reverse=True)
        spans = merged((start, end) for start, end, _ in matches)
        if tally is not None:
            rule_at = {start: rule for start, _, rule in matches}
            tally.update(rule_at[start] for start, _ in spans)
        pieces, done = [], 0
        for start, end in spans:
            pieces += [data[done:start], _mask_for(data[start:end])]
            done = end
        return b"".join([*pieces, data[done:]]) if pieces else data

    def spans(self, data: bytes) -> list[Span]:
        """Where the secrets are. Spans may overlap."""
        matches = self._matches(data) if self._may_hold_secret(data) else ()
        return [(start, end) for start, end, _ in matches]

    def holds_known_value(self, data: bytes) -> bool:
        return self._known.found_in(data) or self._learned.found_in(data)

    def _may_hold_secret(self, data: bytes) -> bool:
        return bool(self._any_rule and self._any_rule.search(data)) or self._learned.found_in(data)

    def _matches(self, data: bytes) -> Iterator[tuple[int, int, str]]:
        for values in (self._known, self._learned):
            yield from ((start, end, "known") for start, end in values.spans(data))
        if self._patterns:
            vendors = list(VENDOR_FORMATS)
            for match in _vendor_tokens().finditer(data):
                if is_real_token(data, *match.span()):
                    yield match.start(), match.end(), vendors[match.lastindex - 1]
            yield from ((*span, "private-key") for span in private_keys.key_line_spans(data))
