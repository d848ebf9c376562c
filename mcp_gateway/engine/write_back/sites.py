"""Describes how masks stand in a text, whether it was shown or is being written."""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.masks import TAGGED
from mcp_gateway.engine.secrets.spellings import COLOUR

Kind = Literal["tagged", "damaged", "placeholder"]
T = TypeVar("T")

# How far a line is read on each side of a mask, and how much of that is compared.
_WINDOW = 320
_COMPARED = 64
_MAX_ALIKE = 32

_WORD = lazy.regex("EDACTED|edacted")
# Also as a URL, Markdown or HTML leaves them.
_OPEN = r"(?:\\?[\[<({]|%5B|&lt;) ?"
_CLOSE = r" ?(?:\\?[\]>)}]|%5D|&gt;)"
_COLON = r" ?(?::|%3A) ?"
_MENTION = lazy.regex(
    rf"(?P<tagged>{TAGGED.pattern})|(?i:(?P<damaged>"
    rf"{_OPEN}redacted{_COLON}[0-9a-f][0-9a-f ]{{0,15}}(?:{_CLOSE}|\.\.\.|…|(?=[\"'\r\n\\]|\Z))"
    rf"|(?:{_OPEN}redacted(?:{_COLON}|[ _-])?|redacted{_COLON})[0-9a-f]{{6,16}}\b(?:{_CLOSE})?)"
    rf"|(?P<placeholder>{_OPEN}redacted(?:[^\[\]<>\n]{{0,24}}?{_CLOSE})?|(?<![a-z])redacted|(?-i:REDACTED)))"
)
_LONGEST_OPENING = len("&lt; R")
_LONGEST_MENTION = 64

# Where each alternative begins with a fixed character, `re` skips to the next such one.
_LINE_BREAK = lazy.regex(r"\n|\r\n?|\\\\*+(?:r\\++)?n")
# Servers add line numbers and diff signs on reading; agents re-indent and re-quote on writing.
_LINE_PREFIX = lazy.regex(r"(?:\s*+(?:(?:[^\s:]++:)?\d++[:\t→|]|[+-](?![\w-]*+ *\Z|-)))*+")
_LAYOUT = lazy.regex(rf"{COLOUR}|\\+[rt]|[\s\"'\\\ufeff]")
_COLOUR = lazy.regex(COLOUR)
_QUOTE = lazy.regex(r"""[\\"'`](?:(?<=\\)\\*+["'`]|(?<!\\))""")

# What stands between a name and a mask that is only a part of its value.
_START_OF_URL = lazy.regex(r"(?<![\w+:])[\w+:]++//[^\s\"']*+\Z")
_BEARER = lazy.regex(r"(?i:\b(?:bearer|basic) +)\Z")
_HOST = lazy.regex(r"//(?:[^/\s]*@)?([^/:\s\"'?#]*)")
_JOINT_AND_WORD = lazy.regex(r"([^\w.-]*+)([\w.-]++)")
_JOINT = lazy.regex(r"[=:>(|]|[\"'],|\A *[\"']")
_OPEN_JOINT = lazy.regex(r"(?<!-)[:=|>(\\-] *\Z")
_NOT_OF_A_NAME = lazy.regex(r"[\W_]")
# Words that a syntax puts between a name and its value, and fields that hold any kind of text.
_NO_NAMES = vocabulary.word_set(
    "value default string str cdata text content contents result data body output newtext oldtext "
    "newstring oldstring"
)
_WORDS_BEFORE = lazy.regex(r"(?<![^\s(])(?:[A-Za-z'’]++[,:]? ){1,4}[`*\"']*+\Z")  # noqa: RUF001
_IN_WORDS_BEFORE = string.ascii_letters + "'’,: `*\""  # noqa: RUF001
_SENTENCE = lazy.regex(r"\W*+[A-Z][a-z]++[,:]? [a-z][a-z-]*+ ")
_REMARK_SIGN = lazy.regex(r"#|\*|;|//|--")
_REMARK = lazy.regex(
    r"(?:(?<!\S)(?:#|//|/\*|<!--)|\A\s*+(?:;|-- |\* ))[\s#/*]*+"
    r"(?!(?:export|const|let|var|set|ENV|ARG) \Z)[A-Za-z][^=\"']*\s[`\"']?\Z"
)
_WORDS_AFTER = lazy.regex(r"[`*\"']*+[,.]?((?: [A-Za-z']++){1,3})(?![^\s.,])")
_SMALL_WORDS = vocabulary.word_set(
    "the an is are was were be has have had it its we our my your this that these to of into but "
    "use uses used see shows holds contains leaked removed because should must which here"
)


