"""Reads HTML, XML and the accessibility snapshots in which browser tools describe a page.

Each is a tree of elements. Its tables, and its elements as records, go to `records`. Elsewhere a
text is named by the one before it, as a label names a field.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from mcp_gateway.engine.secrets import effort
from mcp_gateway.engine.secrets.found import records
from mcp_gateway.engine.secrets.found.cues import DATA_CUES
from mcp_gateway.engine.secrets.found.judgement import speaks_for_itself
from mcp_gateway.engine.secrets.found.names import is_label
from mcp_gateway.engine.secrets.found.source import Candidate, Form, Label, Source, Text
from mcp_gateway.engine.secrets.found.values import labelled_values
from mcp_gateway.engine.secrets.vocabulary import word_set

_REACH = 1024
_MAX_DEPTH = 64
_MAX_TEXTS_APART = 3

_TABLES = word_set("table grid treegrid")
_ROWS = word_set("tr row table-row")
_CELLS = word_set("td th cell gridcell columnheader rowheader entry table-cell")
_INPUTS = word_set("input textarea textbox searchbox combobox textfield")
_NOT_TEXT = word_set("button script style svg img")
_VERBATIM = word_set("code pre kbd samp")
_EMPTY = word_set("input br hr img meta link col")

_MARKUP = re.compile(
    r"""<(/?)(?:\w++:)?([A-Za-z][\w.-]*+)((?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+)>"""
    r"|<!\[CDATA\[([^\]]*+)\]\]>|([^<\s](?:[^<\s]++|\s++(?=[^<]))*+)"
)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)=(?:"([^"]*+)"|'([^']*+)'|([^\s"'>]++))""")
_END_OF_TABLE = re.compile(r"(?i)</(?:\w+:)?table>|\Z")
_END_OF_ROW = re.compile(r"(?i)</(?:\w+:)?(?:t[dh]|cell|entry)>|<t[dh]\b")
_QUOTED = r'"((?:[^"\\\n]++|\\.)*+)"'
# Indentation, role, name, attributes and text, as Playwright and Chrome's tools write them.
_NODE = re.compile(
    rf"^( *+)(?:- '?|uid=\S++ |\[\w++\] )(/?[A-Za-z]++):?(?: {_QUOTED})?"
    rf"""((?: \[[^\]\n]*+\]| \w++="[^"\n]*+"|(?<!:) [a-z]++(?![^ \r\n]))*+)'?"""
    rf"(?:(?:: |(?<=:) )(?:{_QUOTED}|([^\r\n]++)))?",
    re.MULTILINE,
)
_INSTRUCTION = re.compile(
    r"(?i)\A.{0,40}\b(?:your|the|an?) (?=.{0,40}\Z)| (?:for|to|of|here|again)\b.*"
)
_HANDS_OVER = re.compile(r"(?i)\b(?:your|this|new) (?:\w+ ){0,3}(?:token|key|secret|password)\b")
_END_OF_SNAPSHOT = re.compile(r"\n(?! |- |uid=)|\Z")


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, Text] = field(default_factory=dict)
    children: list["_Element | Text"] = field(default_factory=list)
    # In a snapshot, its accessible name. That of a row repeats the text of all its cells.
    name: Text | None = None

    def texts(self) -> Iterator[Text]:
        """Yield the texts that it shows."""
        if self.tag in _INPUTS and "value" in self.attributes:
            yield self.attributes["value"]
        elif self.name and not self.children and self.tag not in _INPUTS:
            yield self.name
        for child in self.children:
            if isinstance(child, Text):
                yield child
            elif child.tag not in _NOT_TEXT:
                yield from child.texts()


