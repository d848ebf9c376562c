"""Reads a credential's name, the operator that follows it, and the value."""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.automata import StringSet
from mcp_gateway.engine.secrets.found.cues import NAME, NAME_BEGINNINGS
from mcp_gateway.engine.secrets.found.judgement import speaks_for_itself
from mcp_gateway.engine.secrets.found.names import names_a_thing
from mcp_gateway.engine.secrets.found.source import MAX_CONTEXT, MAX_VALUE, Candidate, Form, Source
from mcp_gateway.engine.secrets.found.values import quoted_at, value_at, whole_value

# The commonest words that only begin like a name, and what follows a name that a program only uses.
_OTHER_WORD = r"(?i:pat[chit]|author(?!i[sz]at)|key(?:wo|er|bo)|pass(?:e[ds]|ing|\r?\n\s*\n))"
_ONLY_USED = r"""[;}]|\)(?! *[|?o])|\((?!\w{0,2}["'`@])|\[[^\d\]]|, [A-Za-z_.]++[,) ]| in """
_NAME = re.compile(rf"(?!{_OTHER_WORD})(?>{NAME})(?!{_ONLY_USED})", re.ASCII)
_NAME_BEGINNINGS = StringSet(NAME_BEGINNINGS)

_CLOSE = r"""["'`]?(?:\]|%5D)?"""
_QUOTE = r"""(?=(?:[bBrRuUL@N]|u8)?["'`])"""
_NEXT_LINE = r"[ \t]*\r?\n[ \t+-]*"


class Operator(NamedTuple):
    """What stands between a name and its value in one syntax."""

    syntax: str
    pattern: str
    form: Form
    # What the line must end in before the name.
    before: str = ""
    # What the name must hold.
    name: str = ""


_ATTRIBUTES = r'(?: [\w:]+="[^"<>]*")*'
_TYPE = r"(?:\??: *[\w\[\]&|.<>' ]{1,40}?| +(?:string|As String)|\[\d*\])"
_WRAPPER = r"(?:\[\]byte|Secret\w*|String::from|Some|Buffer\.from)"
_OTHER_FIELDS = r"""(?:"?(?:[Tt]ype|description|sensitive)"? *[:=][^\n,]*[,\s+-]+){0,3}"""

_REMARK = r"(?: \([\w ,']+\)| (?:is|for(?: [\w.-]+){1,3}))?"
_ALONE_BELOW = (
    r"(?:[ \t]*\r?\n(?:```\w*)?){1,4}[ \t]*"
    r"(?=[^\s:=(<#/-][^\s:=(]*+=*+[ \t]*(?:\r?\n|\Z))"
)
_OPENS_A_LABEL = r'\A[\s#*"]*(?:[A-Z]\w* (?:\w+ )?|/[\w/-]*/)?'
_HANDS_OVER = r"\b(?i:your|this|new|following) (?:\w+ ){0,3}"
_WORDS = r"\A(?:[A-Za-z][a-z]*|[A-Z]+)(?:[ _](?:[A-Za-z][a-z]*|[A-Z]+))*\Z"
_IN_CELL = r"(?:\A|[|\t\x82\x91])[\w `*/]*"

