"""What becomes of each mask in a call's arguments. The first row that fits decides.

    it goes back to its file, its record or its issuer    restored
    that same text stands there already                   passed
    it is in use, and `may_receive` has its name          restored
    the tool is read-only                                 passed, with a note
    it is in use, its value is held, and the user agrees  restored
    none of these                                         refused

The last three rows need the server and the user, so here such a mask only becomes an `Obstacle`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from mcp_gateway.rules.files.spelling import decoded_whole
from mcp_gateway.rules.secrets import effort
from mcp_gateway.rules.secrets.masks import TAGGED, has_the_word
from mcp_gateway.rules.secrets.write_back import quoting, returns, screening, sites
from mcp_gateway.rules.secrets.write_back.arguments import Argument, Arguments, Passage
from mcp_gateway.rules.secrets.write_back.memory import Credential, MaskMemory
from mcp_gateway.rules.secrets.write_back.placeholders import FileChange
from mcp_gateway.rules.secrets.write_back.places import File
from mcp_gateway.rules.secrets.write_back.readings import MAX_SIGHTINGS, Sighting
from mcp_gateway.rules.secrets.write_back.sites import Site

# As long as a mask, and what any rule takes for a generated value.
_SAMPLE = "q7Zk2Xv9Lm4Rt8Wp3Hb"


class Reason(Enum):
    """Why a mask or a placeholder cannot go on."""

    ELSEWHERE = auto()  # The only one that the user's yes overcomes.
    NOT_IN_USE = auto()
    NOT_HELD = auto()
    RESERVED = auto()
    REPLACED = auto()
    INEXACT = auto()
    AMBIGUOUS = auto()
    REQUOTED = auto()
    ENCODED = auto()
    DAMAGED = auto()
    TOO_MANY = auto()
    OVERWRITES = auto()
    FOLLOWS_REFUSAL = auto()


class Obstacle(NamedTuple):
    """A mask or a placeholder that was left as it is, and would do harm so."""

    reason: Reason
    site: Site
    argument: Argument
    # The file that it would be written to.
    file: File | None = None
    # Where its value was shown, or the value that a placeholder would replace.
    shown: Sequence[Sighting] = ()

    @property
    def use(self) -> tuple[str, str]:
        return self.site.text, self.argument.label

    @property
    def is_prose(self) -> bool:
        """Whether it only speaks of a value, so that nothing is lost without the tag."""
        is_own_file = self.file is not None and any(
            each.file and each.file.is_same(self.file) for each in self.shown
        )
        is_sentence = self.file is not None and not (self.site.is_value or is_own_file)
        return self.argument.is_prose or is_sentence


@dataclass(frozen=True)
class Permissions:
    """What the settings and the user allow beyond a value's way back."""

    may_receive: Sequence[str] = ()
    # By their masks, the values that are held even if they were not shown here.
    configured: Mapping[str, Sequence[Sighting]] = field(default_factory=dict)
    # Whether a value is the operator's, and so not a caller's to give away.
    is_reserved: Callable[[bytes], bool] = lambda _: False
    # Each mask, with the argument in which the user has agreed to it.
    agreed: Collection[tuple[str, str]] = ()


