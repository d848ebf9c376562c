"""Finds files that lie in text as base64 or arrays of bytes. Every search takes linear time."""

import heapq
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from mcp_gateway.core import codec, lazy
from mcp_gateway.engine.files import blobs, media_types
from mcp_gateway.engine.files.identify import has_signature, looks_like_text
from mcp_gateway.engine.files.spelling import LINE_BREAK, STANDARD, Rounds, Spelling, spelling_of

# Anything shorter costs the model less as it is than a file's heading would.
_MIN_DIGITS = 400
_IN_RUN = r"[\w+/\\\r\n\[\]:&#;-]"
# Any run that long covers one of the windows that this looks at, so it skips most of the text.
# The first test takes indented lines too. The others rule out lists of short words, hashes
# and lines of dashes.
_WINDOW = (
    r"(?=[^ ]{60}|[^ ]*+ ++[^ ]{60})"
    rf"(?={_IN_RUN}{{128}}|{_IN_RUN}{{0,127}}+[ \t]{{1,64}}+{_IN_RUN}{{60}})"
    r"(?=(?:[^\r\n]{0,59}+[\r\n]{1,2}+)?[^\r\n]{60})"
    r"[^A-Z]{0,127}+[A-Z]"
)
_PAST_PLAIN_TEXT = lazy.regex(rf"(?:(?!{_WINDOW}).{{1,256}}+)*+", re.ASCII | re.DOTALL)

_DIGIT = r"[A-Za-z0-9+/_-]"
# A known credential is masked inside base64 too, which breaks it.
_MASK = r"\[REDACTED(?::\w{1,16})?\]"
# As JSON's writers escape them, perhaps in a string inside a string.
_ESCAPED_DIGIT = r"\\{1,4}+(?:/|u002[bBfF])"
_PADDING = r"(?:=|\\{1,4}+u003[dD]){0,2}+"
_DIGITS = rf"(?:{_DIGIT}++|{_ESCAPED_DIGIT}|{_MASK})++{_PADDING}"
_FIRST_LINE = lazy.regex(
    rf"(?:(?<=\\[nrt])|(?<![A-Za-z0-9+/_\\-]))(?=(?:{_DIGIT}|{_ESCAPED_DIGIT}){{60}}){_DIGITS}"
)
_NEXT_LINE = lazy.regex(rf"({LINE_BREAK})({_DIGITS})(?! \w)")
# Without padding, the spare bits of the last digit are zero. In few words are they.
_LAST_LINE = lazy.regex(r"(?:....)*+(?:.[AQgw]|..[AEIMQUYcgkosw048])?")
_MAX_LINE_WIDTH = 128
_ESCAPE = lazy.regex(r"\\++(?:u00([23].)|/)")
_WHOLE = lazy.regex(rb"[A-Za-z0-9+/_\r\n-]{64,}+={0,2}\s*")

# As JSON lays it out, perhaps in a string. Its commas are all alike, so it can be written back.
_SPACE = r"(?:\s|\\{1,4}+[nrt]){0,80}+"
_BYTE = r"(?:0|-?[1-9][0-9]{0,2}+)"
_MIN_BYTES = 100
_BYTE_ARRAY = lazy.regex(
    rf"(\[{_SPACE})({_BYTE}(,{_SPACE}){_BYTE}(?:\3{_BYTE}){{{_MIN_BYTES - 2},}}+)({_SPACE}\])"
)

_DATA_URI = lazy.regex(r"data:([\w.+-]+/[\w.+-]+)?(?:;[\w-]+=[^;,\s]*)*;base64,\Z")
_QUOTE = r"""\\{0,4}+["']"""
_FIELD = lazy.regex(rf"""["'](\w{{1,32}}){_QUOTE}\s*+:\s*+\\{{0,4}}+(["'])(.{{0,300}}?)\\*+\2""")
_OWN_KEY = lazy.regex(rf"(\w{{1,32}}){_QUOTE}\s*:\s*(?:{_QUOTE})?\Z")
_INNER_OBJECT = lazy.regex(r"\{[^{}]*+\}")
_NEARBY = 1000
_NAME_KEYS = ("filename", "name", "path", "filepath", "key", "title")
_TYPE_KEYS = ("mimetype", "contenttype", "mediatype", "mime", "type")
_CONTENT_KEY = lazy.regex(r"(?i)content|data|body|bytes|base64|b64|blob|file|raw|attachment")
# The headers of one part of a mail, which may itself lie in a JSON string.
_PART_HEADERS = lazy.regex(r"(?im)^content-(?:.+\n)+\n\Z")
_ESCAPED_BREAK = lazy.regex(r"(?:\\{1,4}r)?\\{1,4}n")
_ESCAPED_CHARACTER = lazy.regex(r'\\+(?:u([0-9a-cA-CeEfF][0-9a-fA-F]{3})|(["/]))')
_CONTROLS = lazy.regex(rb"[\x00-\x08\x0e-\x1a]")
_JPEG_LOOK_ALIKE = lazy.regex(rb"\xff\xd8\xff(?![\xdb\xe0-\xef\xfe])")
_LINES = lazy.regex(rb"\n.")


