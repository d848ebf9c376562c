"""Works out what each value of a table or a record is called, whatever syntax it came in.

It takes plain data: JSON as a server sent it, or what a reader made of a text. A value may be named
by its column, by another field of its record, by the cell before it, or by the object round it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from mcp_gateway.engine.secrets import effort, vocabulary
from mcp_gateway.engine.secrets.found import harmless, origins
from mcp_gateway.engine.secrets.found.fields import is_public_entry
from mcp_gateway.engine.secrets.found.headers import is_session_cookie
from mcp_gateway.engine.secrets.found.judgement import seems_password
from mcp_gateway.engine.secrets.found.names import (
    ends_link,
    is_id_by_neighbours,
    is_label,
    may_name_id,
)
from mcp_gateway.engine.secrets.found.source import Form, Label
from mcp_gateway.engine.secrets.found.wrappers import (
    CONTAINERS,
    LISTS,
    Role,
    Row,
    address_of,
    cells_of,
    grid_of,
    lists_in,
    role_of,
    texts_in,
)
from mcp_gateway.engine.secrets.randomness import looks_generated

Labelled = Iterator[tuple[str, Label]]

_MAX_DEPTH = 64
_MAX_NAME_LENGTH = 96
_MAX_COLUMNS = 1024
_SAMPLE_SIZE = 32

_SECRET = Label("secret", Form.DECLARED)
_PERHAPS_SECRET = Label("secret", Form.BESIDE)
_NO_SECRET = Label("")

_SECRET_TYPES = re.compile(
    r"(?i)secret(?:[_ -]?(?:text|string|value))?|secure[_ -]?(?:string|text)|concealed|password"
    r"|sensitive|encrypted|masked|t?otp|[\w.]*(?:PasswordParameter|SecureText)\w*"
)
_TRUE = ("true", "1", "yes", "\xe2\x9c\x93", "✓")
# These say so only of a variable.
_WITHHELD = {"public": "false", "hidden": "true", "writeOnly": "true"}
_IN_A_VAULT = re.compile(r"[/:]secrets?[/:]")
_NAMES_KEY = re.compile(r"(?i)\A\Z|col|field|head|meta|schema|desc|name|key|type|title|label")
_OF_A_COOKIE = vocabulary.word_set("httpOnly http_only sameSite same_site")
_PRIVATE_IN_A_JWK = ("d", "p", "q", "dp", "dq", "qi", "k")
_OF_A_FORM = "fields", "hidden"
# A row with a type or a truth value describes a column, and heads none.
_HEADING = re.compile(
    r"(?!(?i:(?:n?var)?char(?:acter)?(?:[ (2].*)?|string|str|bool(?:ean)?"
    r"|yes|true|false|required)\Z|.*://)[^\n@=!$^&+{}<>]{0,64}"
)
_TELLING = re.compile(r"pass|pw|psk|secret|token|key|cred|auth|cookie|otp|pat|jwt|mnem|phr|code")


def labels_in(data: object) -> Labelled:
    """Yield each string that is not simply named by its key, with what names it instead."""
    found: list[tuple[str, Label]] = []
    if isinstance(data, CONTAINERS):
        _in_value(data, "", _MAX_DEPTH, found)
    return iter(found)


class Table(NamedTuple):
    """The names of a table's columns, of which some may hold credentials."""

    names: Sequence[str]
    # How far they can be trusted: a row that is not the first may only look like a header.
    form: Form = Form.LITERAL

    @classmethod
    def of(cls, header: Row, form: Form = Form.LITERAL) -> "Table | None":
        """Read a row as a header. Return None if it is none, or no column is of interest."""
        if len(header) > _MAX_COLUMNS:
            return None
        names = [each if isinstance(each, str) else _name_in(each) for each in header]
        if not (any(map(_is_label, names)) or _has_named_values(names)):
            return None
        is_header = all(_HEADING.fullmatch(each) and not _is_generated(each) for each in names)
        return cls(names, form) if is_header else None

    def labels(self, rows: Sequence[Row]) -> Labelled:
        """Yield the cells of each column with a credential's name, and of rows that are records."""
        has_named_values = _has_named_values(self.names)
        for at, name in enumerate(self.names):
            if _is_label(name) and not (has_named_values and role_of(name) is Role.NAME):
                yield from _column(name, (row[at] for row in rows if at < len(row)), self.form)
        if has_named_values:
            for row in effort.checked(rows):
                texts = (next(texts_in(each), each) for each in row)
                yield from _in_record(dict(zip(self.names, texts, strict=False)), "")