class _Page:
    """Sorts a tree's content into tables, records and labelled texts."""

    def __init__(self, root: _Element) -> None:
        self._tables: list[list[list[list[Text]]]] = [[]]
        self._records: list[Mapping[str, str]] = []
        self._labelled: list[tuple[str, Label]] = []
        # By the id of each cell's text, the names that repeat it.
        self._repeats: dict[int, list[Text]] = {}
        self._previous = ""
        # For so many more texts, the page has said that it hands a credential over.
        self._handing = 0
        self._read(root)

    def labels(self) -> records.Labelled:
        yield from self._labelled
        for part in (*self._records, *self._tables):
            for text, label in records.labels_in(part):
                yield text, label
                for name in self._repeats.get(id(text), ()):
                    if text and (at := name.find(text)) != -1:
                        yield Text.at(text, name.start + at), label

    def _read(self, element: _Element) -> None:
        effort.check()
        if element.tag in _NOT_TEXT:
            return
        if element.tag in _TABLES:
            self._tables.append([])
        elif element.tag in _ROWS:
            self._add_row(element)
        elif element.tag in _CELLS:
            self._previous = ""
        self._add_record(element)
        if self._handing and (element.tag in _VERBATIM or element.tag in _INPUTS):
            handed = (each for each in element.texts() if speaks_for_itself(each[:_REACH]))
            self._labelled += ((each, Label("token", Form.BESIDE)) for each in handed)
        if element.tag in _INPUTS:
            self._previous = ""
            return
        if element.children and element.name and is_label(element.name):
            self._previous = element.name  # A group names its field.
        for child in element.children or ([element.name] if element.name else []):
            if isinstance(child, _Element):
                self._read(child)
            elif any(map(str.isalnum, child)):
                is_title = self._previous.endswith("s") or element.tag in ("a", "link")
                if not is_title and is_label(self._previous):
                    self._labelled.append((child, Label(self._previous, Form.BESIDE)))
                hands_over = _HANDS_OVER.search(child, 0, _REACH)
                self._handing = _MAX_TEXTS_APART if hands_over else max(self._handing - 1, 0)
                self._previous = child

    def _add_row(self, row: _Element) -> None:
        cells = [x for x in row.children if isinstance(x, _Element) and x.tag in _CELLS]
        self._tables[-1].append([[*each.texts()] for each in cells])
        for cell, texts in zip(cells, self._tables[-1][-1], strict=True):
            for text in texts:
                self._repeats[id(text)] = [x for x in (row.name, cell.name) if x and x is not text]

    def _add_record(self, element: _Element) -> None:
        """Take an element's attributes, its children that are only text, and its own text."""
        record = dict(element.attributes)
        for child in element.children:
            if isinstance(child, Text):
                record.setdefault("text", child)
            elif len(child.children) == 1 and isinstance(child.children[0], Text):
                record.setdefault(child.tag, child.children[0])
        if element.tag in _INPUTS:
            record["label"] = Text.at(_INSTRUCTION.sub("", element.name or self._previous), 0)
            if "text" in record:
                record.setdefault("value", record.pop("text"))
        elif element.tag == "value" and "text" in record:
            record["value"] = record.pop("text")
        if len(record) > 1:
            self._records.append(record if "text" in record else {"kind": element.tag} | record)


def in_markup(source: Source) -> Iterator[Candidate]:
    """Yield the labelled values of the HTML or XML round each cue."""

    def end_after(cue: int) -> int:
        is_in_table = _END_OF_ROW.search(source.text, cue, cue + _REACH)
        end = _END_OF_TABLE.search(source.text, cue) if is_in_table else None
        return max(end.end() if end else 0, source.text.find("<", cue + _REACH) + 1 or 1 << 62)

    return _round_cues(source, "markup", end_after, _read_markup)


def in_snapshots(source: Source) -> Iterator[Candidate]:
    """Yield the labelled values of each accessibility snapshot, from its first cue on."""

    def end_after(cue: int) -> int:
        end = _END_OF_SNAPSHOT.search(source.text, cue + 1)
        return end.start() if end else len(source.text)

    return _round_cues(source, "snapshots", end_after, _read_snapshot)


def _round_cues(
    source: Source,
    syntax: str,
    end_after: Callable[[int], int],
    read: Callable[[str, int, int], _Element],
) -> Iterator[Candidate]:
    done = last_cue = 0
    for cue, cue_end in source.spans(DATA_CUES[syntax]):
        if cue_end > done - _REACH // 2 * (syntax == "markup"):
            start, done, last_cue = max(cue - 2 * _REACH, last_cue), end_after(cue), cue
            yield from labelled_values(source, _Page(read(source.text, start, done)).labels())


def _read_markup(text: str, start: int, end: int) -> _Element:
    stack = [_Element("")]
    for token in effort.checked(_MARKUP.finditer(text, start, min(end, len(text)))):
        if token[2] is None:
            stack[-1].children.append(Text.of(token, token.lastindex or 0))
            continue
        tag = token[2].lower()
        # HTML lets a cell or a row end where the next begins.
        ends = {tag} if token[1] else _CELLS if tag in ("td", "th") else _ROWS & {tag}
        for at in range(len(stack) - 1, 0, -1) if ends else ():
            if stack[at].tag in ends:
                del stack[at:]
                break
            if stack[at].tag in _TABLES:
                break
        if not token[1]:
            element = _Element(tag, _attributes(text, *token.span(3)))
            stack[-1].children.append(element)
            if not (tag in _EMPTY or token[3].endswith("/") or len(stack) > _MAX_DEPTH):
                stack.append(element)
    return stack[0]


def _attributes(text: str, start: int, end: int) -> dict[str, Text]:
    found = _ATTRIBUTE.finditer(text, start, end)
    return {each[1]: Text.of(each, each.lastindex or 0) for each in found}


def _read_snapshot(text: str, start: int, end: int) -> _Element:
    stack = [(-1, _Element(""))]
    for node in effort.checked(_NODE.finditer(text, start, end)):
        indent, role = len(node[1]), node[2].lower()
        while stack[-1][0] >= indent:
            stack.pop()
        parent = stack[-1][1]
        element = _Element(role, _attributes(text, *node.span(4)))
        element.name = Text.of(node, 3) if node[3] else None
        if node[5] or node[6]:
            element.children.append(Text.of(node, 5 if node[5] else 6))
        if role.startswith("/"):  # A property, such as /placeholder.
            parent.attributes.update(dict.fromkeys([role[1:]], next(element.texts(), Text())))
        else:
            parent.children.append(element)
            if len(stack) <= _MAX_DEPTH:
                stack.append((indent, element))
    return stack[0][1]