class Base64File(Struct, frozen=True):
    """A file in a text, and what the text beside it says of it."""

    start: int
    end: int
    # None if it is broken by a mask.
    data: bytes | None
    name: str = ""
    media_type: str = ""
    rounds: Rounds = STANDARD


def may_hold_file(text: str) -> bool:
    """Tell quickly whether a text is worth searching. Nearly all that holds no file is not."""
    if len(text) < _MIN_DIGITS:
        return False
    return _may_hold_base64(text) or ("[" in text and _BYTE_ARRAY.search(text) is not None)


def files_in(text: str) -> Iterator[Base64File]:
    """Yield each file in a text, in order."""
    if len(text) >= _MIN_DIGITS:
        yield from heapq.merge(_base64_in(text), _arrays_in(text), key=lambda each: each.start)


def encoded_again(data: bytes) -> bytes | None:
    """Return the file inside, if these bytes are themselves its base64."""
    if _WHOLE.fullmatch(data):
        with suppress(ValueError):
            inner = blobs.decode(data.decode())[0]
            if has_signature(inner) or (_is_text(inner) and _LINES.search(inner)):
                return inner
    return None


def _may_hold_base64(text: str) -> bool:
    plain = _PAST_PLAIN_TEXT.match(text)
    return plain is not None and plain.end() < len(text)


def _base64_in(text: str) -> Iterator[Base64File]:
    """Yield each run of base64 that is a file, and not a hash, a signature or a page token."""
    if not _may_hold_base64(text):
        return
    end = 0
    while first := _FIRST_LINE.search(text, end):
        digits, end = _read_run(text, first)
        if len(digits) >= _MIN_DIGITS:
            found = _recognise(text, first.start(), end, digits)
            if found is not None:
                yield found


def _arrays_in(text: str) -> Iterator[Base64File]:
    """Yield each array of numbers that is a file's bytes, and not measurements or pixels."""
    for found in _BYTE_ARRAY.finditer(text) if "[" in text else ():
        opening, numbers, comma, closing = found.groups()
        is_signed = "-" in numbers
        try:
            data = array("b" if is_signed else "B", map(int, numbers.split(comma))).tobytes()
        except OverflowError:
            continue
        # Pixels can start as a JPEG does, but do not go on so.
        is_known_format = has_signature(data) and not _JPEG_LOOK_ALIKE.match(data)
        if not (is_known_format or _is_text(data)):
            continue
        before, after = _surroundings(text, *found.span())
        fields = _fields_beside(before, after)
        if is_buffer := fields.get("type") == "Buffer":  # Node's, which is an object of its own.
            before, after = before.rpartition("{")[0], after.partition("}")[2]
            fields = _fields_beside(before, after)
        name, media_type = _name_and_type(fields)
        is_declared = is_buffer or media_type or _has_known_extension(name, before)
        if is_known_format or is_declared:
            spelling = Spelling(array=(opening, comma, closing), is_signed=is_signed)
            yield Base64File(*found.span(), data, name, media_type, (spelling,))


def _read_run(text: str, first: re.Match[str]) -> tuple[str, int]:
    """Return a run's digits and its end. It goes on while its lines are laid out like the first."""
    lines, end = [_unescape(first[0])], first.end()
    width = len(lines[0])
    is_wrapped = width <= _MAX_LINE_WIDTH and width % 4 == 0
    line_break = None
    while is_wrapped and not lines[-1].endswith("="):
        following = _NEXT_LINE.match(text, end)
        if following is None or line_break not in (None, following[1]):
            break
        line_break, line = following[1], _unescape(following[2])
        is_masked = "[" in line
        if not is_masked and (len(line) > width or not _LAST_LINE.fullmatch(line)):
            break
        lines.append(line)
        end = following.end()
        is_wrapped = is_masked or len(line) == width
    return "".join(lines), end