class Decision:
    """A call's arguments with what can be restored in place, and the obstacles that are left."""

    def __init__(
        self,
        memory: MaskMemory,
        call: Arguments,
        permissions: Permissions,
        attached: Sequence[str] = (),
    ) -> None:
        """`attached` is base64 that the gateway put into the arguments itself."""
        self._memory = memory
        self._call = call
        self._permissions = permissions
        self._attached = attached
        self._room = MAX_SIGHTINGS
        self._changes: list[FileChange] = []
        self._arguments_of: dict[Site, Argument] = {}
        self.obstacles: list[Obstacle] = []
        self.restored: set[str] = set()
        # The masks among those that went somewhere new, each with its value.
        self.released: dict[str, str] = {}
        with memory.lock:
            self.arguments = call.map(self._in_string)
            for change in self._changes:
                self._check_placeholders(change)

    def _in_string(self, text: str, argument: Argument) -> str:
        own = text
        for encoded in self._attached:
            own = own.replace(encoded, " ")
        whole = decoded_whole(own)
        if whole and self._is_restorable_in_base64(whole.text, argument):
            restored = self._in_text(whole.text, argument)
            return text if restored == whole.text else whole.encode(restored)
        for mention in islice(screening.encoded_mentions(own), MAX_SIGHTINGS):
            for site in sites.sites_in(mention):
                self._in_base64(site, argument)
        return self._in_text(text, argument)

    @staticmethod
    def _is_restorable_in_base64(text: str, argument: Argument) -> bool:
        """A mask that is encoded on its own may stand for a value that was in base64 already."""
        is_file = argument.is_content and argument.file is not None and not argument.is_nested
        is_alone = TAGGED.fullmatch(text.strip()) is not None
        return has_the_word(text) and "\0" not in text and (is_file or not is_alone)

    def _in_base64(self, site: Site, argument: Argument) -> None:
        if site.kind != "placeholder":
            self.obstacles.append(Obstacle(Reason.ENCODED, site, argument, _target(argument)))
        elif file := _target(argument):
            self._arguments_of[site := replace(site, is_setting=True)] = argument
            self._change_of(file).new.append(site)

    def _in_text(self, text: str, argument: Argument) -> str:
        passages = self._call.passages(text, argument)
        for passage in passages:
            if passage.file and passage.is_old:
                self._change_of(passage.file).old_texts.append(text[passage.start : passage.end])
        if not has_the_word(text):
            return text
        found = list(islice(sites.sites_in(text, argument.name), max(self._room, 0) + 1))
        self._room -= len(found)
        if self._room < 0:
            self.obstacles += (Obstacle(Reason.TOO_MANY, each, argument) for each in found[-1:])
            return text
        placed = list(_with_passages(found, passages))
        old = [site for site, passage in placed if passage.is_old]
        old += sites.sites_in(argument.old_text or "") if not argument.is_old else ()
        credentials = cache(lambda: _where_credentials_stand(text))
        pieces, done = [], 0
        for site, passage in placed:
            file = passage.file
            if file is not None:
                self._note(site, argument, passage, self._change_of(file))
            if site.kind == "placeholder":
                self._check_field(site, argument, file)
                continue
            own = [each for each in old if each.text == site.text]
            shown = self._way_back(site, argument, file, own, credentials)
            is_in_use = self._is_in_use(text, site, argument, file)
            outcome = self._outcome(site, argument, file, shown, own, is_in_use=is_in_use)
            if isinstance(outcome, Obstacle):
                self.obstacles.append(outcome)
            else:
                pieces += [text[done : site.start], outcome]
                done = site.end
        return "".join([*pieces, text[done:]])

    def _way_back(
        self,
        site: Site,
        argument: Argument,
        file: File | None,
        old: list[Site],
        credentials: Callable[[], set[int]],
    ) -> list[Sighting]:
        """Find the sightings by which a mask is back where it came from."""
        if file is not None:
            state = self._memory.file(file)
            shown = state.current_by_mask.get(site.text, ()) if state else ()
            return returns.to_file(site, shown, old, lambda: site.start in credentials())
        in_field = self._in_field(argument)
        credential = self._memory.credential(site.text)
        if (same := returns.to_record(site, argument, in_field)) or credential is None:
            return same
        # What the same tool showed there is the next page's token, and no stored value.
        if any(each.tool != self._call.tool for each in in_field):
            return []
        return returns.to_issuer(site, argument, self._call, credential)

    def _outcome(
        self,
        site: Site,
        argument: Argument,
        file: File | None,
        way_back: list[Sighting],
        old: list[Site],
        *,
        is_in_use: bool,
    ) -> str | Obstacle:
        """Decide what takes a mask's place."""
        if way_back and all(each.is_literal for each in way_back):
            return site.text
        credential = self._credential(site.text)

        def obstacle(reason: Reason) -> Obstacle:
            return Obstacle(reason, site, argument, file, credential.sightings)

        shown = way_back or credential.sightings
        if site.kind == "damaged":
            return obstacle(Reason.DAMAGED)
        if not (way_back or is_in_use):
            is_old = site in old
            return obstacle(Reason.NOT_HELD if is_old else Reason.NOT_IN_USE)
        if not shown:
            return obstacle(Reason.NOT_HELD)
        if credential.is_shared_by_two_values:
            return obstacle(Reason.AMBIGUOUS)
        if not way_back and self._was_replaced(site.text, credential, argument, file):
            return obstacle(Reason.REPLACED)
        is_unchanged = bool(way_back) and any(each.quotes == site.quotes for each in old)
        value = _spelling(site, shown, is_bare=_is_bare(site, file), is_unchanged=is_unchanged)
        if isinstance(value, Reason):
            return obstacle(value)
        if not way_back:
            if reason := self._objection(site, argument, credential, value):
                return obstacle(reason)
            self.released[site.text] = value
        self.restored.add(value)
        return value

    def _objection(
        self, site: Site, argument: Argument, credential: Credential, value: str
    ) -> Reason | None:
        """Say what stands against a value's going somewhere new, if anything does."""
        permissions = self._permissions
        names = {each.site.name.casefold() for each in credential.sightings} - {""}
        for pattern in permissions.may_receive:
            if any(fnmatchcase(name, pattern.casefold()) for name in names):
                return None
        if permissions.is_reserved(value.encode(errors="surrogatepass")):
            return Reason.RESERVED
        return None if (site.text, argument.label) in permissions.agreed else Reason.ELSEWHERE

    def _credential(self, mask: str) -> Credential:
        held = self._memory.credential(mask) or Credential()
        configured = self._permissions.configured.get(mask, ())
        return Credential([*held.sightings, *configured], held.value, held.is_shared_by_two_values)

    def _was_replaced(
        self, mask: str, credential: Credential, argument: Argument, file: File | None
    ) -> bool:
        if mask in self._permissions.configured:
            return False
        # The field showed this value once, and has shown another since.
        had_it = file is None and any(
            sites.normal(each.field) == sites.normal(argument.name)
            and each.record.is_named_by(argument.scalars)
            for each in credential.sightings
        )
        now = {each.site.text for each in self._in_field(argument)} if had_it else {mask}
        return bool(now and mask not in now) or returns.was_replaced(
            self._memory, mask, credential, file
        )

    def _is_in_use(self, text: str, site: Site, argument: Argument, file: File | None) -> bool:
        if file is not None:
            return site.is_value and not argument.is_old
        if argument.is_key:
            return False
        if site.is_whole or (sites.follows_bearer(text, site) and not argument.is_prose):
            return True
        is_own_field = any(each.site.text == site.text for each in self._in_field(argument))
        return site.is_value and is_own_field and not argument.is_prose

    def _in_field(self, argument: Argument) -> list[Sighting]:
        return self._memory.in_record(self._call.server.name, argument.name, argument.scalars)

    def _check_field(self, placeholder: Site, argument: Argument, file: File | None) -> None:
        shown = self._in_field(argument) if file is None else []
        replaced = [
            each
            for each in shown
            if not each.is_literal and (placeholder.is_whole or placeholder.line == each.site.line)
        ]
        if replaced:
            self.obstacles.append(
                Obstacle(Reason.OVERWRITES, placeholder, argument, None, replaced)
            )

    def _note(self, site: Site, argument: Argument, passage: Passage, change: FileChange) -> None:
        self._arguments_of[site] = argument
        if passage.is_old:
            change.old.append(site)
        if passage.is_new:
            change.new.append(site)

    def _change_of(self, file: File) -> FileChange:
        change = next((each for each in self._changes if each.file.is_same(file)), None)
        if change is None:
            self._changes.append(change := FileChange(file))
        return change

    def _check_placeholders(self, change: FileChange) -> None:
        state = self._memory.file(change.file)
        if state is None or not (new := change.new_placeholders(state)):
            return
        dropped = [] if self._call.appends else change.dropped(state)
        for site in new:
            hit = [each for each in dropped if change.takes_place_of(site, each.site)]
            if hit or state.has_refused_mask:
                reason = Reason.OVERWRITES if hit else Reason.FOLLOWS_REFUSAL
                argument = self._arguments_of[site]
                self.obstacles.append(Obstacle(reason, site, argument, change.file, hit))
                return


