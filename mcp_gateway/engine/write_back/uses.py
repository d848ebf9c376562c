"""Finds each mask and placeholder in a call's arguments, and puts other text in its place."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice

from msgspec.structs import replace

from mcp_gateway.core.messages import Json
from mcp_gateway.engine.files.spelling import decode_whole
from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.masks import TAGGED, may_hold_mask
from mcp_gateway.engine.write_back import screening, sites
from mcp_gateway.engine.write_back.arguments import Argument, Arguments
from mcp_gateway.engine.write_back.places import FilePlace
from mcp_gateway.engine.write_back.readings import MAX_SIGHTINGS
from mcp_gateway.engine.write_back.sites import Site, SiteIndex

# As long as a mask, and what any rule takes for a generated value.
_SAMPLE = "q7Zk2Xv9Lm4Rt8Wp3Hb"


@dataclass(frozen=True, slots=True)
class Use:
    """A mask or a placeholder in a call."""

    site: Site
    argument: Argument
    # The file in whose content it is.
    file: FilePlace | None
    # Its sites in the text that an edit replaces.
    old: Sequence[Site] = ()
    follows_bearer: bool = False
    # If so, nothing can be put in its place.
    is_encoded: bool = False
    is_one_too_many: bool = False
    # Where, in its text, a value would be found as a credential. It is slow to work out.
    credential_starts: Callable[[], set[int]] = set

    @property
    def key(self) -> tuple[str, str]:
        """What the user agrees to: this mask, in this argument."""
        return self.site.text, self.argument.label


@dataclass(slots=True)
class FileChange:
    """What one call takes out of a file, and what it puts in."""

    file: FilePlace
    old: list[Site] = field(default_factory=list)
    new: list[Use] = field(default_factory=list)
    # The texts that it replaces. With none, it replaces everything.
    old_texts: list[tuple[str, Argument]] = field(default_factory=list)


class Rewriter:
    """Walks one call. `judge` is shown each use, and returns what takes its place."""

    def __init__(self, call: Arguments, judge: Callable[[Use], str]) -> None:
        self._call = call
        self._judge = judge
        self._room = MAX_SIGHTINGS
        self.changes: list[FileChange] = []

    def rewrite(self) -> Json:
        return self._call.map(self._in_string)

    def _in_string(self, text: str, argument: Argument) -> str:
        own = text
        for encoded in self._call.attached:
            own = own.replace(encoded, " ")
        whole = decode_whole(own)
        if whole and _is_a_file_with_masks(whole.text, argument):
            restored = self._in_text(whole.text, argument)
            return text if restored == whole.text else whole.encode(restored)
        file = argument.file if argument.is_content else None
        for mention in islice(screening.encoded_mentions(own), 4 * MAX_SIGHTINGS):
            for site in sites.sites_in(mention):
                use = Use(replace(site, is_setting=True), argument, file, is_encoded=True)
                if file is not None:
                    self._change_of(file).new.append(use)
                self._judge(use)
        return self._in_text(text, argument)

    def _in_text(self, text: str, argument: Argument) -> str:
        passages = self._call.passages(text, argument)
        for passage in passages:
            if passage.file and passage.is_old:
                old_text = text[passage.start : passage.end]
                self._change_of(passage.file).old_texts.append((old_text, argument))
        found = self._sites_in(text, argument)
        if not found:
            return text
        starts = [each.start for each in passages]
        placed = [(site, passages[bisect_right(starts, site.start) - 1]) for site in found]
        replaced = [site for site, passage in placed if passage.is_old]
        replaced += islice(sites.sites_in(argument.old_text or ""), MAX_SIGHTINGS)
        old = SiteIndex((each, each) for each in replaced)
        credential_starts = cache(partial(_credential_starts, text))
        pieces, done = [], 0
        for site, passage in effort.checked(placed):
            use = Use(
                site,
                argument,
                passage.file,
                old.like(site),
                sites.follows_bearer(text, site),
                credential_starts=credential_starts,
            )
            if passage.file is not None:
                change = self._change_of(passage.file)
                change.old += [site] if passage.is_old else []
                change.new += [use] if passage.is_new else []
            pieces += [text[done : site.start], self._judge(use)]
            done = site.end
        return "".join([*pieces, text[done:]])

    def _sites_in(self, text: str, argument: Argument) -> list[Site]:
        if not may_hold_mask(text):
            return []
        found = list(islice(sites.sites_in(text, argument.name), self._room + 1))
        if len(found) > self._room:
            self._judge(Use(found.pop(), argument, None, is_one_too_many=True))
        self._room -= len(found)
        return found

    def _change_of(self, file: FilePlace) -> FileChange:
        change = next((each for each in self.changes if each.file.is_same(file)), None)
        if change is None:
            self.changes.append(change := FileChange(file))
        return change


def _is_a_file_with_masks(text: str, argument: Argument) -> bool:
    """Judge decoded base64. A mask encoded alone may stand for a value that was base64 already."""
    is_content = argument.is_content and argument.file is not None and not argument.is_nested
    is_alone = TAGGED.fullmatch(text.strip()) is not None
    return may_hold_mask(text) and "\0" not in text and (is_content or not is_alone)


def _credential_starts(text: str) -> set[int]:
    from mcp_gateway.engine.secrets.found.search import find_credentials

    data = TAGGED.sub(_SAMPLE, text).encode("ascii", errors="replace")
    effort.allow_for(data)
    return {each.start for each in find_credentials(data)}
