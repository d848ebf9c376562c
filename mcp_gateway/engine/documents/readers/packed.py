"""Lists 7z and RAR archives, with the system's libarchive. Nothing is written to disk."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mcp_gateway.engine.documents.jobs import Extract, Job, UnreadableFileError
from mcp_gateway.engine.documents.readers.shared.members import MemberFile
from mcp_gateway.engine.documents.wording import counted

_FORMATS = {b"7z\xbc\xaf\x27\x1c": "7zip", b"Rar!\x1a\x07\x00": "rar", b"Rar!\x1a\x07\x01": "rar5"}


def read(job: Job) -> Extract:
    entries = [(each.isfile, each.pathname, each.linkpath) for each in _entries(job)]
    if not entries:  # A header that was never filled in says so too.
        raise UnreadableFileError("it is empty or damaged")
    names = [str(name) for _, *both in entries for name in both if name]
    return Extract(remarks=[counted(sum(each[0] for each in entries), "file")], unshown=names)


def members(job: Job) -> Iterator[MemberFile]:
    """Yield the files. They are one stream, so each can be read only until the next comes."""
    for entry in _entries(job):
        if entry.isfile:
            name = entry.pathname or "file"
            path = name.decode(errors="replace") if isinstance(name, bytes) else name
            yield MemberFile(path, entry.size, partial(_unpack, entry))


def _entries(job: Job) -> Iterator[Any]:
    try:
        import libarchive
    except (AttributeError, OSError, TypeError):
        reason = "reading it needs the system's libarchive, which was not found"
        raise UnreadableFileError(reason) from None
    # Only the one format and no filter, since for some filters it runs another program.
    form = next((name for start, name in _FORMATS.items() if job.data.startswith(start)), "7zip")
    try:
        with libarchive.memory_reader(job.data, form, "none") as archive:
            yield from archive
    except libarchive.ArchiveError as error:
        raise _explained(error) from None


def _unpack(entry: Any, limit: int) -> bytes:
    import libarchive

    data = bytearray()
    try:
        for block in entry.get_blocks():
            data += block
            if len(data) >= limit:
                break
    except libarchive.ArchiveError as error:
        raise _explained(error) from None
    return bytes(data)


def _explained(error: Exception) -> UnreadableFileError:
    if "encrypt" in str(error).lower():
        return UnreadableFileError("it is encrypted")
    return UnreadableFileError("it is damaged, or compressed by a method that is not supported")
