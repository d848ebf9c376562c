"""Masks secrets in text and bytes.

Nearly everything holds no secret, so one pass of one automaton decides that, in time linear in the
input whatever it holds. Only after a hit is each rule imported, compiled and run on its own.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import chain

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import effort, encoded, masks, private_keys, vocabulary
from mcp_gateway.engine.secrets.automata import PatternSet
from mcp_gateway.engine.secrets.found.memory import MIN_FOUND_LENGTH, FoundValues
from mcp_gateway.engine.secrets.found.source import Form, Label
from mcp_gateway.engine.secrets.known import KnownValues
from mcp_gateway.engine.secrets.masks import PLACEHOLDER, Mask, Masked
from mcp_gateway.engine.secrets.spans import Rewritten, Span
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.secrets.vendor_formats import CUES as VENDOR_CUES

# Session ids and OAuth tokens are replaced now and then, and the old ones are void.
_MAX_LEARNED = 8
_NUL = lazy.regex("\0")
_FORMATS = {"vendor": VENDOR_CUES, "private-key": [private_keys.PEM_BOUNDARY]}


def _may_hold_credential(field: str) -> bool:
    """Tell whether a field's name is reason enough to judge its value."""
    return bool(field) and (
        vocabulary.may_name_credential(field) or vocabulary.names_webhook(field)
    )


class _Configured:
    """What the settings say to mask, and the cues that show whether a text may hold any of it."""

    def __init__(self, values: Iterable[str], patterns: bool, not_secrets: Iterable[str]) -> None:
        self.known = KnownValues(values)
        self.not_secrets = frozenset(each.encode() for each in not_secrets)
        self.min_length = min([MIN_FOUND_LENGTH, *map(len, self.known.values)])
        self._families = {"known": self.known.cues, **(_FORMATS if patterns else {})}

    @cached_property
    def cues(self) -> PatternSet:
        return PatternSet(self._families)

    @cached_property
    def cues_when_finding(self) -> PatternSet:
        from mcp_gateway.engine.secrets.found.cues import CUES

        return PatternSet({**self._families, "found": CUES.values(), encoded.RULE: [encoded.CUE]})


class _Learned:
    """Values that came up while running."""

    def __init__(self) -> None:
        self.by_source: dict[object, tuple[str, ...]] = {}
        self.values = KnownValues(())
        self.min_length = MIN_FOUND_LENGTH

    def add(self, values: Iterable[str], source: object) -> None:
        """Remember new values, and forget all but the last few that their source gave before."""
        earlier = self.by_source.get(source, ())
        current = [value for value in values if value]
        if set(current) <= set(earlier):
            return
        older = [value for value in earlier if value not in current]
        self.by_source = {**self.by_source, source: (*older[-_MAX_LEARNED:], *current)}
        self.values = KnownValues(chain(*self.by_source.values()))
        self.min_length = min(self.min_length, *map(len, current))