def _in_value(value: Any, name: str, depth: int, found: list[tuple[str, Label]]) -> None:
    """Walk an object or a list whose key is `name`. Most are nothing special, and cost little."""
    effort.check()
    if isinstance(value, dict):
        if (name and _is_label(name)) or _may_be_record(tuple(value)):
            found += _in_record(value, name)
        inner = [each for each in value.items() if isinstance(each[1], CONTAINERS)]
    else:
        inner = [(name, each) for each in value if isinstance(each, CONTAINERS)]
        if inner or _is_label(name) or _has_telling_word(value):
            found += _in_list(value, name)
    if len(inner) > 1:
        found += _in_table_apart(inner[:_SAMPLE_SIZE], is_list=not isinstance(value, dict))
    for key, item in inner if depth else ():
        _in_value(item, key if isinstance(key, str) else "", depth - 1, found)


def _may_be_record(keys: tuple[object, ...]) -> bool:
    return len(keys) > _SAMPLE_SIZE or _has_telling_key(keys)


@lru_cache(maxsize=256)
def _has_telling_key(keys: tuple[object, ...]) -> bool:
    has_value = not {Role.VALUE, Role.CONTENT}.isdisjoint(map(role_of, keys))
    return has_value or any(str(each).endswith(("1", "token", "Token", "kty")) for each in keys)


def _has_telling_word(row: Row) -> bool:
    names = [each for each in row if isinstance(each, str) and len(each) <= _MAX_NAME_LENGTH]
    is_translated = not vocabulary.TRANSLATIONS.isdisjoint(names)
    return is_translated or _TELLING.search("\n".join(names).lower()) is not None


def _in_record(record: dict[Any, Any], name: str) -> Labelled:
    """Label an object's values by what its other fields, or its own name, say of them."""
    roles = list(map(role_of, record))
    if Role.VALUE in roles or Role.CONTENT in roles:
        fields: dict[Role, dict[str, Any]] = defaultdict(dict)
        for role, (key, value) in zip(roles, record.items(), strict=True):
            fields[role][key] = value
        yield from _in_fields(record, fields, name)
    if _is_label(name):
        yield from _under_name(record, name)
    if "kty" in record:
        yield from _all(texts_in([record.get(each) for each in _PRIVATE_IN_A_JWK]), _SECRET)
    if "A1" in record or "B1" in record:
        yield from _in_rows(grid_of(record.items()))
    elif "1" in record:  # Rows by their numbers.
        yield from _in_rows([each for each in record.values() if isinstance(each, LISTS)])
    for key, token in islice(record.items(), _SAMPLE_SIZE):
        if isinstance(token, str) and may_name_id(str(key)):
            names = map(str, chain([name], islice(record, _SAMPLE_SIZE)))
            links = (each for each in record.values() if isinstance(each, str))
            is_id = key == "token" and is_id_by_neighbours(" ".join(names))
            if is_id or any(ends_link(token, each) for each in links):
                yield token, _NO_SECRET


def _in_fields(record: dict[Any, Any], fields: dict[Role, dict[str, Any]], outer: str) -> Labelled:
    values, contents = [*fields[Role.VALUE].values()], [*fields[Role.CONTENT].values()]
    names = [*filter(None, map(_name_in, fields[Role.NAME].values()))]
    types = [each for each in fields[Role.TYPE].values() if isinstance(each, str)]
    if record.get("kind") == "Secret" or record.get("type") == "Opaque":
        yield from _in_store(contents, Form.CERTAIN)
    elif "lease_duration" in record:
        yield from _in_store(contents, Form.BESIDE)
    elif names and (outer.lower() == "cookies" or not _OF_A_COOKIE.isdisjoint(record)):
        cookies = (each for each in texts_in(values) if is_session_cookie(names[0], each))
        yield from _all(cookies, Label("token", Form.BESIDE))
    elif label := _declared(record, fields, names, types, outer):
        # A message that is marked as sensitive is still no credential.
        words = (each for each in texts_in(contents) if " " not in each)
        yield from _all(texts_in(values) if values else words, label)
    elif name := next(filter(_is_label, [*names, *types]), None):
        yield from _column(name, values, Form.LITERAL)
        yield from _all(texts_in(contents), Label(name, Form.BESIDE))
    elif values:  # Any other field may be the one that has the name.
        others = (each for each in fields[Role.OTHER].values() if isinstance(each, str))
        if name := next(filter(_is_label, others), None):
            yield from _all(texts_in(values), Label(name, Form.BESIDE))
    for path in fields[Role.PATH].values() if contents else ():
        if isinstance(path, str) and (label := origins.label_for_path(path)):
            yield from _all(texts_in(contents), label)


