"""Reads Internet mail, mailboxes, and web pages saved as mail: headers, body and attachments."""

import email
import re
from collections.abc import Iterator
from email import policy
from email.message import EmailMessage
from functools import lru_cache
from itertools import count
from typing import Any, cast

from mcp_gateway.engine.documents.jobs import Block, Extract, Job
from mcp_gateway.engine.documents.readers import html
from mcp_gateway.engine.documents.readers.shared.members import MemberFile, member_placeholder
from mcp_gateway.engine.documents.wording import counted
from mcp_gateway.engine.files import charsets
from mcp_gateway.engine.files.names import default_name

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_WORD_CHARSET = re.compile(r"=\?([\w.:-]+)(?=(?:\*[\w-]+)?\?[bBqQ]\?)")
# In a mailbox, this line leads each message, and a line of a body that starts like it is quoted.
_SEPARATOR = re.compile(rb"^From \S* [^\n]{0,200}\d:\d\d[^\n]{0,40}\n(?=[!-9;-~]+:)", re.MULTILINE)
_QUOTED = re.compile(rb"^>(?=>*From )", re.MULTILINE)
_MAX_PARSED_HEADERS = 64
_ENCODING = "Content-Transfer-Encoding"
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


@lru_cache(_MAX_PARSED_HEADERS)  # The library asks again each time that a header is read.
def _parse_header(name: str, value: str) -> Any:
    """Parse a header, taking its charsets as a browser would. Outlook's are seldom literal."""
    value = _WORD_CHARSET.sub(lambda word: f"=?{charsets.codec(word[1]) or word[1]}", value)
    return policy.default.header_factory(name, value)


# Written out as it came, so that no header is folded or encoded anew.
_VERBATIM = policy.default.clone(refold_source="none", header_factory=_parse_header)


def read(job: Job) -> Extract:
    messages = _parse(job)
    if len(messages) == 1:
        return _read_message(messages[0], job)
    mailbox, numbers = Extract(remarks=[counted(len(messages), "message")]), count(1)
    for number, message in enumerate(messages, 1):
        extract = _read_message(message, job)
        mailbox.blocks += (Block(label=f"## Message {number}"), *extract.blocks)
        mailbox.blocks += (Block(label=f"[{each.capitalize()}.]") for each in extract.remarks)
        mailbox.blocks += (Block(member_placeholder(next(numbers))) for _ in _attachments(message))
        mailbox.unshown += extract.unshown
        mailbox.misfit = mailbox.misfit or extract.misfit
    return mailbox


def _read_message(message: EmailMessage, job: Job) -> Extract:
    extract = Extract(headers({name: _header(message, name, job.encoding) for name in _HEADERS}))
    if any("\ufffd" in block.text for block in extract.blocks):
        extract.misfit = job.encoding or "utf-8"
    for part in _parts(message):
        extract.unshown += (_header(part, name, job.encoding) for name in set(part.keys()))
        if _is_body(part):
            text, misfit = _decode(part, job.encoding)
            # U+FFFD would hide from the search what the original still holds.
            extract.unshown += (text, _decode(part, "cp1252").text if misfit else "")
    for part in _bodies(message):
        text, misfit = _decode(part, job.encoding)
        extract.blocks += body(text, is_html=part.get_content_subtype() == "html")
        extract.misfit = misfit or extract.misfit
    if message.get_content_type() in _ENCRYPTED:
        extract.remarks.append("its body is encrypted, or wrapped in a signature, and is not shown")
    elif any(part.defects for part in _parts(message) if part.get_content_maintype() != "text"):
        extract.remarks.append("it is malformed or cut off, so some of it may be missing")
    return extract


def members(job: Job) -> Iterator[MemberFile]:
    """Yield the attachments of all the messages."""
    for part in (each for message in _parse(job) for each in _attachments(message)):
        media_type = part.get_content_type()
        name = _decode_raw(part.get_filename() or default_name(media_type))
        if charset := part.get_content_charset():
            media_type += f"; charset={charset}"
        yield MemberFile.of(name, _content(part), _decode_raw(media_type))


def headers(values: dict[str, str]) -> list[Block]:
    return [Block(text, f"{name}: ", is_list_item=True) for name, text in values.items() if text]


def body(text: str, *, is_html: bool) -> list[Block]:
    return html.WebPage(text).blocks if is_html else [Block(text.strip())]


def _parse(job: Job) -> list[EmailMessage]:
    _parse_header.cache_clear()
    sources = [job.data.removeprefix(b"\xef\xbb\xbf").lstrip()]
    if _SEPARATOR.match(sources[0]):
        sources = [_QUOTED.sub(b"", each) for each in _SEPARATOR.split(sources[0])[1:]]
    return [email.message_from_bytes(each, EmailMessage, policy=_VERBATIM) for each in sources]


def _attachments(message: EmailMessage) -> list[EmailMessage]:
    return [part for part in _parts(message) if not (_is_container(part) or _is_body(part))]


def _header(part: EmailMessage, name: str, encoding: str) -> str:
    """Read a header as plain text, since the parsers for addresses and dates drop what is odd."""
    raw = (value for key, value in part.raw_items() if key.lower() == name.lower())
    found = (_decode_raw(value, encoding) for value in raw)
    decoded = (_VERBATIM.header_fetch_parse("X-Text", e) if "=?" in e else e for e in found)
    return ", ".join(" ".join(_decode_raw(each).split()) for each in decoded)


def _decode_raw(text: str, encoding: str = "") -> str:
    """Decode the bytes that the parser could not, and has kept as surrogates."""
    if text.isascii():
        return text
    return charsets.decode(text.encode(errors="surrogateescape"), encoding).text


def _children(multipart: EmailMessage) -> list[EmailMessage]:
    return cast(list[EmailMessage], multipart.get_payload())


def _is_container(part: EmailMessage) -> bool:
    return part.get_content_maintype() == "multipart" and part.is_multipart()


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """Yield a part and those in it. Unlike `walk`, this stays out of attached mail."""
    yield part
    for child in _children(part) if _is_container(part) else ():
        yield from _parts(child)


def _is_body(part: EmailMessage) -> bool:
    if part.get_content_maintype() == "multipart":  # One whose boundary is missing.
        return not part.is_multipart()
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not (part.is_attachment() or part.get_filename())


def _bodies(part: EmailMessage) -> list[EmailMessage]:
    """Choose the parts to show: of alternatives, only one."""
    if not _is_container(part):
        return [part] if _is_body(part) and _content(part).strip() else []
    choices = [bodies for bodies in map(_bodies, _children(part)) if bodies]
    if part.get_content_subtype() == "alternative":  # The last is the richest.
        choices = choices[-1:]
    return [each for bodies in choices for each in bodies]


def _decode(part: EmailMessage, override: str) -> charsets.DecodedText:
    decode = html.decode if part.get_content_subtype() == "html" else charsets.decode
    return decode(_content(part), part.get_content_charset(), override)


def _content(part: EmailMessage) -> bytes:
    if part.is_multipart():  # An attached mail, or a report of delivery.
        return b"".join(each.as_bytes(policy=_VERBATIM) for each in _children(part))
    if encoding := part.get(_ENCODING):  # The parser does not know "base64 " for base64.
        part.replace_header(_ENCODING, encoding.cte)
    return cast(bytes, part.get_payload(decode=True) or b"")
