"""Lists ZIP and tar archives, and single compressed files. Nothing is written to disk."""

import bz2
import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from mcp_gateway.engine.documents.jobs import Extract, Job, UnreadableFileError
from mcp_gateway.engine.documents.readers.shared.members import MemberFile
from mcp_gateway.engine.documents.wording import counted

_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_TAR_MAGIC = slice(257, 262)
_IS_ENCRYPTED = 0x1
_HAS_UTF8_NAME = 0x800


def read(job: Job) -> Extract:
    count = sum(1 for _ in members(job))
    extract = Extract(remarks=[counted(count, "file")])
    if tar := _open_tar(job):
        for each in tar:
            extract.unshown += (each.name, each.linkname, *each.pax_headers.values())
        if tar.fileobj.tell() % tarfile.BLOCKSIZE:
            extract.remarks.append("it is cut off, so some may be missing")
    return extract


def members(job: Job) -> Iterator[MemberFile]:
    """Yield the archive's files, or the one file that was compressed."""
    opened = _decompress(job.data)
    if tar := _open_tar(job):
        for each in tar:
            if each.isfile():
                yield MemberFile(each.name, each.size, partial(_from_tar, tar, each))
    elif isinstance(opened, io.BytesIO):
        archive = zipfile.ZipFile(opened)
        for entry in archive.infolist():
            if entry.file_size or not entry.is_dir():
                yield MemberFile(_name(entry), entry.file_size, partial(_from_zip, archive, entry))
    else:
        yield MemberFile(posixpath.splitext(job.name)[0], None, opened.read)


def _open_tar(job: Job) -> tarfile.TarFile | None:
    has_magic = _decompress(job.data).read(_TAR_MAGIC.stop)[_TAR_MAGIC] == b"ustar"
    if has_magic or job.media_type in ("application/x-tar", "application/x-compressed-tar"):
        # Archives that were joined end to end have zeros between them.
        return tarfile.TarFile(fileobj=_decompress(job.data), ignore_zeros=True, errors="replace")
    return None


def _decompress(data: bytes) -> Any:
    stream = io.BytesIO(data)
    if data[:2] in _OPENERS and data[_TAR_MAGIC] != b"ustar":
        return _OPENERS[data[:2]](stream)
    return stream


def _name(entry: zipfile.ZipInfo) -> str:
    if not entry.flag_bits & _HAS_UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _from_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, limit: int) -> bytes:
    if entry.flag_bits & _IS_ENCRYPTED:
        raise UnreadableFileError("it is encrypted")
    try:
        return archive.open(entry).read(limit)
    except NotImplementedError:
        raise UnreadableFileError("it is compressed by a method that is not supported") from None


def _from_tar(archive: tarfile.TarFile, entry: tarfile.TarInfo, limit: int) -> bytes:
    stream = archive.extractfile(entry)
    assert stream is not None
    return stream.read(limit)