def _declared(
    record: dict[Any, Any],
    fields: dict[Role, dict[str, Any]],
    names: list[str],
    types: list[str],
    outer: str,
) -> Label | None:
    """Return a label if the record itself says that its value is secret."""
    flags = {key for key, each in fields[Role.FLAG].items() if str(each).lower() in _TRUE}
    flags.discard("protected")  # It says who may use a variable or a branch, except in KeePass.
    if flags or any(map(_SECRET_TYPES.fullmatch, types)):
        return _SECRET if fields[Role.VALUE] or "text" in record else _PERHAPS_SECRET
    is_variable = bool(fields[Role.VALUE]) and any(each[:2].isupper() for each in names)
    if is_variable and any(str(record.get(key)).lower() == x for key, x in _WITHHELD.items()):
        return _PERHAPS_SECRET
    # Password managers call a custom field hidden, and Bitwarden gives that the number 1.
    kind, outer = str(record.get("type")).lower(), outer.lower()
    is_custom = "linkedId" in record or (outer.endswith("fields") and (outer, kind) != _OF_A_FORM)
    if is_custom and names and kind in ("1", "hidden"):
        return _SECRET
    is_in_a_vault = any(_IN_A_VAULT.search(each[:256]) for each in names)
    has_secret_key = any(key.lower().startswith("secret") for key in fields[Role.VALUE])
    if has_secret_key or (is_in_a_vault and (fields[Role.VALUE] or "payload" in record)):
        return _PERHAPS_SECRET if any(map(is_public_entry, names[:1])) else _SECRET
    return None


def _in_store(contents: list[Any], form: Form) -> Labelled:
    """Label the entries of a Kubernetes Secret or a vault's answer, whatever their names are."""
    for data in contents:
        if isinstance(data, dict):
            entries = data["data"] if isinstance(data.get("data"), dict) else data
            for key, value in entries.items():
                is_secret = isinstance(value, str) and not is_public_entry(str(key))
                if is_secret and (form is Form.CERTAIN or _may_inherit(key)):
                    yield value, Label("secret", form)


def _under_name(record: dict[Any, Any], name: str) -> Labelled:
    """Label what an object with a credential's name wraps, or holds several of."""
    if all(str(key).isdigit() for key in record):  # A data frame's column, by its index.
        yield from _column(name, record.values(), Form.LITERAL)
        return
    is_certain = vocabulary.is_certainly_credential(name)
    if is_certain or name.isupper():
        yield from _all(texts_in(record), Label(name))
    if not is_certain:
        if name.lower().endswith("keys"):  # Only a value that can be nothing else counts.
            named = (x for key, x in record.items() if isinstance(x, str) and len(str(key)) > 3)
            yield from _all(named, Label("key"))
        return
    if name.lower().endswith("s") and vocabulary.meaning(name).word != "cookie":
        for key, value in record.items():
            if _may_inherit(key) and not isinstance(value, LISTS):
                yield from _all(texts_in(value), Label(name, Form.BESIDE))


def _may_inherit(key: object) -> bool:
    """Tell whether a key leaves open what its value is, as `stripe` does and `created_at` not."""
    if not isinstance(key, str) or role_of(key) is not Role.OTHER or is_public_entry(key):
        return False
    return not (vocabulary.is_about(key) or vocabulary.may_name_credential(key))


def _in_list(items: Row, name: str) -> Labelled:
    if not items:
        return
    if _is_label(name):
        yield from _column(name, (each for each in items if isinstance(each, str)), Form.BESIDE)
    yield from _beside_names(items)
    if isinstance(items[0], dict) and address_of(items[0]):
        yield from _in_rows(grid_of((address_of(each), each) for each in items))
    elif len(items) > 1 and isinstance(items[0], dict) and "text" in items[0]:
        yield from _beside_names([next(texts_in(each), "") for each in items])  # Rich text's runs.
    elif len(items) > 1:
        yield from _in_rows([row for row in map(cells_of, items) if row])