_IN_XML = [
    Operator("an XML element", rf"{_ATTRIBUTES}>\s*(?:<Value>)?", Form.LITERAL, r"<(?:\w+:)?"),
    Operator("an XML entry", rf"[\"']{_ATTRIBUTES}>(?:[\s+-]*<value>)?", Form.LITERAL, "=[\"']"),
    Operator("a property list, Hadoop", r"</\w+>[\s+-]*<(?:string|[Vv]alue)>", Form.LITERAL),
]
# The first that fits is taken. The last has no conditions, and no pattern has a group.
_OPERATORS = [
    Operator(
        "a form's part",
        r'\]?"(?:\r?\n[\w-]+:.*)*\r?\n\r?\n',
        Form.LITERAL,
        r'form-data; *name="[\w\[\]]*',
    ),
    Operator("a shell's or Spring's default", r":[-=]?(?=[^\s}?+$]+\})", Form.BARE, r"\$\{"),
    Operator("YAML, with the value below", rf"{_CLOSE}: *[|>][+-]?{_NEXT_LINE}", Form.LITERAL),
    Operator("a literal below", rf"{_CLOSE} *[=:] *[(\\]?{_NEXT_LINE}{_QUOTE}(?!.*:)", Form.BARE),
    Operator("a label above", rf"{_REMARK}[*`]*:[*]*{_ALONE_BELOW}", Form.BESIDE),
    Operator(
        "a heading above", rf'{_REMARK}[*`"]*{_ALONE_BELOW}', Form.BESIDE, _OPENS_A_LABEL, _WORDS
    ),
    Operator(
        "a sentence above",
        rf"[ ,.][A-Za-z ,.'()-]{{0,80}}[:.!]{_ALONE_BELOW}(?=\S{{16}})",
        Form.BESIDE,
        _HANDS_OVER,
    ),
    Operator("a typed declaration", rf"(?=[^=\"\n]*+=){_TYPE} *= *{_QUOTE}", Form.BARE),
    Operator("a literal in a wrapper", rf"{_CLOSE} *:?[=:] *{_WRAPPER}\({_QUOTE}", Form.BARE),
    Operator("PHP's print_r", r"\] => ", Form.LITERAL, r"\A *\["),
    Operator("LDIF, in base64", ":: ", Form.BESIDE, r"\A"),
    Operator("a comparison", rf"{_CLOSE} *[=!]==? *{_QUOTE}", Form.BESIDE),
    Operator("dotenv, shell, a query, a connection string", r"=(?![=>\s])", Form.VARIABLE),
    Operator("dotenv, with a value that begins oddly", r"=(?=[=>]\S{8})", Form.VARIABLE, r"\A"),
    Operator(
        "YAML, JSON, TOML, INI, HCL, properties, headers, code",
        rf"{_CLOSE}(?: \d\d?(?=:))?\**[ \t]*(?:=>|[:?]=|=(?!=)|:(?!:|//)|<-)"
        r"(?:\*\*? )?[ \t]*(?:!!str |&\w+ )?",
        Form.BARE,
    ),
    Operator(
        "a name and a value as fields: Kubernetes, ECS, .NET, Terraform",
        rf"""["']?[,\s{{+-]*{_OTHER_FIELDS}["']?(?:\w*[Vv]alue|default)["']? *[:=] *""",
        Form.BARE,
    ),
    *_IN_XML,
    Operator("a default in code", rf"{_CLOSE}\)? *(?:\|\||\?\?|\?:|or) *{_QUOTE}", Form.BESIDE),
    Operator("an argument after the name", rf"[\"'], *(?:default *[=:] *)?{_QUOTE}", Form.BESIDE),
    Operator(
        "a setter", rf"\({_QUOTE}", Form.BESIDE, name=r"(?i)(?:\A|\.)(?!get|has|is|read)\w+\Z"
    ),
    Operator("a Dockerfile", r" +", Form.VARIABLE, r"\b(?:ENV|setenv|setx|set -g?x) +"),
    Operator(
        "a command that sets it", r"[\"']? +-(?:b|-body|-value|-secret-string)[ =]", Form.BARE
    ),
    Operator("a flag", r" +(?!-)", Form.BARE, r"(?<![^\s\"'])--?"),
    Operator(".netrc", r"[ \t]+", Form.LITERAL, r"\b(?:login|machine) +\S+[ \t]+", r"\Apassword\Z"),
    Operator("an option in SQL", r" +(?=')", Form.BARE, name=r"(?i)\Apassword\Z"),
    Operator("a row of a table", r"[`*]* *(?:\||\xe2\x94\x82) *|\t", Form.BESIDE, _IN_CELL),
    Operator("a row of CSV", ",", Form.BESIDE, r"\A"),
    Operator("prose", r"(?: \([\w ]+\)| (?:for|of)(?: [\w.-]+){1,3}):? *(?:is:? |: )", Form.BESIDE),
    Operator("a directive, SQL, prose", r"[ \t]+(?:(?:is|to|[07]):? +)?", Form.BESIDE),
]
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_SPACED_NAME = re.compile(
    r"(?i:api|secret|access|license|private|recovery|unseal|master|encryption|page|next|sync"
    r"|public|gpg|pgp|cache) \Z"
)
_URN = re.compile(r"\b[au]rn:[\w:/-]*\Z")
_LIST = re.compile(rf"{_CLOSE} *[:=] *\[\s*|:{_NEXT_LINE}(?<=- )")
_NEXT_ITEM = re.compile(rf""",\s*{_QUOTE}|{_NEXT_LINE}(?<=- )""")
_ELEMENT = re.compile(r"[^<\n]*+(?=\s*+</)")
# What makes a name that of a branch, a module or an image, if a space or a tag follows it.
_BEFORE_A_THING = re.compile(
    r"(?:\w/|DEBUG=|class(?:Name)?=\"|(?:\bimage[\"']?:|\AFROM|docker \w+|\A\*) +[\"']?)\Z"
)
_AFTER_A_THING = re.compile(r"[ \t]|:\w")
# Where a sentence hands a value over: after a colon, a small word or a leader, or on a line below.
_HANDED_OVER = re.compile(
    rf"(?:[*`]*:[*]*(?:{_ALONE_BELOW}| +)| (?:is|to|as|-|/|\.{{3,}}+) +)(?=[^\s\d]*+\d)"
)
_REST_OF_SENTENCE = re.compile(r"(?: [^\s=|]*+(?<![.;?])){1,14}+")
_LAST_NOUN = re.compile(r" (?!reset)([A-Za-z]++)(?<!ed)\Z")
_REPLACED_BY = re.compile(r"""["'] (?:->|=>) (?=["'])""")
_MAX_ITEMS = 32


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield the value of each name that may be that of a credential."""
    done = 0
    for match in source.matches(_NAME_BEGINNINGS, _NAME):
        start, end = match.span()
        # As in `Authorization: Bearer value`, where the first name has led to the value already.
        if start < done or (source.text.startswith(" ", end) and source.is_settled(end + 1)):
            continue
        before, name = _name_at(source, start, end)
        if not vocabulary.may_name_credential(name):
            continue
        if _is_part_of_id(before, source.text[end : end + 2]):
            continue
        for candidate in _after_name(source, name, before, end):
            yield candidate
            # Else each name inside a long word would be read to that word's end.
            is_quoted = source.text[candidate.start - 1] in "\"'`"
            if candidate.end - candidate.start > MAX_CONTEXT and not is_quoted:
                done = candidate.end
            elif is_quoted and (new := _REPLACED_BY.match(source.text, candidate.end)):
                yield from value_at(source, new.end(), name, before, Form.BESIDE)
        if source.text.startswith(" ", end) and name.replace(" ", "").isalpha():
            yield from _later_in_sentence(source, name, end)


def _later_in_sentence(source: Source, name: str, position: int) -> Iterator[Candidate]:
    """Yield what a sentence about a credential hands over, unless it calls that another thing."""
    text, is_password = source.text, vocabulary.meaning(name).is_password
    rest = _REST_OF_SENTENCE.match(text, position, position + MAX_CONTEXT // 2)
    end = rest.end() if rest else position
    for link in _HANDED_OVER.finditer(text, position, end + MAX_CONTEXT // 2):
        if link.start() > end:
            return
        noun = _LAST_NOUN.search(text, position, link.start())
        if noun and names_a_thing(noun[1]) and not text.startswith(" for ", position):
            return
        for each in value_at(source, link.end(), name, " ", Form.BESIDE):
            if speaks_for_itself(
                text[each.start : each.end][:MAX_CONTEXT], is_password=is_password
            ):
                yield each


def _name_at(source: Source, start: int, end: int) -> tuple[str, str]:
    """Return the line before the name that has a credential's word at `start`, and that name."""
    line = source.before(start)
    head = line[len(line.rstrip(_NAME_CHARACTERS)) :].lstrip("-.")
    before, name = line[: len(line) - len(head)], head + source.text[start:end]
    spaced = before.endswith(" ") and _SPACED_NAME.search(before[-12:])
    if spaced:
        return before.removesuffix(spaced[0]), spaced[0] + name
    return before, name


