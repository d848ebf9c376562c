"""Finds where a value ends, which depends on how it begins and on what precedes its name."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.found.fields import is_public_entry
from mcp_gateway.engine.secrets.found.headers import in_header
from mcp_gateway.engine.secrets.found.judgement import speaks_for_itself
from mcp_gateway.engine.secrets.found.names import names_a_thing
from mcp_gateway.engine.secrets.found.source import (
    MAX_CONTEXT,
    MAX_VALUE,
    Candidate,
    Form,
    Label,
    Source,
    Text,
)
from mcp_gateway.engine.secrets.randomness import looks_random

_QUOTED = re.compile(
    r'''(?:[bBrRuUL@N]|u8)?(?:"""([^\n]+?)"""|\'\'\'([^\n]+?)\'\'\'|"((?:[^"\\\n]|\\.)*+)"'''
    r"""|'((?:[^'\\\n]|\\.|'')*+)'|`([^`\n]*+)`|'([^'\n]*+)')"""
    # Looking ahead fails ten times as fast as the lazy group would.
    r"|<!\[CDATA\[(?=.*\]\]>)(.*?)\]\]>|&quot;([^\n]*?)&quot;|\{([^{}\n\"]++)\}(?=;)"
    r"|(?=<\w++ )(<[^<>=\n]*+>)"  # A placeholder with spaces.
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|bot|api-?key|key|ssws|splunk|oauth)(?: +|%20)(?=\S)")
# What precedes a name that opens its line.
_LINE_START = re.compile(
    r"(?:[\w./-]+:)?[\s#>+-]*+(?:(?i:export|set|env|arg|declare -x|readonly) +)?(?://\S+:)?"
)
# What ends a value that has no quotes: in a dotenv file, at the start of a line, and elsewhere.
_SPACE = r"[ \t\r\n]|\Z"
_END_OF_VARIABLE = re.compile(_SPACE)
_NEXT_FIELD = r"&[a-z_]{4,30}=|; ?[A-Za-z][A-Za-z ]{2,30}="
_END_OF_SETTING = re.compile(rf"{_NEXT_FIELD}|;?(?:{_SPACE})")
_END_INSIDE_A_LINE = re.compile(
    r"(?!\w)"  # There, `re` need not try each alternative.
    rf"(?:{_END_OF_SETTING.pattern}|[;,&](?:amp;)?[A-Za-z_][\w.-]{{0,40}}+[=:]|\\[nr]|&&|\|\||</"
    rf"""|;?["'`](?:[,;:)\]}}>/.]|{_SPACE})|,(?:["'{{]|{_SPACE}))"""
)
_PHRASE = re.compile(r"[A-Za-z][a-z]*+(?: [A-Za-z0-9][a-z0-9'!]*+){2,11}+(?= *(?:\r?\n|\Z|#))")
_FIELD = re.compile(r"[^;\r\n\"'=]++(?=;)")
_WORD = re.compile(r"[A-Za-z0-9_]++")
# A line, perhaps numbered or still escaped, and its only word if it has just one.
_LINE_OF_A_FILE = re.compile(
    r"(?:\xef\xbb\xbf)?(?: *\d++(?:\t|\xe2\x86\x92|[:|] ))?[ \t]*+"
    r"(?:((?:[^\s\\]|\\(?![rn](?:\\|\Z)))++)[ \t]*+(?:(?:\\[rn])++|\r?\n|\Z)|(.*+)\n?)"
)
# In a file of credentials: a code below some prose, or a password after its user.
_SECRET_OF_A_LINE = re.compile(
    r"""(?:[-*] |\d\d?[.)] )?((?=(?:\D*+\d){3})[\w-]{8,}+)|"[^"]++" "([^"]++)".*+"""
)
_NO_CONTENT = re.compile(r"\s*+\Z|# |</?[a-z]++>|```")
_OTHER_SYNTAX = re.compile(r"""[\[{<"]|[A-Za-z_][A-Za-z_.]*+[=:](?![=\d])""")
_NAMED_WORD = re.compile(r"""(?<![\w.-])([\w.-]++)["']?(?: ?= ?|: |:(?="))["']?([^"'\\\s]++)""")
_OWN_FIELD = re.compile(r"(?i)value|key|key_?string|content|plaintext")
_REMARK = re.compile(r" (?:\([\w ,:-]+\)|[A-Z][a-z]+(?: [A-Za-z]+){0,3})")
_EMPHASIS = re.compile(r"(?:</?(?:strong|b|em|code|span)(?: [^<>]*+)?> ?)++")
_USER_FIRST = re.compile(r"[\w.@-]++ / (?=\S)")
_MAX_LINES_ALONE = 20
_MAX_OWN_FIELDS = 128
_CLOSERS = {")": "(", "]": "[", "}": "{", ">": "<"}


def quoted_at(source: Source, position: int) -> re.Match[str] | None:
    """Match a string literal. The last group is what it holds."""
    return _QUOTED.match(source.text, position, position + MAX_VALUE)


def labelled_values(source: Source, labels: Iterable[tuple[str, Label]]) -> Iterator[Candidate]:
    """Yield the values that `records` has labelled in what a reader made of the source."""
    for text, (name, form) in labels:
        if name and text and isinstance(text, Text):
            yield from whole_value(source, text.start, text.start + len(text), name, form)


def whole_value(
    source: Source, start: int, end: int, name: str, form: Form = Form.LITERAL
) -> Iterator[Candidate]:
    """Yield a value whose ends are known, without a scheme such as `Bearer`."""
    text = source.text
    if end - start > MAX_VALUE:
        return
    if form is Form.ALONE:
        yield from _lone_lines(source, start, end, name)
        return
    start = end - len(text[start:end].lstrip(" \t\r\n"))
    end = start + len(text[start:end].rstrip(" \t\r\n"))
    if vocabulary.meaning(name).word in ("cookie", "authorization"):
        yield from in_header(source, start, end, name)
        return
    if scheme := _SCHEME.match(text, start, end):
        start = scheme.end()
    elif (user := _USER_FIRST.match(text, start, end)) and " " not in text[user.end() : end]:
        start, name, form = user.end(), "password" if "redential" in name else name, Form.BESIDE
    # As in a cell with a button or a remark after its key.
    word = text[start:end].partition(" ")[0]
    if (
        len(word) < end - start
        and looks_random(word)
        and _REMARK.fullmatch(text, start + len(word), end)
    ):
        end = start + len(word)
    yield Candidate(start, end, name, form)


def _lone_lines(source: Source, start: int, end: int, name: str) -> Iterator[Candidate]:
    """Yield the lines that open a text, as long as each is one word. Only a file's may be any."""
    if name == "secret":
        yield from _fields_of_a_secret(source, start, end)
    if name == "password" and (phrase := _PHRASE.match(source.text, start, end)):
        yield Candidate(*phrase.span(), name, Form.LITERAL)
    lines = _LINE_OF_A_FILE.finditer(source.text, start, end)
    content = [each for each in lines if not _NO_CONTENT.match(each[1] or each[2])]
    words = [*takewhile(lambda line: line[1] and not _OTHER_SYNTAX.match(line[1]), content)]
    for word in words if len(words) <= _MAX_LINES_ALONE else ():
        form = Form.LITERAL if word[1].isalpha() else Form.DECLARED
        is_sure = name == "password" and len(words) == 1
        yield Candidate(*word.span(1), name, form if is_sure else Form.BESIDE)
    for line in content[len(words) :] if name == "password" else ():
        if secret := _SECRET_OF_A_LINE.fullmatch(source.text, *line.span(line.lastindex or 0)):
            yield Candidate(*secret.span(secret.lastindex or 0), name, Form.BESIDE)


def _fields_of_a_secret(source: Source, start: int, end: int) -> Iterator[Candidate]:
    """Yield the value of the record that was asked for, and any other that can be nothing else."""
    is_record = source.text.startswith(("{", "[{"), start)
    for field in islice(_NAMED_WORD.finditer(source.text, start, end), _MAX_OWN_FIELDS):
        key, value = field.groups()
        is_open = not (names_a_thing(key) or vocabulary.may_name_credential(key))
        if (is_record and _OWN_FIELD.fullmatch(key)) or (
            is_open and not is_public_entry(key) and speaks_for_itself(value[:MAX_CONTEXT])
        ):
            yield Candidate(*field.span(2), "secret", Form.BESIDE)


def value_at(
    source: Source, position: int, name: str, before_name: str, form: Form
) -> Iterator[Candidate]:
    """Yield the value that begins at a position. `form` is what it has if it is not in quotes."""
    if emphasis := _EMPHASIS.match(source.text, position, position + MAX_CONTEXT):
        position, before_name, form = emphasis.end(), " . ", Form.BESIDE
    if quoted := quoted_at(source, position):
        literal = Form.LITERAL if form is Form.BARE else form
        yield from whole_value(source, *quoted.span(quoted.lastindex or 0), name, literal)
        return
    text, limit = source.text, position + MAX_VALUE
    if scheme := _SCHEME.match(text, position, limit):
        position = scheme.end()
    elif "cred" in name.lower() and (user := _USER_FIRST.match(text, position, limit)):
        position, name, before_name, form = user.end(), "password", " . ", Form.BESIDE
    opens_line = _LINE_START.fullmatch(before_name) is not None
    if form is not Form.BESIDE and vocabulary.meaning(name).is_password:
        spaced = _FIELD if before_name.endswith(";") else _PHRASE if opens_line else None
        if spaced and (phrase := spaced.match(text, position, limit)):
            yield Candidate(*phrase.span(), name, form)
            return
    if not opens_line:
        value = _inside_a_line(_until(_END_INSIDE_A_LINE, text, position), before_name)
    else:
        value = _until(_END_OF_VARIABLE if name.isupper() else _END_OF_SETTING, text, position)
    if form is Form.BESIDE or not opens_line:
        value = value.rstrip(".")
    # A quote that is never closed: the text was cut off inside the value.
    opening = value[:1] in ("'", '"')
    yield Candidate(position + opening, position + len(value), name, form)


def _inside_a_line(value: str, before_name: str) -> str:
    """Cut off what belongs to the quotes, query or brackets that the name stands in."""
    if value.isalnum():
        return value
    for quote in "\"'`":
        if before_name.count(quote) % 2:
            value = value.partition(quote)[0]
    if before_name.endswith(("?", "&", "&amp;")):
        value = re.split("[&#]", value)[0]
    for _ in range(4):
        if value[-1:] in _CLOSERS and _CLOSERS[value[-1]] not in value:
            value = value[:-1].rstrip(",;")
    return value


def _until(end: re.Pattern[str], text: str, position: int) -> str:
    limit = position + MAX_VALUE
    word = _WORD.match(text, position, limit)  # No end begins in one, and this is much faster.
    found = end.search(text, word.end() if word else position, limit)
    return text[position : found.start()] if found else ""
