"""Reads the names in a query, and spells a column's name for one."""

import re
from collections.abc import Iterator

from mcp_gateway.engine.secrets.vocabulary import word_set

# A string, a comment, a name in one of three kinds of quotes, a word, or any other character.
_TOKEN = re.compile(
    r"""'(?:[^']|'')*+'|--[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"]|"")*+"|`(?:[^`]|``)*+`|\[[^\]]*\]|->>?|\w+|\S""",
    re.DOTALL,
)
_PLAIN_NAME = re.compile(r"[^\W\d]\w*")
# The keywords that SQLite does not also take as names.
_RESERVED = word_set(
    "add all alter and as autoincrement between case cast check collate commit constraint create "
    "cross current_date current_time current_timestamp default deferrable delete distinct drop "
    "else escape except exists false foreign from full group having if in index inner insert "
    "intersect into is isnull join left limit natural not nothing notnull null on or order outer "
    "primary raise references returning right select set table then to transaction true union "
    "unique update using values when where with"
)


def quoted(name: str) -> str:
    """Spell a name as a query must."""
    if _PLAIN_NAME.fullmatch(name) and name.lower() not in _RESERVED:
        return name
    return '"{}"'.format(name.replace('"', '""'))


def tokens(sql: str) -> Iterator[str]:
    """Yield a query's tokens in lower case, with no comments, and names as `quoted` has them."""
    for token in _TOKEN.findall(sql.lower()):
        if token[0] in '"`[' and len(token) > 1:
            yield quoted(token[1:-1].replace(2 * token[0], token[0]))
        elif not token.startswith(("--", "/*")):
            yield token


def with_strict_names(sql: str) -> str:
    """Put names in backticks. SQLite takes a misspelt "name" for a string, and sums that to 0."""

    def respell(found: re.Match[str]) -> str:
        token = found[0]
        if token[0] != '"' or len(token) == 1:
            return token
        return "`{}`".format(token[1:-1].replace('""', '"').replace("`", "``"))

    return _TOKEN.sub(respell, sql)