class Redactor:
    """Masks known values and, with `patterns`, vendor tokens and private keys."""

    def __init__(
        self, values: Iterable[str] = (), *, patterns: bool = True, not_secrets: Iterable[str] = ()
    ) -> None:
        # In a list, which every fork and view shares, so that `update_settings` reaches them all.
        self._configured = [_Configured(values, patterns, not_secrets)]
        self._learned = _Learned()
        self._finds = False
        self._found: FoundValues | None = None
        self._tags: Tags | None = None
        self._label: Label | None = None

    @property
    def values(self) -> tuple[str, ...]:
        """The known values, and those learned since."""
        return tuple(value for each in self._all_known() for value in each.values)

    @property
    def finds(self) -> bool:
        """Whether it also masks credentials that no setting names."""
        return self._finds

    @property
    def found_count(self) -> int:
        """A number that grows whenever a credential is found for the first time."""
        return 0 if self._found is None else self._found.count

    def finding(self, found: FoundValues | None = None) -> "Redactor":
        """Return a view that also masks credentials that no setting names.

        With `found` it remembers them, and masks them where they come back without context.
        """
        return self._view(finds=True, found=found, tags=self._tags)

    def tagging(self, tags: Tags | None) -> "Redactor":
        """Return a view whose masks have these tags, or none."""
        return self._view(finds=self._finds, found=self._found, tags=tags)

    def labelling(self, label: Label | None) -> "Redactor":
        """Return a view for texts that their origin names, such as a file called `master.key`."""
        if label is None or not self._finds:
            return self
        view = copy(self)
        view._label = label
        return view

    def begin_result(self) -> None:
        """Say that what is found from now on comes from another result than what was before."""
        if self._found is not None:
            self._found.begin_result()

    def not_finding(self) -> "Redactor":
        """Return a view that masks only known values, vendor tokens and private keys."""
        return self._view(finds=False, found=None, tags=self._tags)

    def fork(self, *values: str) -> "Redactor":
        """Return a redactor that also knows `values`, and keeps what it learns to itself."""
        fork = copy(self)
        fork._learned = copy(self._learned)
        fork.learn(*values, source=object())
        return fork

    def update_settings(self, other: "Redactor") -> None:
        """Take another's settings, here and in every fork and view. What was learned stays."""
        self._configured[0] = other._configured[0]

    def learn(self, *values: str, source: object) -> None:
        """Also mask values that came up while running. Only its own source can push one out."""
        self._learned.add(values, source)

    def redact(self, text: str, tally: Counter[str] | None = None) -> str:
        """Return the text with its secrets masked, or the same object if it has none."""
        masked = self.redact_with_originals(text, tally)
        return text if masked is None else masked.text

    def redact_with_originals(
        self,
        text: str,
        tally: Counter[str] | None = None,
        name: str | Label = "",
        also: Sequence[Mask] = (),
    ) -> Masked | None:
        """Mask a text, as `find_masks` says, and record what each hides. Return None if none."""
        size = len(text)
        is_short = size < self._configured[0].min_length and size < self._learned.min_length
        if is_short and not (also or name):
            return None
        data = text.encode(errors="surrogatepass")
        if b"\0" in data:
            also = [*also, *self._in_wide_text(text, data)]
        found = self.find_masks(data, tally, name, also)
        return masks.apply_to_text(data, found) if found else None

    def find_masks(
        self,
        data: bytes,
        tally: Counter[str] | None = None,
        name: str | Label = "",
        also: Sequence[Mask] = (),
    ) -> list[Mask]:
        """List the masks that the data needs, in order.

        `tally` counts them by their rule. `name` is that of the data's field or column.
        `also` are masks that are needed because of what stands round it.
        """
        configured = self._configured[0]
        cued = (configured.cues_when_finding if self._finds else configured.cues).matching(data)
        label = name if isinstance(name, Label) else None
        name = name if isinstance(name, str) else name.name
        is_named = self._finds and _may_hold_credential(name)
        if not (label and label.form is Form.ROWS):  # Its name lists columns, in any order.
            label = (label or Label(name)) if is_named else self._label
        has_found = self._found is not None and self._found.count
        if not (cued or label or also or has_found or self._learned.by_source):
            return []
        effort.allow_for(data)
        found = [*also, *self._by_value(data, cued, configured.known)]
        if label or "found" in cued:
            found += self._by_place(data, label, name)
        if self._found is not None:
            found += (Mask(*span, "found") for span in self._found.find_spans(data, name))
        if encoded.RULE in cued:
            found += self._in_base64(data, name)
        found = masks.disjoint(found)
        if tally is not None and found:
            tally.update(mask.rule for mask in found)
        return self.add_tags(data, found)

    def add_tags(self, data: bytes, needed: list[Mask]) -> list[Mask]:
        """Give each of the data's disjoint masks the tag of what it hides."""
        if self._tags is None:
            return needed
        return [
            Mask(start, end, rule, self._tags.mask(data[start:end]), is_whole)
            for start, end, rule, _, is_whole in needed
        ]

    def mask_for(self, secret: str) -> str:
        """Return the mask for a text that is withheld as a whole."""
        if self._tags is None:
            return PLACEHOLDER
        return self._tags.mask(secret.encode(errors="surrogatepass"))

    def find_spans(self, data: bytes) -> list[Span]:
        """List the spans that need masks, in order."""
        return [(mask.start, mask.end) for mask in self.find_masks(data)]

    def holds_known_value(self, data: bytes) -> bool:
        """Tell whether the data holds the whole of a known value, in any spelling."""
        return any(each.found_in(data) for each in self._all_known())

    def holds_found_value(self, data: bytes) -> bool:
        """Tell whether the data holds a credential that was found earlier."""
        return self._found is not None and bool(self._found.find_spans(data))

    def beginning_at_end(self, text: str) -> int:
        """Count the characters at the end of a text that are the beginning of a known value."""
        return max(each.beginning_at_end(text) for each in self._all_known())

    def _all_known(self) -> tuple[KnownValues, KnownValues]:
        return self._configured[0].known, self._learned.values

    def _view(self, *, finds: bool, found: FoundValues | None, tags: Tags | None) -> "Redactor":
        """Return a copy that goes on sharing what is learned."""
        view = copy(self)
        view._finds, view._found, view._tags = finds, found, tags
        view._label = None
        return view

    def _in_wide_text(self, text: str, data: bytes) -> list[Mask]:
        """Find the masks for a text that is UTF-16, but that its server read as UTF-8."""
        if data.count(b"\0") * 3 < len(text) or b"\0\0\0" in data:
            return []
        needed = self.find_masks(data.replace(b"\0", b""))
        if not needed:
            return []
        narrow = Rewritten(data.decode("latin-1"), _NUL)
        return [Mask(*narrow.origin(each.start, each.end), each.rule) for each in needed]

    def _by_value(self, data: bytes, cued: Collection[str], known: KnownValues) -> Iterator[Mask]:
        """Find the secrets that are recognised by their own characters."""
        learned = self._learned.values
        if learned.may_be_in(data):
            yield from learned.find_masks(data)
        if "known" in cued:
            yield from known.find_masks(data)
        if "vendor" in cued:
            from mcp_gateway.engine.secrets import vendors

            yield from vendors.find_tokens(data)
        if "private-key" in cued:
            yield from (Mask(*span, "private-key") for span in private_keys.key_line_spans(data))

    def _in_base64(self, data: bytes, name: str) -> Iterator[Mask]:
        """Find the base64 that spells a text with a credential. Known values need no decoding."""
        for start, end, text in encoded.find_texts(data, name):
            if any(each.rule != "known" for each in self.find_masks(text)):
                yield Mask(start, end, encoded.RULE)

    def _by_place(self, data: bytes, label: Label | None, field: str) -> list[Mask]:
        """Find the credentials that are recognised by where they stand, and remember them."""
        from mcp_gateway.engine.secrets.found.search import find_credentials

        exempt = self._configured[0].not_secrets
        found = [each for each in find_credentials(data, label, field) if each.value not in exempt]
        if found and self._found is not None:
            self._found.learn([(each.value, each.name) for each in found])
        return [Mask(each.start, each.end, "found") for each in found]