def _is_part_of_id(before: str, after: str) -> bool:
    """Tell whether what follows is in a resource's name, or says what a digest is of."""
    is_urn = "rn:" in before and _URN.search(before[-100:]) is not None
    if is_urn or before.endswith(("checksum/", "hash/")):
        return True
    is_thing = _AFTER_A_THING.match(after) and _BEFORE_A_THING.search(before[-24:])
    return bool(is_thing) and after not in (" =", " |")


def _after_name(source: Source, name: str, before: str, position: int) -> Iterator[Candidate]:
    """Yield the value or the list that follows a name, by the first operator that fits."""
    text, limit = source.text, position + MAX_CONTEXT
    if name.lower().endswith("s") and (opening := _LIST.match(text, position, limit)):
        yield from _items(source, name, opening.end())
        return
    tried = 0
    while match := _operators_from(tried).match(text, position, limit):
        tried += match.lastindex or 1
        operator = _OPERATORS[tried - 1]
        if (operator.before or operator.name) and not _fits(operator, before, name):
            continue
        form = operator.form
        if form is Form.VARIABLE and not name.isupper():
            form = Form.BARE
        if operator not in _IN_XML or quoted_at(source, match.end()):
            yield from value_at(source, match.end(), name, before, form)
        elif element := _ELEMENT.match(text, match.end(), match.end() + MAX_VALUE):
            yield from whole_value(source, *element.span(), name)
        return


@cache
def _operators_from(first: int) -> re.Pattern[str]:
    """Compile one pattern with a group for each operator, which beats trying them in turn."""
    return re.compile(
        "|".join(f"({operator.pattern})" for operator in _OPERATORS[first:]), re.ASCII
    )


def _fits(operator: Operator, before: str, name: str) -> bool:
    if operator.before and not re.search(rf"(?:{operator.before})\Z", before[-64:]):
        return False
    return not operator.name or re.search(operator.name, name) is not None


def _items(source: Source, name: str, position: int) -> Iterator[Candidate]:
    for _ in range(_MAX_ITEMS):
        item = next(value_at(source, position, name, "", Form.BESIDE), None)
        if item is None:
            return
        yield item
        end = item.end + (quoted_at(source, position) is not None)
        following = _NEXT_ITEM.match(source.text, end, end + MAX_CONTEXT)
        if following is None:
            return
        position = following.end()
