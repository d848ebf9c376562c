"""Reads Office files from before 2007 and Outlook's messages, told apart by their streams.

The reader of DOC and PPT is imported only for those, since an install may leave its library out.
"""

import struct
import zlib
from collections.abc import Iterator

from mcp_gateway.engine.documents.jobs import (
    Extract,
    Job,
    UnreadableFileError,
    UnsupportedFileError,
    View,
)
from mcp_gateway.engine.documents.readers import old_sheets, outlook
from mcp_gateway.engine.documents.readers.members import MemberFile
from mcp_gateway.engine.documents.readers.storages import Storage, embedded, unwrap

# In a presentation, the type of the record that holds an embedded object.
_OBJECT_RECORD = 0x1011
_RECORD_HEADER = struct.Struct("<HHI")


def read(job: Job) -> Extract:
    storage = Storage.open(job.data)
    match storage.extension:
        case "doc" | "ppt" as extension:
            from mcp_gateway.engine.documents.readers.old_office import OldOfficeFile

            return OldOfficeFile(job.data, extension).extract
        case "xls":
            return old_sheets.read(storage.read("Workbook") or storage.read("Book"))
        case "msg":
            return outlook.read(storage)
    if storage.has("EncryptedPackage"):
        raise UnreadableFileError("it is encrypted")
    raise UnsupportedFileError


def picture(job: Job, view: View) -> bytes:
    from mcp_gateway.engine.documents.readers.old_office import OldOfficeFile

    return OldOfficeFile(job.data, Storage.open(job.data).extension or "").picture(view)


def members(job: Job) -> Iterator[MemberFile]:
    """Yield a message's attachments, or the objects that are embedded in a document."""
    storage = Storage.open(job.data)
    if storage.extension == "msg":
        yield from outlook.attachments(storage)
        return
    in_a_document = (each for pool in storage.folders("ObjectPool") for each in pool.folders())
    yield from map(unwrap, (*in_a_document, *storage.folders("MBD")))
    yield from _in_slides(storage.read("PowerPoint Document"), job.limits.extracted_bytes)


def _in_slides(stream: bytes, limit: int) -> Iterator[MemberFile]:
    at = 0
    while at + _RECORD_HEADER.size <= len(stream):
        flags, kind, length = _RECORD_HEADER.unpack_from(stream, at)
        at += _RECORD_HEADER.size + length
        if kind == _OBJECT_RECORD:
            data = stream[at - length : at]
            if flags >> 4:
                data = zlib.decompressobj().decompress(data[4:], limit)
            yield embedded(data)