def _target(argument: Argument) -> File | None:
    return argument.file if argument.is_content else None


def _is_bare(site: Site, file: File | None) -> bool:
    """Tell whether a value would reach the server as it is, with no syntax to read it."""
    return file is None and site.is_value and not site.quotes and not site.after


def _spelling(
    site: Site, shown: Sequence[Sighting], *, is_bare: bool, is_unchanged: bool
) -> str | Reason:
    """Pick the one spelling that is right at a site. `is_unchanged` if an edit keeps its quotes."""
    exact = [each for each in shown if each.spelling]
    fitting = [each for each in exact if quoting.fits(each, site, is_bare=is_bare)]
    spellings = {each.spelling for each in fitting or (exact if is_unchanged else ())}
    if len(spellings) == 1:
        return spellings.pop()
    return Reason.REQUOTED if exact and not spellings else Reason.INEXACT


def _with_passages(found: list[Site], passages: list[Passage]) -> list[tuple[Site, Passage]]:
    placed, remaining = [], iter(passages)
    passage = next(remaining)
    for site in found:
        while site.start >= passage.end:
            passage = next(remaining)
        placed.append((site, passage))
    return placed


def _where_credentials_stand(text: str) -> set[int]:
    """Find the masks that stand where a value would be taken for a credential, as in a column."""
    from mcp_gateway.rules.secrets.found.search import credentials

    data = TAGGED.sub(_SAMPLE, text).encode("ascii", errors="replace")
    effort.allow_for(data)
    return {each.start for each in credentials(data)}