def _unescape(digits: str) -> str:
    if "\\" not in digits:
        return digits
    return _ESCAPE.sub(lambda found: chr(int(found[1] or "2f", 16)), digits)


def _recognise(text: str, start: int, end: int, digits: str) -> Base64File | None:
    """Decode a run, and decide from its bytes and the fields beside it whether it is a file."""
    intact, mask, _ = digits.partition("[")
    if mask:  # The digits next to it may stand for part of a character.
        intact = intact[: len(intact) // 4 * 4]
    try:
        data = blobs.decode(intact)[0]
    except ValueError:
        return None
    outer, data = data, encoded_again(data) or data
    before, after = _surroundings(text, start, end)
    fields = _fields_beside(before, after)
    attached = _attachment_named_in(before)
    name, media_type = attached or _name_and_type(fields)
    uri = _DATA_URI.search(before[-200:])
    if uri:
        media_type = uri[1] or media_type
    if has_signature(data) or attached or (uri and uri[1]):
        is_file = True
    elif _is_text(data):
        # A token is often text in base64 too, but of one line, and under another name.
        key = _OWN_KEY.search(before[-64:])
        is_content = bool(_CONTENT_KEY.search(key[1])) if key else not (before + after).strip()
        is_file = is_content and bool(_LINES.search(data) or media_type or "." in name)
    else:
        is_file = fields.get("encoding") == "base64" or _has_known_extension(name, before)
    if not is_file:
        return None
    if mask:
        return Base64File(start, end, None)
    rounds: Rounds = (spelling_of(text[start:end], outer),)
    if data is not outer:
        rounds = (spelling_of(outer.decode(), data), *rounds)
    return Base64File(start, end, data, name, media_type, rounds)


def _surroundings(text: str, start: int, end: int) -> tuple[str, str]:
    return text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]


def _name_and_type(fields: dict[str, str]) -> tuple[str, str]:
    name = next((fields[key] for key in _NAME_KEYS if fields.get(key)), "")
    return name, next((fields[key] for key in _TYPE_KEYS if "/" in fields.get(key, "")), "")


def _attachment_named_in(before: str) -> tuple[str, str] | None:
    """Return the name and the type that a mail's headers give the base64 that follows them."""
    lines = before if "\n" in before else _ESCAPED_BREAK.sub("\n", before).replace("\\t", " ")
    lines = lines.replace("\r", "")
    found = _PART_HEADERS.search(lines) if lines.endswith("\n\n") else None
    if found is None:
        return None
    from email import message_from_string, policy

    headers = found[0] if "\n" in before else _ESCAPED_CHARACTER.sub(_unescape_character, found[0])
    try:
        part = message_from_string(headers, policy=policy.default)
        name = part.get_filename("").encode(errors="replace").decode()
        media_type = part.get_content_type() if "content-type" in part else ""
    except Exception:  # The parser raises all kinds of errors on malformed headers.
        return None
    return (name, media_type) if name else None


def _unescape_character(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[2]


def _has_known_extension(name: str, before: str) -> bool:
    key = _OWN_KEY.search(before[-64:])
    is_known = media_types.from_extension(name.rpartition(".")[2].lower()) is not None
    return "." in name and is_known and bool(key and _CONTENT_KEY.search(key[1]))


def _fields_beside(before: str, after: str) -> dict[str, str]:
    """Return the short strings of the object that the base64 is in, by their keys' letters."""
    before = _INNER_OBJECT.sub("", before).rpartition("{")[2]
    after = _INNER_OBJECT.sub("", after).partition("}")[0]
    fields = {}
    for key, _, value in _FIELD.findall(before) + _FIELD.findall(after):
        with suppress(ValueError):
            value = codec.decode(f'"{value}"'.encode())
        fields[key.replace("_", "").lower()] = value
    return fields


def _is_text(data: bytes) -> bool:
    return looks_like_text(data) and not _CONTROLS.search(data)