class Site(Struct, frozen=True):
    """A mask or a placeholder, and what stands round it."""

    text: str
    kind: Kind
    start: int = 0
    end: int = 0
    # As it is spelt there. Empty if it has none.
    name: str = ""
    # Whether it is a setting's value, or a part of one. In a sentence it is not.
    is_setting: bool = False
    # Whether it is all of its string.
    is_whole: bool = False
    # Its line on each side, without layout.
    before: str = ""
    after: str = ""
    # The quotes that are open there, the outermost first.
    quotes: tuple[str, ...] = ()
    # If it is in a URL, that URL's host.
    host: str | None = None

    @property
    def line(self) -> tuple[str, str]:
        return self.before, self.after

    @property
    def is_value(self) -> bool:
        """Whether it is a setting's value, or has a line to itself as a key's lines do."""
        return self.is_setting or not (self.before or self.after)

    def has_name_of(self, other: "Site") -> bool:
        return bool(self.name) and normal(self.name) == normal(other.name)


class SiteIndex(Generic[T]):
    """Finds what is known of a mask, in bounded time however often a text repeats it."""

    def __init__(self, entries: Iterable[tuple[Site, T]] = ()) -> None:
        self._by_mask: defaultdict[str, list[T]] = defaultdict(list)
        self._by_line: defaultdict[tuple[str, str, str], list[T]] = defaultdict(list)
        for site, item in entries:
            self._by_mask[site.text].append(item)
            self._by_line[site.text, *site.line].append(item)

    def like(self, site: Site) -> list[T]:
        """List some entries for a site's mask, among them those with the same line."""
        same_mask = self._by_mask.get(site.text, [])
        if len(same_mask) <= _MAX_ALIKE:
            return same_mask
        return self._by_line.get((site.text, *site.line), [])[:_MAX_ALIKE] + same_mask[:_MAX_ALIKE]


def sites_in(text: str, field: str = "") -> Iterator[Site]:
    """Find the masks and placeholders in a text. `field` names the JSON field that holds it."""
    quotes: list[str] = []
    done, whole = 0, text.strip()
    for mention in _mentions(text):
        start, end = mention.span()
        _follow_quotes(quotes, text[done:start])
        done = end
        lines = _LINE_BREAK.split(text[max(start - _WINDOW, 0) : start])
        lead = _without_prefix(lines[-1])
        rest = _LINE_BREAK.split(text[end : end + _WINDOW], maxsplit=1)[0]
        above = (each for each in reversed(lines[:-1]) if not each.lstrip().startswith("# "))
        name, is_setting = _name_after(lead, next(above, ""))
        if not name and len(lines) == 1 and not _without_start_of_value(lead).strip():
            name = "" if normal(field) in _NO_NAMES else field[-_COMPARED:]
            is_setting = bool(name)
        is_setting = is_setting and not _goes_on_as_a_sentence(rest)
        if not is_setting and _is_an_ordinary_word(mention[0], lead, rest):
            continue
        yield Site(
            mention[0],
            "tagged" if mention["tagged"] else "damaged" if mention["damaged"] else "placeholder",
            start,
            end,
            name,
            is_setting,
            is_whole=mention[0] == whole,
            before=without_layout(lead).lstrip("+-#/;")[-_COMPARED:],
            after=without_layout(rest).rstrip(",")[:_COMPARED],
            quotes=tuple(quotes),
            host=_host(lead, rest),
        )


def follows_bearer(text: str, site: Site) -> bool:
    return site.end == len(text) and _BEARER.search(text[: site.start][-16:]) is not None


def normal(name: str) -> str:
    """Spell a name in a way that reformatting does not change."""
    name = name[-_WINDOW:].lower().replace("_", "")
    return name if name.isalnum() or not name else _NOT_OF_A_NAME.sub("", name)


