"""Whether a mask goes back to where it came from: its file, its record or its issuer.

Each function returns the sightings that say so. If there are none, the mask is somewhere new.
"""

from collections.abc import Callable, Iterable, Sequence

from mcp_gateway.rules.secrets import vocabulary
from mcp_gateway.rules.secrets.write_back.arguments import Argument, Arguments
from mcp_gateway.rules.secrets.write_back.memory import Credential, MaskMemory
from mcp_gateway.rules.secrets.write_back.places import File, words_of
from mcp_gateway.rules.secrets.write_back.readings import Sighting
from mcp_gateway.rules.secrets.write_back.sites import Site

_ISSUED = ("token", "key", "cursor")
_IDS = ("id", "uuid")


def to_file(
    site: Site, shown: Sequence[Sighting], old: Sequence[Site], is_credential: Callable[[], bool]
) -> list[Sighting]:
    """Judge a mask in a file's content.

    `shown` are its sightings in that file, and `old` its sites in the text that an edit replaces.
    `is_credential` tells whether a value at this site would be found as one.
    """
    if same_line := [each for each in shown if _has_line_of(site, each.site)]:
        return same_line
    if literal := [each for each in shown if each.is_literal]:
        return literal
    # An edit may quote only a part of a line, without the name.
    is_setting = any(each.site.is_setting for each in shown)
    for each in old:
        is_kept = (is_setting and site.before == each.before) or _keeps_its_place(site, each)
        if is_kept or _has_line_of(site, each):
            return list(shown)
    if kept := [each for each in shown if _keeps_its_place(site, each.site)]:
        return kept
    renamed = [each for each in shown if not _is_made_public(site, each.site)]
    if site.host is not None:
        return [each for each in renamed if each.site.host == site.host]
    if site.name and not site.is_setting:
        return []
    is_named = site.is_setting and vocabulary.may_name_credential(site.name)
    return renamed if renamed and (is_named or is_credential()) else []


def to_record(site: Site, argument: Argument, shown: Iterable[Sighting]) -> list[Sighting]:
    """Judge a mask in a field of a record. `shown` is what that field showed."""
    own = [each for each in shown if each.site.text == site.text]
    if site.is_whole:
        return [each for each in own if each.site.is_whole or _is_a_line_of_text(each)]
    is_url = site.host is not None and site.is_setting and not argument.is_prose
    return [each for each in own if each.is_literal or (is_url and each.site.line == site.line)]


def to_issuer(
    site: Site, argument: Argument, call: Arguments, credential: Credential
) -> list[Sighting]:
    """Judge a mask that may be a token, key or id which this server gave out for later calls."""
    is_stored = argument.file is not None and (argument.is_content or argument.is_nested)
    if not (site.is_whole and _is_issued(argument.key)) or is_stored or call.names_a_url:
        return []
    if any(vocabulary.meaning(each.site.name).is_password for each in credential.sightings):
        return []
    return [
        each
        for each in credential.sightings
        if each.server == call.server.name and each.site.is_whole
        if _is_issued(each.key) and not each.names_a_path
    ]


def was_replaced(memory: MaskMemory, mask: str, credential: Credential, file: File | None) -> bool:
    """Tell whether a later read of `file`, or else of each file that had it, showed another."""

    def verdicts(file: File | None) -> list[bool]:
        state = memory.file(file) if file else None
        seen = state.seen if state else ()
        return [each.is_replaced for each in seen if each.sighting.site.text == mask]

    found = verdicts(file) or [v for each in credential.sightings for v in verdicts(each.file)]
    return bool(found) and all(found)


def _has_line_of(site: Site, other: Site) -> bool:
    is_renamed = site.name and other.name and not site.has_name_of(other)
    return site.line == other.line and not is_renamed


def _keeps_its_place(site: Site, other: Site) -> bool:
    """Tell whether it has the same name or, as a cell of a row, the same cells before it."""
    is_same_start = site.before == other.before
    if site.name or other.name:
        return site.has_name_of(other) and (site.is_setting or is_same_start)
    return is_same_start and site.before.endswith((",", ";", "|", ":"))


def _is_made_public(site: Site, other: Site) -> bool:
    """Bundlers put a variable such as NEXT_PUBLIC_API_KEY into the page."""
    return "public" in words_of(site.name) and "public" not in words_of(other.name)


def _is_a_line_of_text(sighting: Sighting) -> bool:
    """Tell whether a record was shown as text, with this as one field's whole value."""
    site = sighting.site
    return not sighting.field and site.is_setting and site.host is None and not site.after


def _is_issued(key: str) -> bool:
    last = "".join(words_of(key)[-1:])
    return last in _IDS or last.endswith(_ISSUED)