def _beside_names(row: Row) -> Labelled:
    """Label what follows a flag in a list of arguments, or a name in a row."""
    first, *others = row
    if len(others) > 1 and isinstance(first, str) and _is_label(first):
        # A column of passwords may lie on its side.
        is_column = all(isinstance(each, str) and seems_password(each) for each in others)
        if is_column and vocabulary.meaning(first).is_password:
            yield from _column(first, others, Form.BESIDE)
    for before, item in pairwise(row):
        if isinstance(before, str) and _is_label(before):
            if before.startswith("-") and isinstance(item, str):
                yield item, Label(before)
            elif len(row) == 2 or " " not in before or ":" in before:
                yield from _all(texts_in(item), Label(before, Form.BESIDE))


def _in_rows(rows: Sequence[Row]) -> Labelled:
    """Label rows that have their headers among them, perhaps below a title."""
    table, first, has_seen_row = None, 0, False
    for at, row in enumerate(effort.checked(rows)):
        is_wrapped = isinstance(row[-1] if row else None, CONTAINERS)
        names = [next(texts_in(each), "") for each in row] if is_wrapped else row
        if has_seen_row and at > _SAMPLE_SIZE and not _has_telling_word(names):
            continue
        names = [next(texts_in(each), "") for each in row]
        if is_wrapped:
            yield from _beside_names(names)
        is_data = any(type(each) in (int, float) for each in row[1:])
        header = None if is_data else Table.of(names, Form.BESIDE if has_seen_row else Form.LITERAL)
        if header and (table is None or _is_all_names(names)):
            yield from table.labels(rows[first:at]) if table else ()
            table, first = header, at + 1
        has_seen_row = has_seen_row or sum(len(each) > 2 for each in names) > 1
    yield from table.labels(rows[first:]) if table else ()
    if 1 < len(rows) <= _SAMPLE_SIZE and all(len(row) == 2 for row in rows):
        # One record, with a field in each row.
        record = {next(texts_in(key), ""): next(texts_in(cell), cell) for key, cell in rows}
        yield from _in_record(record, "")


def _is_all_names(names: list[str]) -> bool:
    """Tell a second header from a row that has the word "password" in one of its cells."""
    return all(vocabulary.is_about(each) or _is_label(each) for each in names if each)


def _in_table_apart(parts: list[tuple[Any, Any]], *, is_list: bool) -> Labelled:
    """Label the rows in one of these by the names in another, as databases give their results."""
    found = (each for key, part in parts for each in lists_in("" if is_list else key, part))
    lists = [*islice(found, _SAMPLE_SIZE)]
    headers = [each for key, each in lists if _NAMES_KEY.search(str(key))]
    for _, body in lists if headers else ():
        width = len(cells_of(body[0]) or ())
        for header in headers if width else ():
            is_by_row = len(header) == width
            fits = header is not body and (is_by_row or len(header) == len(body) > 1)
            if fits and (table := Table.of(header)):
                rows = [row for row in map(cells_of, body) if row]
                yield from table.labels(rows if is_by_row else [*zip(*rows, strict=False)])


def _column(name: str, cells: Iterable[Any], form: Form) -> Labelled:
    """Label a column. If most of it is surely passwords, so is the rest, whatever that reads as."""
    texts = list(chain.from_iterable(map(texts_in, cells)))
    if vocabulary.meaning(name).is_password:
        telling = (each for each in texts if len(each) > 5 and not harmless.is_harmless(each))
        sample = list(map(seems_password, islice(telling, _SAMPLE_SIZE)))
        if sample and 2 * sum(sample) >= len(sample) + (form is Form.BESIDE):
            form = Form.DECLARED
    return _all(texts, Label(name, form))


def _all(texts: Iterable[str], label: Label) -> Labelled:
    return ((each, label) for each in texts)


def _name_in(column: Any) -> str:
    """Return the name in a column's description."""
    if isinstance(column, dict):
        names = [x for key, x in column.items() if role_of(key) is Role.NAME and isinstance(x, str)]
        values = (each for each in names if role_of(each) is not Role.OTHER)
        return next(chain(filter(_is_label, names), values, names, texts_in(column)), "")
    return next(texts_in(column), "")


def _is_generated(name: str) -> bool:
    return "\\u" not in name and looks_generated(name)  # JSON may escape a heading's letters.


def _has_named_values(names: Sequence[str]) -> bool:
    roles = set(map(role_of, names))
    return Role.VALUE in roles and not roles.isdisjoint((Role.NAME, Role.FLAG, Role.TYPE))


def _is_label(text: str) -> bool:
    """Tell whether a text is a credential's name, rather than a sentence or a value."""
    is_short = len(text) <= _MAX_NAME_LENGTH
    if is_short and _TELLING.search(text.lower()):
        return is_label(text)
    return is_short and text in vocabulary.TRANSLATIONS