def _mentions(text: str) -> Iterator[re.Match[str]]:
    done = 0
    for word in _WORD.finditer(text):
        start = max(word.start() - _LONGEST_OPENING, done)
        if TAGGED.match(text, max(word.start() - len("[R"), 0)):  # Whatever stands before it.
            start = max(word.start() - len("[R"), 0)
        mention = _MENTION.search(text, start, word.end() + _LONGEST_MENTION)
        if mention and mention.start() < word.start():
            done = mention.end()
            yield mention


def _follow_quotes(quotes: list[str], stretch: str) -> None:
    """Bring the list of open quotes to the end of a stretch of text."""
    _, line_break, line = stretch.rpartition("\n")
    if line_break:
        quotes.clear()
    for found in _QUOTE.finditer(line):
        quote = found[0][-1] if len(found[0]) % 2 else found[0]  # With its escapes, if any.
        is_apostrophe = quote == "'" and line[found.start() - 1 : found.start()].isalnum()
        if quote in quotes:
            del quotes[quotes.index(quote) :]
        elif not is_apostrophe or found.end() == len(line):
            quotes.append(quote)


@lru_cache(maxsize=1024)
def _name_after(lead: str, previous_line: str) -> tuple[str, bool]:
    """Find the name that a line ends in, and tell whether that is a setting's."""
    lead = _without_start_of_value(TAGGED.sub("_ ", _COLOUR.sub("", lead)))
    backwards, position, is_joined = lead[::-1], 0, False
    while match := _JOINT_AND_WORD.match(backwards, position):
        joint, word, position = match[1][::-1], match[2][::-1], match.end()
        if normal(word) in _NO_NAMES or word in ("-", "b", "r"):
            is_joined |= word != "-"
            continue
        is_name = is_joined or _JOINT.search(joint) or word.isupper()
        if not (normal(word) and (is_name or vocabulary.may_name_credential(word))):
            return "", False
        return word.lstrip("+-.")[-_COMPARED:], not _is_a_sentence(lead[: len(lead) - position])
    # A field of an object that opens on this line has no name further up.
    is_deferred = (is_joined and "{" not in lead) or _OPEN_JOINT.search(previous_line) is not None
    if previous_line and is_deferred:
        return _name_after(f"{_without_prefix(previous_line)}:", "")
    return "", False


def _without_start_of_value(lead: str) -> str:
    lead = _START_OF_URL.sub("", lead) if "//" in lead else lead
    scheme = lead.endswith(" ") and _BEARER.search(lead, max(len(lead.rstrip()) - len("bearer"), 0))
    return lead[: scheme.start()] if scheme else lead


def _is_an_ordinary_word(mention: str, lead: str, rest: str) -> bool:
    """Tell prose and code, such as `print(redacted)`, from the end of a value: `ghp_redacted`."""
    ends_a_value = lead.endswith(("_", "-")) and rest[:1] in ("", "-", '"', "'")
    return mention.strip("(){} ") in ("redacted", "Redacted") and not ends_a_value


def _is_a_sentence(opening: str) -> bool:
    """Judge what stands before a name. A comment holds a setting only if it opens with one."""
    if _SENTENCE.match(opening) or (_REMARK_SIGN.search(opening) and _REMARK.search(opening)):
        return True
    words = _WORDS_BEFORE.search(opening, len(opening.rstrip(_IN_WORDS_BEFORE)))
    return words is not None and _has_small_word(words[0])


def _goes_on_as_a_sentence(rest: str) -> bool:
    words = _WORDS_AFTER.match(rest)
    return words is not None and _has_small_word(words[1])


def _has_small_word(words: str) -> bool:
    """SQL spells some of them in capitals."""
    spoken = (word.strip(",:").lower() for word in words.split() if not word.isupper())
    return not _SMALL_WORDS.isdisjoint(spoken)


def _host(lead: str, rest: str) -> str | None:
    start = _START_OF_URL.search(lead) if "//" in lead else None
    host = _HOST.search(f"{start[0]}_{rest}") if start else None
    return host[1] if host else None


def _without_prefix(line: str) -> str:
    return _LINE_PREFIX.sub("", line, count=1)


def without_layout(text: str) -> str:
    """Drop spacing and quotes, and blank masks, so that a rewritten line equals its original."""
    text = _MENTION.sub("_", text) if "EDACTED" in text else text
    if "\\" in text or not text.isprintable():
        return _LAYOUT.sub("", text)
    return text.replace(" ", "").replace('"', "").replace("'", "")  # The same, but faster.
