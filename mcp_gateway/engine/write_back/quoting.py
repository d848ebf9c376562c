"""Chooses which spelling of a value means the same where its mask now stands, if any does."""

import re
from collections.abc import Sequence

from mcp_gateway.engine.write_back.obstacles import Reason
from mcp_gateway.engine.write_back.places import FilePlace
from mcp_gateway.engine.write_back.readings import Sighting
from mcp_gateway.engine.write_back.uses import Use

# Neither a number, nor anything that YAML or a shell reads specially.
_NEEDS_NO_QUOTES = re.compile(r"(?![\d.]+\Z)[\w+/][\w+/=.@:,~%!*^?-]*(?<!:)")
_SAFE_IN_A_URL = re.compile(r"[\w.~!$*()-]+")
_PERCENT_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_ENTITY = re.compile(r"&(?:[a-z]{2,4}|#\w{1,6});")
# Between quotes, one of these may have been part of an escape.
_ESCAPES = frozenset("\\\"'`")
# What some language reads specially between each kind of quotes.
_SPECIAL = {"'": frozenset("\\'"), '"': frozenset('\\"$`'), "`": frozenset("\\$`")}
# In these languages, `$` means the same between either kind of quotes.
_NO_EXPANSION = ("py", "js", "jsx", "ts", "tsx", "json", "toml", "yml", "yaml")
_XML = ("xml", "config", "html", "plist")


def spelling_for(use: Use, shown: Sequence[Sighting]) -> str | Reason:
    """Pick the one spelling that is right for a use, among those in which its value was shown."""
    site = use.site
    exact = [each for each in shown if each.spelling]
    # No syntax stands round it, so the value reaches the server as it is.
    is_bare = use.file is None and site.is_value and not (site.quotes or site.after)
    alike = [each for each in exact if _has_same_escapes(each, use, is_bare=is_bare)]
    is_kept_by_an_edit = any((x.quotes, x.host) == (site.quotes, site.host) for x in use.old)
    candidates = (
        [each for each in alike if _has_same_syntax(each, use)]
        or [each for each in alike if _survives_requoting(each, use, is_bare=is_bare)]
        or (exact if is_kept_by_an_edit else [])
    )
    spellings = {each.spelling for each in candidates}
    if len(spellings) == 1:
        return spellings.pop()
    return Reason.REQUOTED if exact and not spellings else Reason.INEXACT


def _has_same_syntax(sighting: Sighting, use: Use) -> bool:
    """Compare quotes and kinds of file. Without quotes, the sign before the value counts too."""
    shown, site = sighting.site, use.site
    if (shown.quotes, shown.is_whole) != (site.quotes, site.is_whole):
        return False
    is_same_kind = _extension(sighting.file) == _extension(use.file)
    is_same_sign = shown.before[-1:] == site.before[-1:]
    return site.is_whole or (is_same_kind and (bool(site.quotes) or is_same_sign))


def _extension(file: FilePlace | None) -> str:
    """Return the kind of a file. `.env.test` is of the same kind as `.env`."""
    name = file.name if file else ""
    return "env" if name.startswith(".env") else name.rpartition(".")[2]


def _has_same_escapes(sighting: Sighting, use: Use, *, is_bare: bool) -> bool:
    """Tell whether a URL's or XML's escapes, which the agent cannot see, still apply."""
    spelling, shown, site = sighting.spelling, sighting.site, use.site
    if _extension(use.file) in _XML and _extension(sighting.file) not in _XML:
        return {"&", "<"}.isdisjoint(spelling)
    if shown.host is None and site.host is not None:
        return _SAFE_IN_A_URL.fullmatch(spelling) is not None
    if shown.host is not None and site.host is None:
        return not _PERCENT_ESCAPE.search(spelling)
    is_same_syntax = site.before[-1:] == shown.before[-1:] and is_bare == shown.is_whole
    return is_same_syntax or not _ENTITY.search(spelling)


def _survives_requoting(sighting: Sighting, use: Use, *, is_bare: bool) -> bool:
    spelling, site = sighting.spelling, use.site
    if sighting.site.quotes and not _ESCAPES.isdisjoint(spelling):
        return False
    if not site.quotes:
        return is_bare or _NEEDS_NO_QUOTES.fullmatch(spelling) is not None
    if _extension(use.file) in _NO_EXPANSION and "`" not in site.quotes:
        spelling = spelling.replace("$", "")
    return all(_SPECIAL[quote[-1]].isdisjoint(spelling) for quote in site.quotes)
