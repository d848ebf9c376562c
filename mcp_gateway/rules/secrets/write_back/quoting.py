"""Whether a value, spelt as it was, means the same in the quotes that its mask now has."""

import re

from mcp_gateway.rules.secrets.write_back.readings import Sighting
from mcp_gateway.rules.secrets.write_back.sites import Site

_NEEDS_NO_QUOTES = re.compile(r"[\w+/=.@:,~%-]+")
# Between quotes, one of these may have been part of an escape.
_ESCAPES = frozenset("\\\"'`")
# What some language reads specially between each kind of quotes.
_SPECIAL = {"'": frozenset("\\'"), '"': frozenset('\\"$`'), "`": frozenset("\\$`")}


def fits(sighting: Sighting, site: Site, *, is_bare: bool) -> bool:
    """Tell whether a spelling is right at a site. `is_bare` if no syntax stands round that."""
    spelling, shown = sighting.spelling, sighting.site
    if not spelling:
        return False
    if (shown.quotes, shown.is_whole) == (site.quotes, site.is_whole):
        return True
    if shown.quotes and not _ESCAPES.isdisjoint(spelling):
        return False
    if is_bare:
        return True
    if not site.quotes:
        return _NEEDS_NO_QUOTES.fullmatch(spelling) is not None
    return all(_SPECIAL[quote[-1]].isdisjoint(spelling) for quote in site.quotes)
